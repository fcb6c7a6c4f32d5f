"""A clip: a folder of depth PNGs with its `camera.json`."""

import os
from collections.abc import Iterator
from pathlib import Path

from bonecast.errors import BonecastError
from bonecast.frame import DepthFrame
from bonecast.sources.intrinsics import CAMERA_FILE, EXAMPLE, read_camera
from bonecast.sources.labels import COUNTS_FILE, JOINTS_FILE
from bonecast.sources.png import read_png
from bonecast.sources.recording import Recording
from bonecast.sources.series import Series
from bonecast.sources.units import check_units

_FRAMES_FOLDER = "depth"
_SAMPLED_FRAMES = 7


class PngFolder(Recording):
    """The PNGs in a folder's `depth/`, or failing that beside its `camera.json`."""

    def __init__(self, path: Path) -> None:
        if not (path / CAMERA_FILE).exists():
            raise BonecastError(f"{path} has no {CAMERA_FILE}; {_camera_advice(path)}")
        self.path = path
        self.camera, self.fps = read_camera(path / CAMERA_FILE)
        inner = path / _FRAMES_FOLDER
        self._files = Series(inner if inner.is_dir() else path)
        if not self._files:
            raise BonecastError(
                f"{self._files.folder} has no numbered PNG files; "
                "put the depth frames there as 000000.png, 000001.png and so on"
            )
        check_units(path, self._samples())

    def __len__(self) -> int:
        return len(self._files)

    def __iter__(self) -> Iterator[DepthFrame]:
        return map(self._read, range(len(self)))

    def owns(self, path: Path) -> bool:
        target = os.path.realpath(path)
        if target.lower().endswith(".png") and _same(Path(target).parent, self._files.folder):
            return True
        names = (CAMERA_FILE, JOINTS_FILE, COUNTS_FILE)
        return any(_same(path, self.path / name) for name in names)

    def _read(self, position: int) -> DepthFrame:
        index, file = self._files[position]
        try:
            depth = read_png(file)
        except OSError as error:
            raise BonecastError(
                f"cannot read {file} ({error.strerror}); restore it, or delete it"
            ) from error
        try:
            return DepthFrame(depth, self.camera, time=index / (self.fps or 1), index=index)
        except BonecastError as error:
            raise BonecastError(f"{file}: {error}") from None

    def _samples(self) -> Iterator[DepthFrame]:
        """Frames from first to last. A later bad one is left for iteration to report, so that
        the frames before it can still be used."""
        yield self._read(0)
        steps = _SAMPLED_FRAMES - 1
        for position in sorted({(len(self) - 1) * k // steps for k in range(steps + 1)} - {0}):
            try:
                yield self._read(position)
            except BonecastError:
                continue


def find_clips(folder: str | os.PathLike[str]) -> list[Path]:
    """The folders at or below `folder` that hold a `camera.json`, sorted by path."""
    root = Path(folder)
    if not root.is_dir():
        raise BonecastError(f"{root} is not a folder; give a clip, or a folder of clips")
    return sorted(_walk(root, set()))


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Follows links, but enters no folder twice and does not look inside a clip."""
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    if (folder / CAMERA_FILE).exists():
        yield folder
        return
    for child in sorted(folder.iterdir()):
        if child.is_dir() and not child.name.startswith("."):
            yield from _walk(child, visited)


def _camera_advice(folder: Path) -> str:
    if folder.name == _FRAMES_FOLDER and (folder.parent / CAMERA_FILE).exists():
        return f"give the folder above it, {folder.parent}"
    if inner := min(folder.glob(f"*/{CAMERA_FILE}"), default=None):
        return f"give one of the clips in it, such as {inner.parent}"
    return f"write one with the depth camera's intrinsics, like {EXAMPLE}"


def _same(one: Path, other: Path) -> bool:
    """Whether two paths lead to the same place, be it empty."""
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)
