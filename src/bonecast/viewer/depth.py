"""The depth of stored scenes, read again from their recordings."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from bonecast.detection.forest.trees import Forest
from bonecast.scene.frame import DepthFrame
from bonecast.scene.motion import SAME_TIME
from bonecast.scene.scene import View
from bonecast.sources import Recording
from bonecast.sources.rig.stored import StoredRig
from bonecast.tracking.scene_images import ForestImages
from bonecast.viewer.entries import Entry, FrameKey

_MOST_SKIPPED = 8  # frames that are decoded for nothing, rather than seeking past them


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
