"""From depth frames to scenes."""

import os
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bonecast.detection.forest.search import Sampling
from bonecast.detection.forest.trees import Forest
from bonecast.detection.forest_output import ForestOutput
from bonecast.detection.model import SHIPPED, Model
from bonecast.detection.people import Detector, Lap, PeopleFinder
from bonecast.detection.presets import preset_named
from bonecast.events.log import EventLog
from bonecast.floor.log import FloorLog
from bonecast.forecast.predictor import Predictor
from bonecast.jit import announce_compiling
from bonecast.scene.body import UNTIMED
from bonecast.scene.frame import DepthFrame
from bonecast.scene.limits import Limits, Zone
from bonecast.scene.motion import SMOOTHING
from bonecast.scene.rig import Moment
from bonecast.scene.scene import Scene
from bonecast.scene.timestamps import TimeCheck
from bonecast.system.concurrency import ThreadPool
from bonecast.system.errors import BonecastError
from bonecast.tracking.camera_view import CameraView
from bonecast.tracking.hands_and_head import Sighting, SightingLog
from bonecast.tracking.rig_tracker import RigTracker
from bonecast.tracking.rig_view import RigView
from bonecast.tracking.scene_images import ForestImages
from bonecast.tracking.tracklets import Tracklets

if TYPE_CHECKING:
    from bonecast.detection.cuda.forest_runner import ForestRunner

MAX_THREADS = 64


class RigPoses(Protocol):
    """What a tracker needs of a `Rig`."""

    @property
    def poses(self) -> np.ndarray: ...


