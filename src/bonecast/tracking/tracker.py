"""From depth frames to scenes. `Tracker._track` is a frame's whole path, for one camera or many."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bonecast.detection.detector import Detector, Lap
from bonecast.detection.forest.search import Sampling
from bonecast.detection.forest.trees import Forest
from bonecast.detection.forest_output import ForestOutput
from bonecast.detection.model import load_models
from bonecast.detection.presets import preset_named
from bonecast.events.log import EventLog
from bonecast.forecast.filters import check_option
from bonecast.forecast.predictor import Predictor
from bonecast.geometry import rigid
from bonecast.jit import IS_STOCK
from bonecast.jit.progress import announce_compiling
from bonecast.scene.body import carried
from bonecast.scene.floor import Floor
from bonecast.scene.frame import DepthFrame
from bonecast.scene.limits import Limits, Zone
from bonecast.scene.motion import MAX_SMOOTHING, SMOOTHING
from bonecast.scene.rig import Moment, checked_moment
from bonecast.scene.scene import Scene, View
from bonecast.scene.timestamps import TimeCheck
from bonecast.system.concurrency import ThreadPool
from bonecast.system.errors import BonecastError
from bonecast.tracking.agreement import Agreement
from bonecast.tracking.clocks import Clocks, clock_evidence
from bonecast.tracking.confidence import refute
from bonecast.tracking.figures import Figures, Shot
from bonecast.tracking.following import Following
from bonecast.tracking.fusion import CAMERA
from bonecast.tracking.hands_and_head import CloseUp, CloseUpLog, CloseUps
from bonecast.tracking.hindsight import carried_back
from bonecast.tracking.mounting import Mounting
from bonecast.tracking.reflections import Reflections
from bonecast.tracking.scanning import Scanning
from bonecast.tracking.scene_images import ForestImages
from bonecast.tracking.searching import RECOVERY_TIME, Searching
from bonecast.tracking.tracks import MAX_STEP, Tracks
from bonecast.tracking.view import CameraView, Source

if TYPE_CHECKING:
    from bonecast.detection.cuda.forest_runner import ForestRunner
    from bonecast.events.taught.gesture import Gesture
    from bonecast.events.taught.live import Gestures

MAX_THREADS = 64
_CHECK_TIME = 0.095
"""Seconds between checks of a rig's places and clocks. Higher saves time."""


class RigPoses(Protocol):
    """What a tracker needs of a `Rig`."""

    @property
    def poses(self) -> np.ndarray: ...


