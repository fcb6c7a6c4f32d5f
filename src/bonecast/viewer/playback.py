"""What the viewer and `render` show: the scenes of a source, and its depth if it has any."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image

from bonecast.detection.detector import Lap
from bonecast.detection.forest.trees import Forest
from bonecast.drawing.picture import Look, picture
from bonecast.export import SavedTracks
from bonecast.geometry.rigid import checked_pose
from bonecast.pipeline import Settings, track_scenes
from bonecast.pipeline.run import details_of
from bonecast.scene.body import Body
from bonecast.scene.camera import Camera
from bonecast.scene.floor import Floor
from bonecast.scene.frame import DepthFrame
from bonecast.scene.motion import SAME_TIME, elapsed
from bonecast.scene.scene import Scene, View
from bonecast.scene.track import About
from bonecast.sources import Recording
from bonecast.sources.rig.recording import RigRecording
from bonecast.sources.rig.stored import StoredRig
from bonecast.system.errors import BonecastError
from bonecast.system.files import is_among
from bonecast.tracking.scene_images import ForestImages
from bonecast.viewer.entries import NOMINAL_HEIGHT, Entry, FrameKey

Scenes = Generator[Scene, None, None]

_NOMINAL_DISTANCE = 3.5  # metres to the people, of a camera whose place is unknown
_ABSENCE = 0.5  # seconds between rows of a CSV, which has none for frames without people
_MOST_SKIPPED = 8  # frames that are decoded for nothing, rather than seeking past them


class Playback(ABC):
    """A source of scenes in the camera's axes, or a rig's.

    Attributes:
        live: Whether it is a camera, which has only the present.
        is_stills: Whether each frame has nothing to do with the one before.
        poses: `(4, 4)` for each camera whose place is known, from its axes to the scenes'.
        count, duration: The number of frames and their seconds, if they are known beforehand.
    """

    name: str
    is_stills: bool
    camera: Camera
    poses: list[np.ndarray]
    live = has_depth = False
    count: int | None = None
    duration: float | None = None

    @property
    def is_offline(self) -> bool:
        """Whether its poses draw on later frames, which would flatter any prediction."""
        return False

    @abstractmethod
    def scenes(self, settings: Settings, lap: Lap | None = None) -> Scenes:
        """All of them, with no memory of an earlier call. `lap` is as for `track_scenes`."""

    @abstractmethod
    def owns(self, path: Path) -> bool:
        """Whether writing to `path` would change the source."""

    def picture(self, scene: Scene, look: Look, colours: dict[int, int]) -> Image:
        """The camera's view of one of its scenes."""
        return picture(scene, self.camera, look, colours)

    def depth_reader(self) -> "DepthReader | None":
        """A new one, if the depth can be read again."""
        return None

    def close(self) -> None:  # noqa: B027
        """Let go of the source."""


class TrackedPlayback(Playback):
    """A recording, a camera or a rig, tracked as `bonecast track` does it.

    Args:
        source_options: What `open_depth` was given, for the header of JSON Lines.
    """

    has_depth = True

    def __init__(
        self, recording: Recording | RigRecording, source_options: Mapping[str, Any]
    ) -> None:
        self.recording, self._source_options = recording, source_options
        self.name, self.live = recording.path.absolute().name, recording.live
        self.is_stills, self.camera = recording.is_stills, recording.camera
        self.poses = list(recording.poses) if isinstance(recording, RigRecording) else [np.eye(4)]
        self.count, self.duration = recording.count, None if self.live else recording.duration

    def scenes(self, settings: Settings, lap: Lap | None = None) -> Scenes:
        yield from track_scenes(self.recording, settings, lap=lap)

    def about(self, settings: Settings) -> About:
        details = details_of(self.recording, settings, self._source_options)
        return About(fps=self.recording.fps, details=details)

    def owns(self, path: Path) -> bool:
        return self.recording.owns(path)

    def depth_reader(self) -> "DepthReader | None":
        if not self.live and isinstance(self.recording, Recording | StoredRig):
            return DepthReader(self.recording)
        return None

    def close(self) -> None:
        self.recording.close()


