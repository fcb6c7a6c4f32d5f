"""Which reader a source needs. Each is imported only when it is used."""

import os
from pathlib import Path

from bonecast.sources.images import IMAGE_SUFFIXES
from bonecast.sources.live.driver import CAMERAS, Settings
from bonecast.sources.reader import Reader
from bonecast.sources.snapshots import SnapshotReader, find_snapshots
from bonecast.system.errors import BonecastError

_BAGS = (".bag", ".db3", ".mcap")
_STACKS = (".npy", ".npz", ".h5", ".hdf5")
_SUFFIXES = dict.fromkeys((".mkv", *_BAGS, ".oni", *IMAGE_SUFFIXES, *_STACKS))
_KNOWN = ", ".join(_SUFFIXES)
_ADVICE = f"give a folder of depth images, a file ({_KNOWN}) or a camera ({', '.join(CAMERAS)})"


def may_hold_depth(path: Path) -> bool:
    """By its name alone."""
    return path.is_dir() or path.suffix.lower() in _SUFFIXES


def open_reader(source: str | os.PathLike[str], topic: str | None, settings: Settings) -> Reader:
    if isinstance(source, str) and (name := source.removesuffix(":")) in CAMERAS:
        if name == source and Path(name).exists():
            raise BonecastError(
                f"{name} is both a camera and a path; write '{name}:' for the camera, "
                f"or './{name}' for the path"
            )
        _refuse_topic(name, topic)
        from bonecast.sources.live.feed import LiveCamera

        return LiveCamera(name, settings)
    if not isinstance(source, str | os.PathLike):
        raise BonecastError(
            f"the source is of type {type(source).__name__}, not a path or a camera's name; for "
            "depth in memory, give a tracker DepthFrame(depth, Camera(...), time)"
        )
    path = Path(source)
    if not path.exists():
        raise BonecastError(f"{path} does not exist; {_ADVICE}")
    if settings.serial or settings.resolution or settings.reconnect:
        raise BonecastError(
            f"{path} is not a live camera; leave out `serial`, `resolution` and `reconnect`"
        )
    try:
        return _open_stored(path, topic)
    except OSError as error:
        raise BonecastError(
            f"cannot read {error.filename or path} ({error.strerror}); "
            "check that it is there and that you may read it"
        ) from error


def _open_stored(path: Path, topic: str | None) -> Reader:
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in _BAGS or _is_ros2_folder(path):
        from bonecast.sources.ros.depth import BagReader

        return BagReader(path, topic)
    if suffix in (".npy", ".npz"):
        from bonecast.sources.arrays import ArrayReader

        return ArrayReader(path, topic)
    if suffix in _STACKS:
        from bonecast.sources.hdf5 import Hdf5Reader

        return Hdf5Reader(path, topic)
    _refuse_topic(path, topic)
    if suffix == ".mkv":
        from bonecast.sources.mkv import MkvReader

        return MkvReader(path)
    if suffix == ".oni":
        from bonecast.sources.oni import OniReader

        return OniReader(path)
    if (path / "INDEX.txt").exists():
        from bonecast.sources.freenect_dump import DumpReader

        return DumpReader(path)
    if find_snapshots(path):
        return SnapshotReader(path)
    if path.is_dir() or suffix in IMAGE_SUFFIXES:
        from bonecast.sources.folder import ImageReader

        return ImageReader(path)
    raise BonecastError(f"{path} is not a kind of file that holds depth; {_ADVICE}")


def _is_ros2_folder(path: Path) -> bool:
    patterns = ("*.db3", "*.mcap", "*.zstd")
    return (path / "metadata.yaml").exists() and any(any(path.glob(name)) for name in patterns)


def _refuse_topic(source: object, topic: str | None) -> None:
    if topic is not None:
        raise BonecastError(f"{source} has no topics; leave out `topic`")
