"""What RealSense Viewer's camera button saves: raw depth, its description, and pictures."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.sources.reader import Frames, Reader, Stored
from bonecast.sources.text_files import read_text
from bonecast.system.errors import BonecastError
from bonecast.system.files import is_among

_NAME = re.compile(r"(.*_Depth)(\.raw|\.png|_metadata\.csv)")
_FIELD = re.compile(r'^"?([a-z ]+)"? *[,;\t] *"?([^";\t\n]*?)["\s,;]*$', re.MULTILINE)
_KEYS = ("resolution x", "resolution y", "fx", "fy", "ppx", "ppy")


def find_snapshots(path: Path) -> list[Path]:
    """The raw files in a folder, in natural order, or the one that a file belongs to."""
    if path.is_dir():
        files = path.glob("[!.]*_Depth.raw")
        return sorted(files, key=lambda file: re.sub("[0-9]+", lambda n: n[0].zfill(20), file.name))
    raw = path.with_name(f"{match[1]}.raw") if (match := _NAME.fullmatch(path.name)) else None
    return [raw] if raw and raw.exists() else []


class SnapshotReader(Reader):
    """One snapshot, or a folder of them as stills."""

    kind = "RealSense Viewer snapshot"
    timed, fps = False, 0.0

    def __init__(self, path: Path) -> None:
        self.path, self._files = path, find_snapshots(path)
        self.count = len(self._files)
        self.camera, is_d400 = _describe(self._files[0])
        self.unit = "usual" if is_d400 else None  # it is not saved, and an L515 has another

    def frames(self, position: int = 0) -> Frames:
        for number, file in enumerate(self._files[position:], start=position):
            camera, _ = _describe(file)
            yield Stored(number, number, partial(_load, file, camera), camera)

    def owns(self, path: Path) -> bool:
        return is_among(path, [*self._files, *map(_description_of, self._files)])


def _description_of(raw: Path) -> Path:
    return raw.with_name(f"{raw.stem}_metadata.csv")


def _describe(raw: Path) -> tuple[Camera, bool]:
    """The camera, and whether its lens model is that of the D400 series."""
    file, fix = _description_of(raw), "restore the file that RealSense Viewer saved"
    if not file.exists():
        raise BonecastError(f"{raw} needs {file.name}, for its size and intrinsics; {fix}")
    fields = dict(_FIELD.findall(read_text(file).lower()))
    try:
        width, height, fx, fy, cx, cy = (float(fields[key].replace(",", ".")) for key in _KEYS)
        camera = Camera(width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)  # type: ignore[arg-type]
    except (KeyError, ValueError):
        raise BonecastError(f"{file} lacks a usable {', '.join(_KEYS)}; {fix}") from None
    return camera, fields.get("distorsion", "").strip() == "brown conrady"


def _load(raw: Path, camera: Camera) -> np.ndarray:
    if raw.stat().st_size != 2 * camera.width * camera.height:
        raise BonecastError(
            f"{raw} is not {camera.width}x{camera.height} pixels of 16 bits; copy it again, or "
            "save it with the Viewer's decimation and disparity filters off"
        )
    return np.fromfile(raw, "<u2").reshape(camera.height, camera.width)
