"""What every reader of stored depth offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from bonecast.camera import Camera
from bonecast.frame import DepthFrame


class Recording(ABC):
    """Stored depth frames. Each iteration starts over and reads one frame at a time.

    Attributes:
        path: Where the recording is.
        camera: The camera of every frame.
        fps: Frames a second, or 0 if the frames are unrelated stills.
    """

    path: Path
    camera: Camera
    fps: float

    @abstractmethod
    def __len__(self) -> int:
        """The number of frames."""

    @abstractmethod
    def __iter__(self) -> Iterator[DepthFrame]:
        """The frames in order."""

    @abstractmethod
    def owns(self, path: Path) -> bool:
        """Whether writing to `path` would change the recording or its labels."""

    def __repr__(self) -> str:
        return f"<Recording {self.path}: {len(self)} frames, fps={self.fps:g}>"
