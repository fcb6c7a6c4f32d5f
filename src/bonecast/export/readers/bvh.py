"""Read Biovision Hierarchy motion capture."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bonecast.geometry.rotations import matrix_about as about
from bonecast.system.errors import BonecastError

MAX_CHARACTERS = 128_000_000
_MAX_ROTATIONS = 10_000_000  # frames times joints, at 72 bytes each
_CHANNELS = {axis + kind for axis in "xyz" for kind in ("position", "rotation")}


@dataclass(frozen=True)
class Bvh:
    """Joints in the file's order, parents first, in the file's units."""

    names: list[str]
    parents: list[int]
    offsets: np.ndarray  # (joints, 3)
    channels: list[tuple[int, str]]  # the joint and lower-case name of each column of `values`
    values: np.ndarray  # (frames, channels)
    frame_time: float

    def rest_positions(self) -> np.ndarray:
        positions = self.offsets.copy()
        for joint, parent in enumerate(self.parents[1:], start=1):
            positions[joint] += positions[parent]
        return positions

    def global_rotations(self) -> np.ndarray:
        """`(frames, joints, 3, 3)`."""
        rotations = np.tile(np.eye(3), (len(self.values), len(self.names), 1, 1))
        for column, (joint, name) in enumerate(self.channels):
            if name.endswith("rotation"):
                rotations[:, joint] @= about("xyz".index(name[0]), self.values[:, column])
        for joint, parent in enumerate(self.parents[1:], start=1):
            rotations[:, joint] = rotations[:, parent] @ rotations[:, joint]
        return rotations


def read_bvh(path: Path) -> Bvh:
    """Read a `.bvh` or `.bvh.gz` file."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise BonecastError(f"it is larger than {MAX_CHARACTERS // 10**6} MB")
        return parse_bvh(text)
    except (BonecastError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BonecastError(f"{path}: {error}; export it again or remove it") from None


def parse_bvh(text: str) -> Bvh:
    words = (word for line in text.splitlines() for word in line.split())
    try:
        _expect(words, "hierarchy")
        names, parents, offsets, channels = _parse_hierarchy(words)
        _expect(words, "frames:")
        frames = int(next(words))
        _expect(words, "frame")
        _expect(words, "time:")
        frame_time = float(next(words))
        values = np.fromiter(map(float, words), dtype=float)
    except StopIteration:
        raise BonecastError("the BVH ends before its motion starts") from None
    except ValueError as error:
        raise BonecastError(f"not valid BVH ({error})") from None
    if frames < 1 or not channels or len(values) != frames * len(channels):
        raise BonecastError(
            f"the BVH promises {frames} frames of {len(channels)} channels "
            f"but holds {len(values)} numbers"
        )
    if frames * len(names) > _MAX_ROTATIONS:
        raise BonecastError(
            f"the BVH has {frames} frames of {len(names)} joints, "
            f"above the limit of {_MAX_ROTATIONS:,} in all"
        )
    if not (np.isfinite(values).all() and np.isfinite(offsets).all() and 0 < frame_time < np.inf):
        raise BonecastError("the BVH holds a number that is not finite, or a frame time of 0")
    return Bvh(names, parents, offsets, channels, values.reshape(frames, -1), frame_time)


def _parse_hierarchy(
    words: Iterator[str],
) -> tuple[list[str], list[int], np.ndarray, list[tuple[int, str]]]:
    names: list[str] = []
    parents: list[int] = []
    offsets: list[list[float]] = []
    channels: list[tuple[int, str]] = []
    open_joints: list[int] = []
    while (word := next(words).lower()) != "motion":
        if word in ("joint", "end") if open_joints else word == "root" and not names:
            name = []
            while (piece := next(words)) != "{":
                name.append(piece)
            _expect(words, "offset")
            offsets.append([float(next(words)) for _ in range(3)])
            parents.append(open_joints[-1] if open_joints else -1)
            open_joints.append(len(names))
            names.append(" ".join(name))
        elif word == "channels" and open_joints:
            for _ in range(int(next(words))):
                if (channel := next(words).lower()) not in _CHANNELS:
                    raise ValueError(f"unknown channel {channel[:40]!r}")
                channels.append((open_joints[-1], channel))
        elif word == "}" and open_joints:
            open_joints.pop()
        else:
            raise ValueError(f"unexpected {word[:40]!r}")
    if open_joints:
        raise ValueError("a joint is never closed")
    return names, parents, np.array(offsets), channels


def _expect(words: Iterator[str], wanted: str) -> None:
    if (word := next(words)).lower() != wanted:
        raise ValueError(f"expected {wanted!r}, found {word[:40]!r}")
