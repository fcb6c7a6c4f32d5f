"""The rig file: JSON that `bonecast calibrate` writes, and that people can write by hand."""

import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from bonecast.geometry.rigid import checked_pose
from bonecast.sources.intrinsics import INTRINSICS_SUFFIXES
from bonecast.sources.live.driver import CAMERAS
from bonecast.sources.text_files import read_object
from bonecast.system.errors import BonecastError
from bonecast.system.files import draft_of, is_among

FORMAT, VERSION = "bonecast-rig", 1
MAX_CAMERAS = 32

_EXAMPLE = (
    f'{{"format": "{FORMAT}", "version": {VERSION}, "cameras": [{{"source": "left.mkv", '
    '"pose": [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]}, ...]}'
)
_LARGEST_FILE = 1_000_000  # bytes
# What JSON may hold for each key, and that in words.
_Kinds = Mapping[str, tuple[type | tuple[type, ...], str]]
_NUMBER, _TEXT, _FLAG = (float, "a number"), (str, "text in quotes"), (bool, "true or false")
_OBJECT = (dict, "an object")
_FILE_KEYS: _Kinds = {"format": _TEXT, "version": _NUMBER, "cameras": (list, "a list")}
_CAMERA_KEYS: _Kinds = {
    "source": _TEXT,
    "options": _OBJECT,
    "pose": (list, "four rows of four numbers"),
    "time_offset": _NUMBER,
    "calibration": _OBJECT,
}
_OPTIONS: _Kinds = {
    "camera": ((str, list), "a file, a preset or [fx, fy, cx, cy]"),
    "topic": _TEXT,
    "rotate": _NUMBER,
    "mirror": _FLAG,
    "depth_scale": ((float, str), "a number"),
    "rate": _NUMBER,
    "serial": _TEXT,
    "resolution": (list, "[width, height]"),
    "reconnect": _FLAG,
    "min_confidence": _NUMBER,
}
_REPORT_KEYS: _Kinds = dict.fromkeys(
    ("joint_error", "surface_error", "time_offset", "position_error", "angle_error"), _NUMBER
)


@dataclass(frozen=True)
class CameraFit:
    """How well one camera fitted the others when it was calibrated.

    Attributes:
        joint_error: The median metres between its joints and theirs, mostly the skeletons' noise.
        surface_error: The same for the surfaces that it shares with them, or None without any.
        time_offset: Seconds that put the times of its frames on the first camera's clock, or None
            if nobody moved enough to tell.
        position_error, angle_error: The metres and degrees by which it may be misplaced against the
            first camera: three standard errors.
    """

    joint_error: float | None = None
    surface_error: float | None = None
    time_offset: float | None = None
    position_error: float | None = None
    angle_error: float | None = None


@dataclass(frozen=True)
class RigCamera:
    """All but the pose of one camera in a rig.

    Attributes:
        source, options: For `open_depth`. A source can also be like `realsense:SERIAL`.
        time_offset: Seconds that put the times of this source on the rig's clock. If None, they are
            found from how people move.
    """

    source: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    time_offset: float | None = None
    calibration: CameraFit | None = None

    @property
    def is_live(self) -> bool:
        return self.source is not None and self.source.partition(":")[0] in CAMERAS

    @property
    def device(self) -> tuple[str, str | None]:
        """A live camera's name and serial number, wherever that is given."""
        name, _, serial = (self.source or "").partition(":")
        return name, serial or self.options.get("serial")

    def has_source_of(self, other: "RigCamera") -> bool:
        """Whether both name the same file or device, however that is spelt."""
        if self.source is None or other.source is None or self.is_live != other.is_live:
            return False
        if self.is_live:
            return self.device == other.device
        return is_among(Path(self.source), [Path(other.source)])


def is_rig_file(path: Path) -> bool:
    """Whether it calls itself one, however wrong the rest of it is."""
    if path.suffix.lower() != ".json" or not path.is_file() or path.stat().st_size > _LARGEST_FILE:
        return False
    return f'"{FORMAT}"'.encode() in path.read_bytes()


