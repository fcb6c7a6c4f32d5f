"""Several sources as one, whose items are moments."""

from abc import abstractmethod
from collections.abc import Generator, Sequence
from pathlib import Path

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.scene.rig import Moment
from bonecast.scene.scene import View
from bonecast.sources import Recording, open_depth
from bonecast.sources.reader import Closing
from bonecast.sources.recording import checked_end
from bonecast.sources.rig.file import RigCamera
from bonecast.system.files import is_among

Moments = Generator[Moment, None, None]
Request = tuple[np.ndarray, Sequence[RigCamera], Path | None, float, float | None]
"""The poses, the cameras, any file that they are from, and the `start` and `end`."""


class RigRecording(Closing):
    """A rig's recordings or live cameras, from `Rig.open`. It is used like a `Recording`.

    Each item is a list with a frame for each camera, or None where that has no new one. The frames'
    times are on one clock, and there is a moment for each frame of the fastest camera.

    Attributes:
        poses, cameras: As in the rig, but with the sources and options that were opened.
        path: The rig's file, or else the first source.
        camera: The intrinsics of the first camera.
        fps: That of the fastest camera, or 0 for unrelated stills.
        count, duration: In moments and in seconds, or None if unknown.
        offsets: The seconds that are added to each recording's times.
    """

    live: bool
    camera: Camera
    fps: float
    count: int | None = None
    duration: float | None = None

    def __init__(self, request: Request) -> None:
        poses, cameras, file, start, end = request
        self.poses, self.cameras, self._file = poses, tuple(cameras), file
        self.path = file or Path(cameras[0].source or "")
        self._start, self._end = start, checked_end(start, end)
        self.offsets, self._lags = [0.0] * len(cameras), [0.0] * len(cameras)

    @property
    def is_stills(self) -> bool:
        return self.fps == 0

    @abstractmethod
    def frames(self, *, seconds: float = 0.0) -> Moments:
        """The moments from so many seconds in."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the cameras, and stop decoding ahead."""

    def owns(self, path: Path) -> bool:
        """Whether writing to `path` would change the rig's file or a source."""
        return is_among(path, [self._file] if self._file else [])

    def follow(self, views: Sequence[View]) -> None:
        """Pair later frames by the times in a scene's `views`, which follow the clocks' drift."""
        for n, view in enumerate(views):
            if view.frame is not None:
                self._lags[n] = view.time - view.frame.time

    def __iter__(self) -> Moments:
        return self.frames()

    def __repr__(self) -> str:
        return f"<RigRecording {self.path}: {len(self.cameras)} cameras, fps={self.fps:g}>"


def open_camera(camera: RigCamera) -> Recording:
    source, options = camera.source or "", dict(camera.options)
    if camera.is_live:
        name, serial = camera.device
        source, options = f"{name}:", options | ({"serial": serial} if serial else {})
    return open_depth(source, **options, poses="none")
