"""Every format of depth, and which one a source has. A reader is imported only when it is used."""

import os
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from bonecast.sources.images import IMAGE_SUFFIXES
from bonecast.sources.live.driver import CAMERAS, Settings
from bonecast.sources.reader import Reader
from bonecast.sources.snapshots import find_snapshots
from bonecast.system.errors import BonecastError


class Format(NamedTuple):
    reader: str  # its class, below this package
    suffixes: tuple[str, ...]
    claims: Callable[[Path], object] = lambda path: False  # a folder or file, by what lies there
    has_topics: bool = False
    has_side_files: bool = False  # whether files beside it can change how it is read


def _is_ros2_folder(path: Path) -> bool:
    patterns = ("*.db3", "*.mcap", "*.zstd")
    return (path / "metadata.yaml").exists() and any(any(path.glob(name)) for name in patterns)


def _is_record3d_folder(path: Path) -> bool:
    return (path / "metadata").is_file() and (path / "rgbd").is_dir()


_IMAGES = Format("folder:ImageReader", IMAGE_SUFFIXES, has_side_files=True)
FORMATS = (
    Format("mkv:MkvReader", (".mkv",)),
    Format("ros.depth:BagReader", (".bag", ".db3", ".mcap"), _is_ros2_folder, has_topics=True),
    Format("record3d:Record3dReader", (".r3d",), _is_record3d_folder),
    Format("oni:OniReader", (".oni",)),
    Format("arrays:ArrayReader", (".npy", ".npz"), has_topics=True, has_side_files=True),
    Format("arrays:Hdf5Reader", (".h5", ".hdf5"), has_topics=True, has_side_files=True),
    Format("freenect_dump:DumpReader", (), lambda path: (path / "INDEX.txt").exists()),
    Format("snapshots:SnapshotReader", (), find_snapshots, has_side_files=True),
    _IMAGES,
)
"""The first that fits a path reads it. Any other folder is taken to hold images."""

RECORDING_SUFFIXES = tuple(suffix for one in FORMATS[:-1] for suffix in one.suffixes)
"""Those of files that can hold many frames."""
SOURCES = (
    f"a recording ({', '.join(RECORDING_SUFFIXES)}), depth images or a folder of them, "
    f"or a camera ({', '.join(CAMERAS)}, ros:/TOPIC)"
)


def format_of(path: Path) -> Format | None:
    suffix = "" if path.is_dir() else path.suffix.lower()
    fitting = (one for one in FORMATS if suffix in one.suffixes or one.claims(path))
    return next(fitting, _IMAGES if path.is_dir() else None)


def may_hold_depth(path: Path) -> bool:
    """Without reading it."""
    return format_of(path) is not None


def open_reader(source: str | os.PathLike[str], topic: str | None, settings: Settings) -> Reader:
    if not isinstance(source, str | os.PathLike):
        raise BonecastError(
            f"the source is of type {type(source).__name__}, not a path or a camera's name; for "
            "depth in memory, give a tracker DepthFrame(depth, Camera(...), time)"
        )
    if isinstance(source, str) and (name := source.removesuffix(":")) in CAMERAS:
        if name == source and Path(name).exists():
            raise BonecastError(
                f"{name} is both a camera and a path; write '{name}:' for the camera, "
                f"or './{name}' for the path"
            )
        _refuse_topic(name, topic)
        from bonecast.sources.live.feed import LiveCamera

        return LiveCamera(name, settings)
    if isinstance(source, str) and source.startswith("ros:"):
        _refuse_topic(source, topic)
        from bonecast.sources.live.ros import RosCamera

        return RosCamera(source.removeprefix("ros:"), settings)
    path = Path(source)
    if not path.exists():
        raise BonecastError(f"{path} does not exist; give {SOURCES}")
    if settings.serial or settings.resolution or settings.reconnect:
        raise BonecastError(
            f"{path} is not a live camera; leave out `serial`, `resolution` and `reconnect`"
        )
    try:
        if (found := format_of(path)) is None:
            raise BonecastError(f"{path} is not a kind of file that holds depth; give {SOURCES}")
        reader = resolve_name(f"{__package__}.{found.reader}")
        if found.has_topics:
            return reader(path, topic)
        _refuse_topic(path, topic)
        return reader(path)
    except OSError as error:
        raise BonecastError(
            f"cannot read {error.filename or path} ({error.strerror}); "
            "check that it is there and that you may read it"
        ) from error


def _refuse_topic(source: object, topic: str | None) -> None:
    if topic is not None:
        raise BonecastError(f"{source} has no topics; leave out `topic`")
