"""What the start page offers: recordings, rigs, zones and gestures in a folder, and cameras."""

import os
from contextlib import suppress
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import BadZipFile, ZipFile

from bonecast.export.formats import READ
from bonecast.sources import open_depth
from bonecast.sources.formats import FORMATS, RECORDING_SUFFIXES
from bonecast.sources.images import IMAGE_SUFFIXES
from bonecast.sources.intrinsics import CAMERA_FILE
from bonecast.sources.live import driver
from bonecast.sources.rig.file import is_rig_file, read_rig
from bonecast.system.errors import BonecastError
from bonecast.system.files import read_toml

# Most files of the two other kinds that hold tracks hold something else.
_TRACKS = tuple(one.endings[0] for one in READ if one.name not in ("azure", "npy"))
_CLIP_FILES = (CAMERA_FILE, "depth.txt")
_MOST_LISTED = 1000


class Library:
    """Lists and finds only what lies under `root`, is not hidden, and has no link out of it.

    The page names things by their path from `root`, with forward slashes.
    """

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def listing(self, folder: str) -> dict[str, Any]:
        """A folder's recordings and folders, and whether it could itself be a recording."""
        place = self._resolve(folder)
        if place is None or not place.is_dir():
            raise _not_offered(folder)
        items, is_clip = [], _kind_of(place) == "clip"
        for child in sorted(place.iterdir()):
            is_clip |= child.suffix.lower() in IMAGE_SUFFIXES
            path = str(PurePosixPath(folder, child.name))
            with suppress(OSError):  # such as a folder that may not be read
                if self._resolve(path) and (kind := _kind_of(child)):
                    items.append({"name": child.name, "path": path, "kind": kind})
        more = max(len(items) - _MOST_LISTED, 0)
        return {"items": items[:_MOST_LISTED], "more": more, "isClip": is_clip}

    def find(self, name: str) -> Path:
        """The file or folder that the page has chosen."""
        path = self._resolve(name)
        if path is None or (kind := _kind_of(path)) is None:
            raise _not_offered(name)
        if not all(map(self._holds_whole, _files_of_rig(path) if kind == "rig" else [path])):
            raise _not_offered(name)
        return path

    def _holds_whole(self, path: Path) -> bool:
        """A reader goes through a folder and those in it, and looks beside a file."""
        plain = Path(os.path.normpath(path))
        if not (plain.is_relative_to(self.root) and self._holds(path)):
            return False
        folder = path if path.is_dir() else path.parent
        read = chain(path.glob("*"), path.glob("*/*"), [folder / CAMERA_FILE])
        return all(self._holds(file) for file in read if file.is_symlink())

    def _resolve(self, name: str) -> Path | None:
        with suppress(OSError, ValueError):
            # Judged by its text first, since even looking at a network path reaches that machine.
            given = Path(name)
            if not given.anchor and not any(part.startswith(".") for part in given.parts):
                path = self.root / given
                return path if self._holds(path) and path.exists() else None
        return None

    def _holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)


def connected_cameras(in_use: str | None = None) -> list[str]:
    """The cameras that give a frame when they are started, and the one that is `in_use`."""
    return [name for name in driver.CAMERAS if name == in_use or _answers(name)]


def _answers(camera: str) -> bool:
    with suppress(BonecastError), open_depth(f"{camera}:"):
        return True
    return False


def _kind_of(path: Path) -> str | None:
    if path.is_dir():
        is_clip = any((path / name).exists() for name in _CLIP_FILES)
        return "clip" if is_clip or any(one.claims(path) for one in FORMATS) else "folder"
    suffix = path.suffix.lower() if path.is_file() else ""
    if suffix == ".toml":
        with suppress(BonecastError):
            return "zones" if "zones" in read_toml(path) else None
    if suffix == ".npz":
        with suppress(BadZipFile, NotImplementedError, ValueError), ZipFile(path) as arrays:
            if "bonecast_gesture.npy" in arrays.namelist():
                return "gesture"
    if is_rig_file(path):
        return "rig"
    return "recording" if suffix in RECORDING_SUFFIXES else "tracks" if suffix in _TRACKS else None


def _files_of_rig(path: Path) -> list[Path]:
    """The recordings and the intrinsics that it names."""
    _, cameras = read_rig(path)
    names = [camera.source for camera in cameras if not camera.is_live]
    names += [camera.options.get("camera") for camera in cameras]
    return [path.parent / name for name in names if isinstance(name, str)]


def _not_offered(name: str) -> BonecastError:
    return BonecastError(
        f"{name} is not a recording that lies wholly under the folder where the viewer was "
        "started; give it to 'bonecast view' instead"
    )