class SavedPlayback(Playback):
    """The tracks in a file, as they are. A fault is raised when reading reaches it."""

    def __init__(self, path: Path) -> None:
        self.name, self.saved = path.name, SavedTracks(path)
        self.is_stills, details = self.saved.about.is_stills, self.saved.about.details
        try:
            self.camera = Camera(**details["camera"])
            self.poses = [checked_pose(pose, "rig") for pose in details.get("rig", [np.eye(4)])]
        except (KeyError, TypeError, BonecastError):
            self.camera, self.poses = Camera.preset("d435", 640, 480), [np.eye(4)]
        self._step_back = 0.0  # metres, of a camera whose place is unknown

    @property
    def is_offline(self) -> bool:
        return self.saved.is_offline

    def scenes(self, settings: Settings, lap: Lap | None = None) -> Scenes:
        last = None
        for scene in self.saved:
            missed = scene.index - last.index - 1 if last else 0
            if last and missed > 0 and elapsed(last.time, scene.time) > _ABSENCE:
                time = last.time + (scene.time - last.time) / (missed + 1)
                yield Scene(bodies=[], time=time, index=last.index + 1, floor=last.floor)
            if scene.space == "world" and scene.bodies and not scene.floor:  # as in BVH or TRC
                if self.poses:
                    depth = np.nanmax([body.positions[:, 2] for body in scene.bodies], initial=-99)
                    self._step_back, self.poses = depth + _NOMINAL_DISTANCE, []
                scene = scene.replace(floor=Floor(NOMINAL_HEIGHT))
            last = scene.in_space("camera")
            yield last.replace(bodies=list(map(_with_seen, last.bodies)))

    def owns(self, path: Path) -> bool:
        return is_among(path, [self.saved.path])

    def picture(self, scene: Scene, look: Look, colours: dict[int, int]) -> Image:
        offset = np.array([0, 0, self._step_back])
        bodies = [body.transformed(np.eye(3), offset) for body in scene.bodies]
        return super().picture(scene.replace(bodies=bodies), look, colours)


def _with_seen(body: Body) -> Body:
    """No joint is seen only where a file does not tell, which should not look like hiding."""
    return body if body.seen.any() else replace(body, seen=~body.seen)


class DepthReader:
    """Gives entries their frames back: quickly in order, and by seeking otherwise."""

    def __init__(self, source: Recording | StoredRig) -> None:
        self._rig = source if isinstance(source, StoredRig) else None
        if isinstance(source, StoredRig):
            self._cursors = list(map(Cursor, source.recordings, source.offsets))
        else:
            self._cursors = [Cursor(source)]

    def with_depth(self, entry: Entry, forest: Forest) -> Entry:
        found = [
            cursor.find(key, forest) if key else (None, None)
            for cursor, key in zip(self._cursors, entry.keys, strict=True)
        ]
        if self._rig is None:
            return replace(entry, scene=entry.scene.replace(frame=found[0][0], images=found[0][1]))
        views = tuple(
            View(frame, pose, entry.scene.time, key is not None and key.is_moved, images)
            for (frame, images), pose, key in zip(found, self._rig.poses, entry.keys, strict=True)
        )
        return replace(entry, scene=entry.scene.replace(views=views))


class Cursor:
    """Reads one recording, to whose own times the keys add `offset` seconds."""

    def __init__(self, recording: Recording, offset: float = 0.0) -> None:
        self._recording, self._offset = recording, offset
        with closing(recording.frames()) as frames:  # type: ignore[type-var]
            self._origin = next(frames).time
        self._frames: Iterator[DepthFrame] = iter(())
        self._last: tuple[FrameKey, DepthFrame, ForestImages] | None = None

    def find(self, key: FrameKey, forest: Forest) -> tuple[DepthFrame | None, ForestImages | None]:
        """The last answer is kept, since its images are slow to make."""
        last, self._last, time = self._last, None, key.time - self._offset
        if last and last[0] == key:
            self._last = last
            return last[1:]
        if not (last and 0 < key.number - last[0].number <= _MOST_SKIPPED):
            self._frames = self._recording.frames(seconds=max(time - self._origin, 0))
        for frame in self._frames:
            if frame.time >= time - SAME_TIME and (frame.index or 0) >= key.number:
                self._last = key, frame, ForestImages(frame, forest, key.roll)
                return self._last[1:]
        return None, None
