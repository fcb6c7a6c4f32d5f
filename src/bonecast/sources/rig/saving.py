"""Save a rig's moments as clips, with a rig file that plays them back."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np

from bonecast.scene.rig import Moment
from bonecast.sources.rig.file import RigCamera, write_rig
from bonecast.sources.saving import ClipWriter, checked_empty

RIG_FILE = "rig.json"


def clip_folder(folder: Path, camera: int) -> Path:
    return folder / f"camera-{camera}"


class RigWriter:
    """A `ClipWriter` for each camera, in a new or empty folder. Use it in a `with` block.

    Args:
        poses: Each camera's, or None if the rig has not been calibrated.
        is_synchronised: Whether the frames' times are on one clock.

    Attributes:
        count: The moments taken so far.
    """

    def __init__(
        self,
        folder: Path,
        poses: Sequence[np.ndarray | None],
        *,
        fps: float,
        is_synchronised: bool,
        color: bool = False,
    ) -> None:
        self._folder, self._poses, self._fps, self.count = checked_empty(folder), poses, fps, 0
        self._offset, self._color = 0.0 if is_synchronised else None, color
        self._writers: dict[int, ClipWriter] = {}
        self._cleanup = ExitStack()

    def write(self, moment: Moment) -> None:
        """The rig file lists the cameras that have sent a frame, so that it always plays."""
        for n, frame in enumerate(moment):
            if frame is None:
                continue
            if is_new := n not in self._writers:
                writer = ClipWriter(clip_folder(self._folder, n), fps=self._fps, color=self._color)
                self._writers[n] = self._cleanup.enter_context(writer)
            self._writers[n].write(frame)
            if is_new:
                self._write_rig(sorted(self._writers))
        self.count += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._cleanup.close()

    def _write_rig(self, numbers: list[int]) -> None:
        clips = [str(clip_folder(self._folder, n).absolute()) for n in numbers]
        cameras = [RigCamera(clip, time_offset=self._offset) for clip in clips]
        write_rig(self._folder / RIG_FILE, [self._poses[n] for n in numbers], cameras)
