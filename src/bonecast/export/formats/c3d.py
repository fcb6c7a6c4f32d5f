"""C3D, the binary marker file of motion laboratories.

The `c3d` library reads these files for us, but it and `ezc3d` write only a recording that they hold
whole. Our encoder streams, so memory stays flat and the file is valid after every frame.
"""

import itertools
import math
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import c3d
import numpy as np

from bonecast.export.formats.contents import (
    UNITS,
    Contents,
    Hints,
    find_markers,
    marker_scene,
)
from bonecast.export.per_person import Encoder
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS
from bonecast.scene.track import About
from bonecast.system.errors import BonecastError

_BLOCK = 512
_PARAMETER_BLOCKS = 3
_DATA_START = 2 + _PARAMETER_BLOCKS  # blocks count from 1, and the header is the first
_KEY, _INTEL = 0x50, 84
_FLOAT_SCALE = -1.0  # a negative scale means that points are floats
_MOST_IN_HEADER = 0xFFFF
_ABSENT = np.array([0, 0, 0, -1], dtype="<f4")  # a negative residual marks a missing point


class C3dEncoder(Encoder):
    """The joints as points, in millimetres, with a residual of -1 in gaps."""

    def rows(self, number: int, times: np.ndarray, poses: np.ndarray) -> list[bytes]:
        points = np.pad(poses * 1000, ((0, 0), (0, 0), (0, 1)))
        known = np.isfinite(poses).all(axis=2, keepdims=True)
        return [row.tobytes() for row in np.where(known, points, _ABSENT).astype("<f4")]

    def tail(self, count: int) -> bytes:
        # Missing points fill the last block, since some readers take all that a long file holds.
        return _ABSENT.tobytes() * (-count * JOINT_COUNT % (_BLOCK // _ABSENT.nbytes))

    def head(self, count: int) -> bytes:
        short = min(count, _MOST_IN_HEADER)
        header = struct.pack(
            "<BB5Hf2Hf",
            2,
            _KEY,
            JOINT_COUNT,
            0,
            1,
            short,
            0,
            _FLOAT_SCALE,
            _DATA_START,
            0,
            self.fps,
        )
        groups = {
            "POINT": {
                "USED": _words(JOINT_COUNT),
                "FRAMES": _words(short),
                "DATA_START": _words(_DATA_START),
                "SCALE": _float(_FLOAT_SCALE),
                "RATE": _float(self.fps),
                "UNITS": _text("mm"),
                "X_SCREEN": _text("+X"),
                "Y_SCREEN": _text("+Y"),
                "LABELS": _NAMES,
                "DESCRIPTIONS": _NAMES,
            },
            "ANALOG": {"USED": _words(0), "RATE": _float(0), "GEN_SCALE": _float(1)},
            "FORCE_PLATFORM": {"USED": _words(0)},
            "TRIAL": {
                "ACTUAL_START_FIELD": _words(1, 0),
                "ACTUAL_END_FIELD": _words(count & 0xFFFF, count >> 16),
            },
            "MANUFACTURER": {"SOFTWARE": _text("Bonecast")},
        }
        if self.about.is_offline:
            groups["BONECAST"] = {"OFFLINE": _words(1)}
        records = [bytes([1, _KEY, _PARAMETER_BLOCKS, _INTEL])]
        for number, (group, parameters) in enumerate(groups.items(), start=1):
            records.append(_record(-number, group, b""))
            records += [_record(number, name, value) for name, value in parameters.items()]
        return header.ljust(_BLOCK, b"\0") + b"".join(records).ljust(
            _PARAMETER_BLOCKS * _BLOCK, b"\0"
        )


def _record(group: int, name: str, value: bytes) -> bytes:
    """A group or a parameter: name, the distance to the next record, value and no description."""
    start = struct.pack("<bb", len(name), group) + name.encode()
    return start + struct.pack("<h", len(value) + 3) + value + b"\0"


def _value(kind: int, shape: Sequence[int], data: bytes) -> bytes:
    return struct.pack("<bB", kind, len(shape)) + bytes(shape) + data


def _words(*words: int) -> bytes:
    return _value(2, [len(words)] if words[1:] else [], struct.pack(f"<{len(words)}H", *words))


def _float(number: float) -> bytes:
    return _value(4, [], struct.pack("<f", number))


def _text(text: str) -> bytes:
    return _value(-1, [len(text)], text.encode())


_WIDTH = max(map(len, JOINTS))
_NAMES = _value(-1, [_WIDTH, JOINT_COUNT], "".join(name.ljust(_WIDTH) for name in JOINTS).encode())


class _Reader(c3d.Reader):
    """The library's reader for points alone, as forgiving as laboratories' own programs are.

    Systems leave parameters out, or let them disagree with the header. The header gives the layout.
    """

    point_used = property(lambda self: int(self.header.point_count))
    point_scale = property(lambda self: self.header.scale_factor)
    analog_used = property(lambda self: int(self.header.analog_count))
    analog_per_frame = 1

    def _check_metadata(self) -> None:
        pass

    def get_analog_transform(self) -> tuple[float, float]:
        return 1.0, 0.0

    def texts(self, name: str) -> list[str]:
        """A parameter's strings without their padding. Beyond 255, they go on in NAME2, NAME3..."""
        names = itertools.chain([name], (f"{name}{n}" for n in itertools.count(2)))
        parts = itertools.takewhile(lambda part: part is not None, map(self.get, names))
        return [str(text).strip("\0 ") for part in parts for text in part.string_array.flat]


def open_c3d(path: Path, hints: Hints) -> Contents:
    with path.open("rb") as file, _parsing(path):
        reader = _Reader(file)
        labels, units = (
            reader.texts("POINT:LABELS")[: reader.point_used],
            reader.texts("POINT:UNITS"),
        )
        unit = UNITS.get(units[0].lower(), 1.0) if units else 1.0
        fps, count = (
            float(f"{reader.header.frame_rate or reader.point_rate:.7g}"),
            int(reader.frame_count),
        )
    kinect, reading = find_markers(labels, path)
    if not 0 < fps < math.inf:
        raise BonecastError(f"{path} has a frame rate of {fps:g}; export it again")

    def scenes() -> Iterator[Scene]:
        with path.open("rb") as file:
            with _parsing(path):
                frames = _Reader(file).read_frames()
            for index in range(count):
                with _parsing(path):
                    frame = next(frames, None)
                if frame is None:
                    raise BonecastError(
                        f"{path} ends after {index} of its {count} frames; export it again"
                    )
                points = frame[1].astype(float)
                points = np.where(points[:, 3:4] < 0, np.nan, points[:, :3] * unit)
                yield marker_scene(index, index / fps, reading, points)

    about = About(fps=fps).made_offline() if reader.get("BONECAST:OFFLINE") else About(fps=fps)
    return Contents(scenes=scenes, about=about, usual_space="world", kinect=kinect, has_times=False)


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    """The library warns of every absent optional group, and has no error class of its own."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        with path.open("rb") as file:
            fault = "is damaged or cut short" if file.read(2)[1:] == bytes([_KEY]) else "is not C3D"
        raise BonecastError(f"{path} {fault}; export it again") from error