def read_rig(path: Path) -> tuple[list[np.ndarray | None], list[RigCamera]]:
    """Each camera's pose, if it has one, and the rest. Paths count from the file's folder."""
    if not path.is_file():
        raise BonecastError(f"there is no rig file {path}; make one with 'bonecast calibrate'")
    content = read_object(path, _EXAMPLE) if path.stat().st_size <= _LARGEST_FILE else {}
    if content.get("format") != FORMAT or not isinstance(content.get("version"), float):
        raise BonecastError(
            f"{path} is not a rig file; make one with 'bonecast calibrate', or write {_EXAMPLE}"
        )
    if content["version"] != VERSION:
        raise BonecastError(
            f"{path} has rig format {content['version']:g}, and this Bonecast reads {VERSION}; "
            "upgrade Bonecast"
        )
    entries = _checked(content, _FILE_KEYS, str(path)).get("cameras", [])
    check_count(len(entries), str(path))
    poses, cameras = [], []
    for n, given in enumerate(entries):
        name = f"{path}, camera {n}"
        entry = _checked(given, _CAMERA_KEYS, name)
        poses.append(checked_pose(entry["pose"], f"{name}: the pose") if "pose" in entry else None)
        options = _checked(entry.get("options", {}), _OPTIONS, name)
        if size := options.get("resolution"):
            if len(size) != 2 or not all(isinstance(s, float) and s.is_integer() for s in size):
                raise BonecastError(f"{name}: the resolution is {size}; give [width, height]")
            options["resolution"] = tuple(map(int, size))
        report = entry.get("calibration")
        camera = RigCamera(
            entry.get("source"),
            options,
            entry.get("time_offset"),
            None if report is None else CameraFit(**_checked(report, _REPORT_KEYS, name)),
        )
        cameras.append(_with_paths(camera, lambda given: str(path.parent / given)))
    return poses, cameras


def write_rig(path: Path, poses: Iterable[np.ndarray | None], cameras: Sequence[RigCamera]) -> None:
    """The file appears whole or not at all."""

    def relative(given: str) -> str:
        try:
            return Path(os.path.relpath(Path(given).resolve(), path.parent.resolve())).as_posix()
        except ValueError:  # on another drive
            return str(Path(given).resolve())

    entries = []
    for pose, given in zip(poses, cameras, strict=True):
        camera = _with_paths(given, relative)
        report = asdict(camera.calibration or CameraFit())
        entry = {
            "source": camera.source,
            "options": dict(camera.options) or None,
            "pose": None if pose is None else (pose.round(6) + 0.0).tolist(),
            "time_offset": camera.time_offset,
            "calibration": {k: round(v, 4) for k, v in report.items() if v is not None} or None,
        }
        entries.append({key: value for key, value in entry.items() if value is not None})
    content = {"format": FORMAT, "version": VERSION, "cameras": entries}
    text = json.dumps(content, indent=2, ensure_ascii=False)
    text = re.sub(r"\[\n[-\d.e,\s]+\]", lambda row: json.dumps(json.loads(row[0])), text)
    with draft_of(path) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def check_count(count: int, name: str) -> None:
    if not 1 <= count <= MAX_CAMERAS:
        raise BonecastError(f"{name} has {count} cameras; give from 1 to {MAX_CAMERAS}")


def _checked(members: object, kinds: _Kinds, name: str) -> dict[str, Any]:
    """A JSON object without its nulls."""
    if not isinstance(members, dict):
        raise BonecastError(f"{name} is not a JSON object; write the file like {_EXAMPLE}")
    members = {key: value for key, value in members.items() if value is not None}
    for key, value in members.items():
        if key not in kinds:
            raise BonecastError(f"{name} has the unknown key {key!r}; give {', '.join(kinds)}")
        kind, words = kinds[key]
        if not isinstance(value, kind) or (isinstance(value, float) and not math.isfinite(value)):
            raise BonecastError(f"{name}: {key} is {json.dumps(value)[:40]}; give {words}")
    return members


def _with_paths(camera: RigCamera, convert: Callable[[str], str]) -> RigCamera:
    """The camera with a function applied to the names of its files."""
    source, options = camera.source, dict(camera.options)
    lens = options.get("camera")
    if isinstance(lens, str | os.PathLike) and Path(lens).suffix.lower() in INTRINSICS_SUFFIXES:
        options["camera"] = convert(str(lens))
    if source is not None and not camera.is_live:
        source = convert(source)
        source = f"./{source}" if RigCamera(source).is_live else source
    return replace(camera, source=source, options=options)