class Tracker:
    """Finds the skeletons in each frame that it is given, and follows each person through time.

    Args:
        preset: "fast" reads fewer pixels and stops the refiner early, which takes two fifths off a
            search and is less accurate, most of all on people who are not upright.
        model: A file from `bonecast train`, instead of the shipped model.
        refine: Let the refiner place the joints. If false, it only says who is a person, and
            each joint is the forest's strongest mode, which is less accurate, and nobody is
            followed.
        follow: In video, carry each person from frame to frame with a small network, and search
            the whole frame only six times a second, or when in doubt. If false, or if the model
            has no follower, each frame is solved alone, which takes several times as long.
        threads: More finish a frame sooner, with the same result, at the cost of more cores.
        near, far: People whose chest is nearer or farther, in metres, are ignored. Lowering `far`
            saves time in a deep room.
        zone: People whose chest is outside `(xmin, xmax, ymin, ymax, zmin, zmax)` are ignored.
        max_people: Only so many of the nearest are kept, from 1 to 20.
        smoothing: The seconds over which a slow joint is averaged, up to 2; a still one gets
            twice that, and a fast one far less. More is steadier, but lags. 0 turns it off.
        predictor: The method behind each body's `velocities` and `predict`, as its name or as a
            `Predictor` whose settings are used. Each person gets a state of their own.
        device: "cuda" moves resampling, the forest and the voting to an NVIDIA GPU. It needs the
            `cuda` extra.
        rig: Several cameras, whose views are fused. `update` then takes a frame from each, and
            results and `zone` are in the rig's axes. `near` and `far` hold for each camera.
    """

    def __init__(
        self,
        *,
        preset: str = "default",
        model: str | os.PathLike[str] | None = None,
        refine: bool = True,
        follow: bool = True,
        threads: int = 1,
        near: float = Limits.near,
        far: float = Limits.far,
        zone: Zone | None = None,
        max_people: int = Limits.max_people,
        smoothing: float = SMOOTHING,
        predictor: Predictor | str = "learned",
        device: str = "cpu",
        rig: RigPoses | None = None,
    ) -> None:
        _check_threads(threads)
        if not (rig is None or hasattr(rig, "poses")):
            raise BonecastError(
                f"`rig` is a {type(rig).__name__}; give Rig(poses) or Rig.load(path)"
            )
        limits, chosen = Limits(near, far, zone, max_people, rig is not None), preset_named(preset)
        method = predictor if isinstance(predictor, Predictor) else Predictor(predictor)
        loaded = Model.load(SHIPPED if model is None else Path(model))
        self._forest = forest = Forest.of(loaded.trees)
        self._gpu = _forest_runner_on(device, forest, limits.far, Sampling.every(*chosen.spacings))
        accelerated, pool = self._gpu.run_forest if self._gpu else None, ThreadPool(threads)
        finder = PeopleFinder(loaded.refiner, loaded.follower, chosen, refine, pool)
        detector = Detector(forest, finder, limits, accelerated)
        follower = loaded.follower if follow and refine else None
        self._view = CameraView(detector, follower)
        self._tracklets = Tracklets(smoothing, method, follower is None or rig is not None)
        self._floors, self._events = FloorLog(), EventLog()
        self._rig: RigTracker | None = None
        if rig is not None:
            each = Limits(near, far, None, max(max_people, Limits.max_people))
            detector = replace(detector, limits=each)
            views = [CameraView(detector, follower) for _ in rig.poses]
            fused = RigView(views, rig.poses, limits, ThreadPool() if self._gpu else pool)
            self._rig = RigTracker(fused, rig.poses, self._tracklets, forest)
        self._frame_count, self._sightings = 0, SightingLog()
        self._times = TimeCheck()
        announce_compiling()

    @staticmethod
    def warm_up() -> None:
        """Compile, or load, all that any tracker may need, so that no later frame waits for it.

        `update` does so by itself at the first frame of a live camera from `open_depth`.
        """
        from bonecast.tracking.warm_up import for_everything

        for_everything(Tracker)

    def update(self, frame: DepthFrame | Moment, *, lap: Lap = lambda _: None) -> Scene:
        """Track one frame or, with a rig, a list of one for each camera.

        For profiling, `lap` is called with each stage's name as it ends.
        """
        for each in frame if isinstance(frame, list) else [frame]:
            if getattr(each, "is_live", False):
                self.warm_up()
        self._times.add(frame)
        if self._rig is not None:
            return self._rig.update(frame, lap)
        return self._track(_checked_frame(frame, "update"), lap)

    def update_batch(self, frames: Iterable[DepthFrame] | Iterable[Moment]) -> list[Scene]:
        """What `update` gives for each frame in turn, but a GPU takes many of them at once.

        Scenes keep their frames, so give a long recording a few hundred frames at a time.
        """
        if not isinstance(frames, Iterable):
            raise BonecastError(f"update_batch got {type(frames).__name__}; give a list of frames")
        if self._rig is not None:
            return [self.update(moment) for moment in frames]
        batch = [_checked_frame(frame, "update_batch") for frame in frames]
        if self._gpu is None:
            return [self.update(frame) for frame in batch]
        for frame in batch:
            self._times.add(frame)
        outputs = zip(batch, self._gpu.run_forest_batch(batch), strict=True)
        return [self._track(frame, lambda _: None, found) for frame, found in outputs]

    def reset(self) -> None:
        """Forget every earlier frame. Call it between unrelated frames or recordings.

        The next frame gives its own skeletons, unsmoothed, with ids from 0.
        """
        self._times = TimeCheck()
        self._tracklets.reset()
        self._view.reset()
        self._sightings.reset()
        self._floors, self._events = FloorLog(), EventLog()
        if self._rig is not None:
            self._rig.reset()

    def _track(self, frame: DepthFrame, lap: Lap, found: ForestOutput | None = None) -> Scene:
        """One frame's path: follow and search, then associate and smooth."""
        tracklets, mounting = self._tracklets, self._view.mounting
        tracklets.check_time(frame.time)
        skeletons = self._view.skeletons(frame, tracklets.expected, lap, found)
        bodies = tracklets.update(skeletons, frame.time, mounting.levelling)
        self._view.keep(tracklets.confirmed, tracklets.awaits_newcomer)
        lap("tracking")
        if not frame.has_time:
            bodies = [replace(body, motion=UNTIMED) for body in bodies]
        sightings = [(Sighting(frame, body.positions, body.confidence),) for body in bodies]
        self._sightings.attach(bodies, sightings, frame.time)
        self._frame_count += 1
        floor = self._floors.add(frame, [body.positions for body in bodies], mounting.down)
        return Scene(
            bodies=bodies,
            time=frame.time,
            index=self._frame_count - 1 if frame.index is None else frame.index,
            floor=floor,
            events=self._events.add(frame.time, bodies, floor),
            frame=frame,
            images=ForestImages(frame, self._forest, mounting.roll),
        )


def _forest_runner_on(
    device: object, forest: Forest, far: float, sampling: Sampling
) -> "ForestRunner | None":
    if device == "cpu":
        return None
    if device != "cuda":
        raise BonecastError(f'device is {device!r}; give "cpu" or "cuda"')
    from bonecast.detection.cuda import require_gpu

    require_gpu()
    from bonecast.detection.cuda.forest_runner import ForestRunner

    return ForestRunner(forest, far, sampling)


def _checked_frame(frame: object, method: str) -> DepthFrame:
    if isinstance(frame, list) and frame and isinstance(frame[0], DepthFrame):
        raise BonecastError(
            f"{method} got a list of frames; give one, or for several cameras use Tracker(rig=...)"
        )
    if not isinstance(frame, DepthFrame):
        raise BonecastError(
            f"{method} got {type(frame).__name__}, which has no intrinsics; "
            "give it DepthFrame(depth, Camera(...))"
        )
    return frame


def _check_threads(threads: object) -> None:
    if not isinstance(threads, Integral) or not 1 <= int(threads) <= MAX_THREADS:
        raise BonecastError(f"threads is {threads!r}; give a whole number from 1 to {MAX_THREADS}")