class Tracker:
    """Finds the skeletons in each frame that it is given, and follows each person through time.

    Args:
        preset: "fast" reads fewer pixels and stops the refiner early, which takes two fifths off a
            search and is less accurate, most of all on people who are not upright. "accurate" reads
            every frame with the dense network, which finds people in bed, in each other's arms or
            half in view, and takes fifteen times as long.
        model: A file from `bonecast train`, instead of the shipped model. An .onnx file takes the
            place of the dense network, and any other that of the forest and its networks.
        refine: Let the refiner place the joints. If false, it only says who is a person, and
            each joint is the forest's strongest mode, which is less accurate, and nobody is
            followed.
        follow: In video, carry each person from frame to frame with a small network, and search
            the whole frame only when something new shows in it, or when in doubt. If false, or if
            the model has no follower, each frame is solved alone, which takes far longer.
        threads: More finish a frame sooner, with the same result, at the cost of more cores.
        near, far: People whose chest is nearer or farther, in metres, are ignored. Lowering `far`
            saves time in a deep room.
        zone: People whose chest is outside `(xmin, xmax, ymin, ymax, zmin, zmax)` are ignored.
            If the camera moves, it stays in the first frame's axes.
        max_people: Only so many of the nearest are kept, from 1 to 20.
        smoothing: The seconds over which a slow joint is averaged, up to 2; a still one gets
            twice that, and a fast one far less. More is steadier, but lags. 0 turns it off.
        predictor: The method behind each body's `velocities` and `predict`, as its name or as a
            `Predictor` whose settings are used. Each person gets a state of their own.
        device: "cuda" moves resampling, the forest and the voting to an NVIDIA GPU. It needs the
            `cuda` extra.
        rig: Several cameras, whose views are fused. `update` then takes a frame from each, and
            results and `zone` are in the rig's axes. `near` and `far` hold for each camera.
        gestures: Taught ones, each a `Gesture` or its file, which add to the scenes' events.

    Attributes:
        gestures: What watches for those, and knows their `progress`. None if there are none.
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
        gestures: "Iterable[Gesture | str | os.PathLike[str]] | None" = None,
    ) -> None:
        _check_threads(threads)
        if not (rig is None or hasattr(rig, "poses")):
            raise BonecastError(
                f"`rig` is a {type(rig).__name__}; give Rig(poses) or Rig.load(path)"
            )
        limits, chosen = Limits(near, far, zone, max_people, rig is not None), preset_named(preset)
        method = predictor if isinstance(predictor, Predictor) else Predictor(predictor)
        check_option("`smoothing`, in seconds,", smoothing, 0, MAX_SMOOTHING)
        (loaded, dense), pool = load_models(model), ThreadPool(threads)
        self._is_shipped = model is None or dense is not None
        detector = Detector(loaded, chosen, limits, refine, pool, own_dense=dense)
        self._forest = detector.forest
        self._gpu = _forest_runner_on(
            device, self._forest, limits.far, Sampling.every(*chosen.spacings)
        )
        accelerated = self._gpu.run_forest if self._gpu else None
        self._detector = replace(detector, accelerated=accelerated) if accelerated else detector
        self._pool = ThreadPool() if self._gpu else pool
        self._is_followed = bool(follow and refine and loaded.follower)
        self._is_rig = rig is not None
        poses = np.eye(4)[None] if rig is None else np.array(rig.poses, float)
        self._poses, self._cameras = poses, np.zeros(len(poses), CAMERA)
        self._ages, self._trust = self._cameras["age"], self._cameras["is_trusted"]
        nearness = (1, 1, 1) if self._is_rig else (0, 0, 1)
        own = 0 if chosen.fits_bodies else smoothing
        eye = np.eye(4) if self._is_rig else self._cameras["pose"][0]
        self._tracks = Tracks(len(poses), limits, eye, nearness, own, method, self._is_followed)
        self._frame_count, self._close_ups = 0, CloseUpLog()
        self.gestures = _watcher_of(gestures)
        self._figures = Figures(self._tracks.table, chosen.fits_bodies, float(smoothing))
        self.reset()
        expect_tracking()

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
        return self._track(self._moment(frame, "update"), lap)

    def update_batch(self, frames: Iterable[DepthFrame] | Iterable[Moment]) -> list[Scene]:
        """What `update` gives for each frame in turn, but a GPU takes many of them at once.

        Scenes keep their frames, so give a long recording a few hundred frames at a time.
        """
        if not isinstance(frames, Iterable):
            raise BonecastError(f"update_batch got {type(frames).__name__}; give a list of frames")
        moments = (self._moment(frame, "update_batch") for frame in frames)
        if self._gpu is None or self._is_rig:
            return [self._track(moment, lambda _: None) for moment in moments]
        batch = [frame for moment in moments for frame in moment if frame]
        outputs = zip(batch, self._gpu.run_forest_batch(batch), strict=True)
        return [self._track([frame], lambda _: None, found) for frame, found in outputs]

    def carried_back(self, scenes: Iterable[Scene]) -> Iterator[Scene]:
        """This tracker's scenes, with each person added to up to 45 before they were found.

        It is for `smooth_offline`, which gives the new bodies their motion.
        """
        return carried_back(scenes, self._detector) if self._is_followed else iter(scenes)

    def reset(self) -> None:
        """Forget every earlier frame. Call it between unrelated frames or recordings.

        The next frame gives its own skeletons, unsmoothed, with ids from 0.
        """
        self._times = TimeCheck()
        self._tracks.reset()
        self._close_ups.reset()
        if self.gestures:
            self.gestures.reset()
        self._cameras["pose"], self._trust[:] = self._poses, True
        mountings = map(Mounting, self._cameras["pose"])
        self._views = list(map(CameraView, mountings, self._tracks.sightings))
        self._sources = list(map(self._sources_for, self._views))
        self._frames: list[DepthFrame | None] = [None] * len(self._views)
        self._clocks, self._events = Clocks(len(self._views)), EventLog()
        self._agreement = Agreement(len(self._views)) if len(self._views) > 1 else None
        self._witness: Mounting | None = None
        self._checked, self._index = -math.inf, -1

    def _sources_for(self, view: CameraView) -> list[Source]:
        """What measures people in a camera's frames, in order. A follower must be the first."""
        sources: list[Source] = [Following(view, self._detector)] if self._is_followed else []
        sources.append(Searching(view, self._detector, self._is_followed))
        if self._detector.refine:
            sources.append(Scanning(view, self._detector, len(sources)))
        return [*sources, Reflections(view, len(sources))]

    def _track(self, frames: Moment, lap: Lap, found: ForestOutput | None = None) -> Scene:
        """One moment's path: predict, measure and associate for each source, and update."""
        tracks, views, step = self._tracks, self._views, self._clocks.advance(frames)
        time, fresh = self._clocks.time, []
        own_lap = lap if len(views) == 1 or self._pool.size == 1 else lambda _: None
        for camera, frame in enumerate(frames):
            age = time - self._clocks.times[camera]
            if frame is not None:
                views[camera].take(frame, step, own_lap, found)
                tracks.predict(views[camera], time, age)
                fresh.append(camera)
            if frame is not None or not (step and age <= MAX_STEP):  # or else the last stands in
                self._frames[camera] = frame
            self._ages[camera] = age if self._frames[camera] else math.inf

        for source in range(len(self._sources[0])):
            due = [camera for camera in fresh if self._sources[camera][source].is_due()]
            if due:
                results = self._pool.map(_measure, [self._sources[n][source] for n in due])
                for turn, camera in enumerate(due):
                    self._associate(camera, source, results[turn])

        for camera in fresh:
            refute(views[camera].sightings, views[camera].image)
        rows = tracks.update(self._cameras, time, step)
        if self._agreement is not None and time - self._checked >= _CHECK_TIME:
            self._check_rig(self._agreement, frames, step)
        lap("tracking")
        scene = self._scene(frames, rows)
        return self.gestures.watch(scene) if self.gestures else scene

    def _associate(self, camera: int, source: int, measurements: np.ndarray) -> None:
        view, tracks = self._views[camera], self._tracks
        disputed, missed = tracks.associate(view, camera, source, measurements, self._clocks.time)
        if len(disputed) and isinstance(follower := self._sources[camera][0], Following):
            since = min(view.clock - view.looked[source], RECOVERY_TIME)
            for n in disputed.tolist():
                follower.judge(tracks.table, measurements[n : n + 1], since)
            view.lap("reconciling")
        if len(missed):
            view.note_verdicts(source, missed, self._sources[camera][source].weigh(missed))
        view.looked[source] = view.clock

    def _check_rig(self, agreement: Agreement, frames: Moment, step: float) -> None:
        """Leave out cameras that disagree, and correct the clocks."""
        tracks, time = self._tracks, self._clocks.time
        if 0 < step <= MAX_STEP:
            evidence = clock_evidence(tracks.table, tracks.sightings, self._cameras)
            self._clocks.correct(evidence, time - self._checked)
        agreement.check(tracks.sightings, frames, self._views)
        self._trust[:], self._checked = agreement.trust, time

    def _scene(self, frames: Moment, rows: list[int]) -> Scene:
        time, trust = self._clocks.time, self._trust.tolist()
        if rows and self._witness is None:  # the first to see anybody tells which way is up
            first = self._tracks.sightings["is_held"][:, rows[0]].argmax()
            self._witness = self._views[first].mounting
        levelling = self._witness.levelling if self._witness else None
        has_time = True
        for frame in frames:
            has_time &= frame is None or frame.has_time
        shots = [
            Shot(n, frame, self._views[n].mounting.pose.copy(), self._views[n].mounting.floor)
            for n, frame in enumerate(frames)
            if frame is not None and trust[n]
        ]
        figures = self._figures.update(rows, shots, time)
        bodies = self._tracks.bodies(rows, figures, time, levelling, has_time)
        close_ups: list[CloseUps] = [()] * len(bodies)
        views, floors = [], []
        for camera, frame in enumerate(self._frames):
            mounting, images = self._views[camera].mounting, None
            if frame is not None:
                poses = [mounting.to_camera(body.positions) for body in bodies]
                if frames[camera] is not None:
                    mounting.note(frame, poses, self._views[camera].sightings)
                rotation = None if mounting.is_origin else mounting.place[:3, :3]
                for n, body in enumerate(bodies if trust[camera] else ()):
                    close_ups[n] += (CloseUp(frame, poses[n], body.confidence, rotation),)
                images = ForestImages(frame, self._forest, mounting.roll, self._is_shipped)
            if trust[camera]:
                floors.append(mounting.floor)
            if self._is_rig:
                when = self._clocks.times[camera]
                views.append(View(frame, mounting.place, when, not trust[camera], images))
            if not camera:  # the scene has the first camera's images, if it has its axes
                has_axes = not self._is_rig or (mounting.is_origin and trust[0])
                shown = (frame, images) if has_axes else (None, None)
        self._close_ups.attach(bodies, close_ups, time)
        floor = floors[0] if len(floors) == 1 else partial(_first_floor, floors)
        events, travel = self._events.add(time, bodies, floor), None
        if not (self._is_rig or mounting.is_origin):  # results are in each frame's own axes
            travel, floor = mounting.place, mounting.own_floor
            bodies = carried(bodies, rigid.invert(travel), is_level=True)
        return Scene(
            bodies=bodies,
            time=time,
            index=self._next_index(frames[0]),
            floor=floor,
            events=events,
            frame=shown[0],
            images=shown[1],
            views=tuple(views),
            travel=travel,
            start=None if self._is_rig else mounting.start,
        )

    def _next_index(self, frame: DepthFrame | None) -> int:
        """A rig can have more moments than its first camera has frames."""
        own, self._frame_count = frame.index if frame else None, self._frame_count + 1
        if self._is_rig:
            self._index = max(self._index + 1, own or 0)
            return self._index
        return self._frame_count - 1 if own is None else own

    def _moment(self, given: object, method: str) -> Moment:
        """Checked, and with all kernels ready if it is live."""
        if self._is_rig:
            frames = checked_moment(given, len(self._views))
        else:
            frames = (_checked_frame(given, method),)
        for frame in frames:
            if frame is not None and frame.is_live:
                self.warm_up()
        self._times.add(given)
        return frames


def expect_tracking() -> None:
    """From now on, tell the user of any compiling, and do it on all cores."""
    announce_compiling()
    if not IS_STOCK:
        from bonecast.jit.workers import compile_in_workers

        compile_in_workers()


def _watcher_of(gestures: "Iterable[Gesture | str | os.PathLike[str]] | None") -> "Gestures | None":
    if not gestures:
        return None
    from bonecast.events.taught.live import Gestures

    return Gestures(gestures)


def _measure(source: Source) -> np.ndarray:
    return source.measure()


def _first_floor(floors: list[Callable[[], Floor | None]]) -> Floor | None:
    return next(filter(None, (floor() for floor in floors)), None)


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
