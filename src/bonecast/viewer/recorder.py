"""Saves a camera's frames as a clip, or a rig's as clips, while they are being shown."""

import threading
from contextlib import ExitStack
from datetime import datetime
from itertools import count, zip_longest
from pathlib import Path
from typing import Any

from bonecast.scene.frame import DepthFrame
from bonecast.scene.scene import Scene
from bonecast.sources import ClipWriter, Recording
from bonecast.sources.rig.recording import RigRecording
from bonecast.sources.saving import RigWriter
from bonecast.system.errors import BonecastError


class Recorder:
    """Writes the frames that it is given between `start` and `stop`. A fault stops only it."""

    def __init__(self) -> None:
        self._lock, self._cleanup = threading.RLock(), ExitStack()
        self._writer: ClipWriter | RigWriter | None = None
        self._last: list[DepthFrame | None] = []
        self._name, self._count, self._failure = "", 0, ""

    @property
    def state(self) -> dict[str, Any]:
        """Of the present recording, or else of the last one."""
        is_on = self._writer is not None
        return {"isOn": is_on, "name": self._name, "frames": self._count, "failure": self._failure}

    def start(self, folder: Path, source: Recording | RigRecording) -> None:
        """Begin a new folder in `folder`, named after the time."""
        stem = f"recording-{datetime.now():%Y-%m-%d-%H%M%S}"
        places = (folder / (f"{stem}-{n}" if n > 1 else stem) for n in count(1))
        with self._lock:
            if self._writer:
                return
            place = next(place for place in places if not place.exists())
            self._name, self._count, self._failure = place.name, 0, ""
            if isinstance(source, RigRecording):
                poses = list(source.poses)
                self._writer = RigWriter(place, poses, fps=source.fps, is_synchronised=True)
            else:
                self._writer = ClipWriter(place, fps=source.fps)
            self._cleanup.enter_context(self._writer)

    def add(self, scene: Scene) -> None:
        frames = [view.frame for view in scene.views]
        # A rig's view keeps its frame until the next one comes.
        new = [None if now is last else now for now, last in zip_longest(frames, self._last)]
        with self._lock:
            self._last, writer = frames, self._writer
            try:
                if isinstance(writer, RigWriter):
                    writer.write(new)
                elif writer and scene.frame:
                    writer.write(scene.frame)
                self._count = writer.count if writer else self._count
            except (BonecastError, OSError) as error:
                self.stop()
                self._failure = str(error)

    def stop(self) -> None:
        with self._lock:
            self._writer = None
            try:
                self._cleanup.close()
            except (BonecastError, OSError) as error:
                self._failure = str(error)
