"""The base class of every format's reader. `Recording` turns its frames into `DepthFrame`s."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from bonecast.scene.camera import MAX_SIDE, Camera
from bonecast.scene.frame import Header
from bonecast.scene.registration import PlacedCamera
from bonecast.scene.timestamps import measure_rate
from bonecast.scene.units import Unit
from bonecast.system.errors import BonecastError
from bonecast.system.files import is_among

Size = tuple[int, int]
"""Width and height."""

Failures = type[Exception] | tuple[type[Exception], ...]

_TIMED_FRAMES = 12


class Stored(NamedTuple):
    """A frame as its source holds it. Nothing is decoded before `load` is called."""

    number: int
    time: float
    load: Callable[[], np.ndarray]
    camera: Camera | None = None  # `camera` and `unit` are set if they can change between frames
    unit: Unit | None = None
    pose: Callable[[], np.ndarray | None] = lambda: None  # called in order, if at all
    confidence: Callable[[], np.ndarray] | None = None  # of each pixel: 0, 1 or 2
    header: Header | None = None
    color: Callable[[], np.ndarray | None] | None = None  # may be called at any later time


Frames = Generator[Stored, None, None]


class Closing(ABC):
    """What a `with` block closes."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()


class Reader(ABC):
    """One source's frames and metadata. None stands for unknown.

    Attributes:
        kind: The format, in words.
        nominal: The preset for the sensor, where that is known but its calibration is not.
        poses: Where its frames' own poses come from, in words.
        trajectory: The file of poses that belongs to it.
        timed: Whether the source has a clock. If not, a frame's time is its number.
        loads_in_parallel: Whether several frames' `load` may be called at once, in any order.
    """

    kind: str
    path: Path
    count: int | None = None
    fps: float | None = None
    unit: Unit | None = None
    camera: Camera | None = None
    nominal: str | None = None
    poses: str | None = None
    trajectory: Path | None = None
    mirrored = False
    timed = True
    live = False
    loads_in_parallel = False

    @abstractmethod
    def frames(self, position: int = 0) -> Frames:
        """The frames from a position on. Damage is raised after the last good one."""

    def find_camera(self, size: Size) -> Camera | None:
        """The source's own intrinsics. Not called if the user gives some."""
        return self.camera

    def find_color(self, depth: Camera, fps: float) -> PlacedCamera | None:
        """The colour camera, in the depth camera's axes. Later frames then have `color`."""
        return None

    def choose_rate(self, rate: float | None, stated: float | None) -> float | None:
        """Frames a second, 0 for stills, or None if unknown. Called once, and may set `timed`.

        Args:
            rate: The user's `rate`.
            stated: The rate in the user's `camera` file.
        """
        if not self.timed:
            return next((fps for fps in (rate, stated, self.fps) if fps is not None), None)
        if rate is not None and not self.live:
            raise BonecastError(f"{self.path} has its own frame times; leave out `rate`")
        return measure_rate(self.first_times()) if self.fps is None else self.fps

    def choose_poses(self, name: str | None) -> None:
        """Get the frames' own poses ready. `name` is the user's `poses`, if that is no file."""
        if name is not None:
            raise BonecastError(f"`poses` is '{name}'; give a TUM trajectory file that exists")

    def first_times(self) -> list[float]:
        """The times of the first few frames."""
        times: list[float] = []
        with suppress(BonecastError):  # iteration reports it, after the good frames
            times.extend(stored.time for stored in islice(self.frames(), _TIMED_FRAMES))
        return times

    def first(self) -> Stored:
        if stored := next(self.frames(), None):
            return stored
        raise BonecastError(f"{self.path} holds no depth frames; record it again with depth on")

    def locate(self, time: float) -> int:
        """The position of the first frame at or after a time.

        A reader without a `count` may give an earlier position.
        """
        return bisect_left(range(self.count or 0), time, key=self._time_at)

    def last_time(self) -> float | None:
        return self._time_at(self.count - 1) if self.count else None

    def owns(self, path: Path) -> bool:
        """Whether writing to `path` would change the source."""
        return is_among(path, [self.path])

    def close(self) -> None:  # noqa: B027
        """Let go of a device. Files are open only while their frames are being read."""

    def _time_at(self, position: int) -> float:
        return next(self.frames(position)).time


def check_size(name: object, width: int, height: int) -> None:
    """Refuse a frame on the size in its header."""
    if max(width, height) > MAX_SIDE:
        raise BonecastError(
            f"{name} is {width}x{height}, above the limit of {MAX_SIDE}x{MAX_SIDE}; "
            "shrink the frames and their intrinsics"
        )
    if min(width, height) < 1:
        raise BonecastError(f"{name} is {width}x{height}, which is no image; copy it again")


def broken(path: Path, frames: int, cause: object) -> BonecastError:
    """The error that ends a damaged recording."""
    where = "before its first frame" if frames == 0 else f"after {frames} frame{'s' * (frames > 1)}"
    return BonecastError(f"{path} breaks off {where} ({one_line(cause)}); copy it again")


@contextmanager
def reported(kinds: Failures, explain: Callable[[Any], BonecastError]) -> Iterator[None]:
    """Turn failures of these `kinds` into the error that `explain` makes of them. Ours pass."""
    try:
        yield
    except BonecastError:
        raise
    except kinds as error:
        raise explain(error) from None


def breaking(path: Path, frames: int, kinds: Failures) -> AbstractContextManager[None]:
    """Failures of these `kinds` mean that the recording is `broken` after so many frames."""
    return reported(kinds, partial(broken, path, frames))


def one_line(cause: object) -> str:
    return " ".join(str(cause).split())[:200]
