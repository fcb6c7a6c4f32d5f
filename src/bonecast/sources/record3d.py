"""The `.r3d` files of Record3D, an app for iPhones and iPads, zipped or unpacked."""

import json
import math
import re
import zipfile
import zlib
from functools import partial
from pathlib import Path

import lzfse
import numpy as np

from bonecast.scene.camera import Camera
from bonecast.scene.registration import PlacedCamera
from bonecast.scene.timestamps import to_seconds
from bonecast.sources.color import decode_picture
from bonecast.sources.intrinsics import check_rate
from bonecast.sources.lenses import arkit_pose, from_color_camera
from bonecast.sources.reader import Frames, Reader, Size, Stored, broken, check_size
from bonecast.system.errors import BonecastError
from bonecast.system.files import is_among

_DAMAGE = (zipfile.BadZipFile, zlib.error, lzfse.error, EOFError, RuntimeError, OSError)
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)
_METADATA = re.compile(r"((?:[^/]+/)?)metadata")  # in a folder, if somebody zipped it again


class Record3dReader(Reader):
    """`metadata` is JSON, and `rgbd/N.depth` and `N.conf` are images compressed with LZFSE.
    `N.jpg` shows the same view in colour.

    The focal length drifts a little as the camera focuses. The one in `K` is used throughout.
    """

    kind = "Record3D recording"
    unit = 1.0
    loads_in_parallel = True

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._archive = None if path.is_dir() else zipfile.ZipFile(path)
            self._list_frames()
            self._describe(json.loads(self._read("metadata")))
        except BonecastError:
            raise
        except _DAMAGE as error:
            raise broken(path, 0, error) from None
        except _MALFORMED as error:
            raise broken(path, 0, f"its metadata is unreadable: {error!r}") from None

    def frames(self, position: int = 0) -> Frames:
        for number in self._numbers[position:].tolist():
            depth = partial(self._load, number, "depth", "<f4")
            color = partial(self._picture, number)
            stored = Stored(number, float(self._times[number]), depth, color=color)
            if self.poses and number < len(self._rows):
                stored = stored._replace(pose=partial(arkit_pose, self._rows[number]))
            if self._has_confidence:
                stored = stored._replace(confidence=partial(self._load, number, "conf", "u1"))
            yield stored
        if len(self._rows) > self._numbers[-1] + 1:
            raise broken(self.path, len(self._numbers), f"it promises {len(self._rows)}")

    def find_color(self, depth: Camera, fps: float) -> PlacedCamera | None:
        return PlacedCamera(depth.resized(*self._color_size)) if self._has_color else None

    def owns(self, path: Path) -> bool:
        is_frame = is_among(path.parent, [self.path / "rgbd"])
        return is_frame or is_among(path, [self.path, self.path / "metadata"])

    def _list_frames(self) -> None:
        if self._archive:
            names = self._archive.namelist()
            top = next(filter(None, map(_METADATA.fullmatch, names)), None)
            self._top = top[1] if top else ""
        else:
            names, self._top = [f"rgbd/{file.name}" for file in (self.path / "rgbd").iterdir()], ""
        pattern = re.compile(re.escape(self._top) + r"rgbd/([0-9]{1,7})\.depth")
        matches = filter(None, map(pattern.fullmatch, names))
        self._numbers = np.sort([int(match[1]) for match in matches])
        self.count = len(self._numbers)
        if not self.count:
            raise BonecastError(f"{self.path} has no rgbd/N.depth files; export it as .r3d again")
        self._has_confidence = f"{self._top}rgbd/{self._numbers[0]}.conf" in names
        self._has_color = f"{self._top}rgbd/{self._numbers[0]}.jpg" in names

    def _describe(self, about: dict) -> None:
        color = self._color_size = about["w"], about["h"]
        self._size = (about["dw"], about["dh"]) if "dw" in about else self._size_like(color)
        check_size(self.path, *self._size)
        matrix = about["K"]  # by columns
        self.camera = from_color_camera(self._size, color, [matrix[at] for at in (0, 4, 6, 7)])
        self.fps = check_rate(f"the fps of {self.path}", about["fps"])
        self._times = np.arange(self._numbers[-1] + 1) / (self.fps or 1)
        if len(stamps := about.get("frameTimestamps") or ()) >= len(self._times):
            self._times = to_seconds(stamps, self.path, "export it again", fps=self.fps)
        self._rows = np.roll(np.array(about.get("poses") or (), float).reshape(-1, 7), 3, axis=1)
        # Without ARKit's tracking, as with the front camera, one pose is repeated.
        self.poses = "ARKit's" if (self._rows != self._rows[:1]).any() else None

    def _size_like(self, color: Size) -> Size:
        """Older files state no size for depth, which has the colour image's shape."""
        pixels = len(lzfse.decompress(self._read(f"rgbd/{self._numbers[0]}.depth"))) // 4
        width = round(math.sqrt(pixels * color[0] / color[1]))
        return width, pixels // width

    def _read(self, name: str) -> bytes:
        if self._archive:
            return self._archive.read(self._top + name)
        return (self.path / name).read_bytes()

    def _picture(self, number: int) -> np.ndarray | None:
        name = f"rgbd/{number}.jpg"
        try:
            data = self._read(name)
        except (KeyError, FileNotFoundError):
            return None
        except _DAMAGE:
            data = b""
        return decode_picture(data, f"{name} in {self.path}")

    def _load(self, number: int, kind: str, dtype: str) -> np.ndarray:
        try:
            data = lzfse.decompress(self._read(f"rgbd/{number}.{kind}"))
            return np.frombuffer(data, dtype).reshape(self._size[::-1])
        except (*_DAMAGE, *_MALFORMED):
            frames = int(self._numbers.searchsorted(number))
            raise broken(self.path, frames, f"rgbd/{number}.{kind} is damaged") from None
