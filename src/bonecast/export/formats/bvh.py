"""BVH, the skeleton animation that Blender and most other 3D programs import.

The format cannot say that anything is missing. So our files mark a joint that is held or guessed by
one more 0 after each of its angles, and smoothing offline by one after the frame time. Other
programs read the same numbers with or without.
"""

import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bonecast.export.animation import POSE_SHAPE, Animation, end_turns, positions_and_turns
from bonecast.export.formats.axes import find_bvh_axes, find_bvh_unit
from bonecast.export.formats.contents import Contents, Hints, scene_of
from bonecast.export.per_person import Encoder, text_rows
from bonecast.export.writer import WriteOptions, measured_positions
from bonecast.geometry.rotations import euler_angles
from bonecast.geometry.rotations import matrix_about as about
from bonecast.scene.anatomy import sample_of
from bonecast.scene.body import Body
from bonecast.scene.bone_rotations import relative_to
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import (
    JOINT_COUNT,
    JOINTS,
    PARENTS,
    REST_DIRECTIONS,
    REST_POSE,
    SIDES,
    bone_vectors,
)
from bonecast.scene.track import About
from bonecast.system.errors import BonecastError

_CENTIMETRES = 100
_ORDER = "ZXY"
_STEP, _STEPS = 0.002, 400  # bone lengths are tallied in steps of so many metres
_END = 6.0  # centimetres from the head, hands and toes to their tips


class Node(NamedTuple):
    """A BVH joint. It lies at one of our joints, and turns with one of our bones."""

    name: str
    parent: int
    joint: int
    bone: int


def _nodes() -> list[Node]:
    """In the file's order, with the usual names. Bones that share a start have a node each."""
    nodes = [Node("Hips", -1, 0, 0)]

    def chain(parent: str, names: list[str], joints: list[str]) -> None:
        path = [JOINTS.index(joint) for joint in joints]
        above = [node.name for node in nodes].index(parent)
        for name, joint, bone in zip(names, path, [*path[1:], path[-1]], strict=True):
            nodes.append(Node(name, above, joint, bone))
            above = len(nodes) - 1

    for side, title in zip(SIDES, ("Left", "Right"), strict=True):
        names = [title + name for name in ("UpLeg", "Leg", "Foot", "ToeBase")]
        joints = [f"{side}_{name}" for name in ("hip", "knee", "ankle", "foot")]
        chain("Hips", [f"{title[0]}HipJoint", *names], ["pelvis", *joints])
    chain("Hips", ["LowerBack", "Spine", "Spine1"], ["pelvis", "chest", "neck"])
    chain("Spine1", ["Neck", "Head"], ["neck", "head"])
    for side, title in zip(SIDES, ("Left", "Right"), strict=True):
        names = [title + name for name in ("Shoulder", "Arm", "ForeArm", "Hand", "FingerBase")]
        joints = [f"{side}_{name}" for name in ("shoulder", "elbow", "wrist", "hand")]
        chain("Spine1", names, ["neck", *joints])
    return nodes


NODES = _nodes()
_NODE_PARENTS = np.array([node.parent for node in NODES])
_NODE_BONES = [node.bone for node in NODES]
_END_NODES = [
    [node.name for node in NODES].index(name)
    for name in ("Head", "LeftFingerBase", "RightFingerBase")
]


def _hierarchy(index: int = 0, indent: str = "") -> Iterator[str]:
    """Lines with a placeholder of fixed width for each offset."""
    offset = "OFFSET" + " {:z8.3f}" * 3
    channels = ["Xposition", "Yposition", "Zposition"] * (index == 0)
    channels += [f"{axis}rotation" for axis in _ORDER]
    yield f"{indent}{'JOINT' if index else 'ROOT'} {NODES[index].name}"
    yield indent + "{{"
    yield f"{indent}\t{offset}"
    yield f"{indent}\tCHANNELS {len(channels)} {' '.join(channels)}"
    children = np.flatnonzero(index == _NODE_PARENTS)
    for child in children:
        yield from _hierarchy(int(child), indent + "\t")
    if not len(children):
        tip = offset.format(*REST_DIRECTIONS[NODES[index].joint] * _END)
        yield from (f"{indent}\t{line}" for line in ("End Site", "{{", f"\t{tip}", "}}"))
    yield indent + "}}"


_HEAD = "\n".join(
    ["HIERARCHY", *_hierarchy(), "MOTION", "Frames: {:<9d}", "Frame Time: {:.8f}{}", ""]
)
_NODE_JOINTS = [node.joint for node in NODES]
_HAS_OFFSET = np.array(
    [node.parent >= 0 and NODES[node.parent].joint == PARENTS[node.joint] for node in NODES]
)
_REST_LENGTHS = np.linalg.norm(bone_vectors(REST_POSE), axis=1)


class BvhEncoder(Encoder):
    """Rotations of bones whose lengths are the medians over the whole file, in centimetres.

    Poses are an `Animation`'s, with an eighth column that is NaN for joints that are not measured.
    Whatever is missing stays as it last was.
    """

    def __init__(self, options: WriteOptions) -> None:
        super().__init__(options)
        self._animation = Animation()
        self._tally = np.zeros((JOINT_COUNT, _STEPS), dtype=np.int32)
        self._root = REST_POSE[0]
        self._angles = np.zeros((len(NODES), 3))

    def pose(self, body: Body, time: float) -> np.ndarray:
        marks = np.zeros(POSE_SHAPE[0])
        marks[:JOINT_COUNT] = measured_positions(body)[:, 0]
        return np.column_stack([self._animation.update(body, time), marks])

    def rows(self, number: int, times: np.ndarray, poses: np.ndarray) -> list[bytes]:
        positions, turns = positions_and_turns(poses[..., :-1])
        steps = np.rint(np.linalg.norm(bone_vectors(positions), axis=2) / _STEP)
        is_measured = steps < _STEPS
        np.add.at(self._tally, (np.nonzero(is_measured)[1], steps[is_measured].astype(int)), 1)
        turns = relative_to(turns[:, _NODE_BONES], _NODE_PARENTS)
        turns[:, _END_NODES] = end_turns(poses[..., :-1])
        roots = held(positions[:, 0], self._root)
        angles = continuous_angles(held(euler_angles(turns, _ORDER), self._angles), self._angles)
        self._root, self._angles = roots[-1], angles[-1]
        table = np.c_[roots * _CENTIMETRES, angles.reshape(len(poses), -1)]
        marks = np.isnan(poses[:, _NODE_JOINTS, -1])
        starts = [0, *np.flatnonzero((marks[1:] != marks[:-1]).any(axis=1)) + 1, len(poses)]
        rows = []
        for start, end in pairwise(starts):
            fields = (" %.3f0" * 3 if mark else " %.3f" * 3 for mark in marks[start])
            rows += text_rows("%.3f %.3f %.3f" + "".join(fields) + "\n", table[start:end], 3)
        return rows

    def head(self, count: int) -> bytes:
        totals = self._tally.cumsum(axis=1)
        medians = (2 * totals >= totals[:, -1:]).argmax(axis=1) * _STEP
        lengths = np.where(totals[:, -1] > 0, medians, _REST_LENGTHS) * _CENTIMETRES
        offsets = (REST_DIRECTIONS * lengths[:, None])[_NODE_JOINTS] * _HAS_OFFSET[:, None]
        mark = "0" * self.about.is_offline
        return _HEAD.format(*offsets.ravel().tolist(), count, 1 / self.fps, mark).encode()


def held(values: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """`(n, ...)` values with each NaN replaced by the last number above it, or else `earlier`'s."""
    values = np.concatenate([earlier[None], values])
    rows = np.where(np.isnan(values), 0, np.indices(values.shape)[0])
    return np.take_along_axis(values, np.maximum.accumulate(rows), axis=0)[1:]


def continuous_angles(angles: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Of all `(n, ..., 3)` Euler angles for the same rotations, each row's nearest to the last."""
    chain = np.concatenate([earlier[None], angles])
    twins = angles * (1, -1, 1) + 180
    same, other = (np.abs((one - chain[:-1] + 180) % 360 - 180).sum(-1) for one in (angles, twins))
    chain[1:] = np.where(np.cumsum(other < same, axis=0)[..., None] % 2, twins, angles)
    return np.unwrap(chain, period=360, axis=0)[1:]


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
    marked: np.ndarray  # (frames, channels), or with no frames if it is not our file
    is_offline: bool = False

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
    words: Iterator[str] = (word for line in text.splitlines() for word in line.split())
    try:
        _expect(words, "hierarchy")
        names, parents, offsets, channels = _parse_hierarchy(words)
        _expect(words, "frames:")
        frames = int(next(words))
        _expect(words, "frame")
        _expect(words, "time:")
        frame_time = float(time_text := next(words))
        marks = bytearray()
        if is_ours := [name for name in names if name != "Site"] == [node.name for node in NODES]:
            words = _noting_marks(words, marks)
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
    marked = np.frombuffer(marks, bool).reshape(-1, len(channels))
    is_offline = is_ours and re.fullmatch(r"\d+\.\d{8}0", time_text) is not None
    return Bvh(
        names,
        parents,
        offsets,
        channels,
        values.reshape(frames, -1),
        frame_time,
        marked,
        is_offline,
    )


def _noting_marks(words: Iterator[str], marks: bytearray) -> Iterator[str]:
    for word in words:
        marks.append(word[-5:-4] == "." and word[-1] == "0")
        yield word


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


# Joint names in the Daz, MotionBuilder (and Mixamo) and Biovision conventions, likeliest first.
_TRUNK_NAMES = {
    "pelvis": ("hip", "hips", "pelvis"),
    "abdomen": ("abdomen", "spine", "lowerback", "chest"),
    "chest": ("spine2", "spine1", "chest2", "chest", "spine"),
    "neck": ("neck",),
    "head": ("head",),
}
_LIMB_NAMES = {
    "collar": ("{s}collar", "{side}collar", "{side}shoulder"),
    "upper_arm": ("{s}shldr", "{side}arm", "{side}uparm", "{side}shoulder"),
    "forearm": ("{s}forearm", "{side}forearm", "{side}lowarm", "{side}elbow"),
    "hand": ("{s}hand", "{side}hand", "{side}wrist"),
    "thigh": ("{s}thigh", "{side}upleg", "{side}hip"),
    "shin": ("{s}shin", "{side}leg", "{side}lowleg", "{side}knee"),
    "foot": ("{s}foot", "{side}foot", "{side}ankle"),
}
_NAMES = _TRUNK_NAMES | {
    f"{side}_{segment}": tuple(name.format(s=side[0], side=side) for name in names)
    for side in SIDES
    for segment, names in _LIMB_NAMES.items()
}


def match_joints(bvh: Bvh, path: Path) -> dict[str, int]:
    """For each segment, such as `left_forearm`, its joint's index in `bvh.names`."""
    plain = [name.rpartition(":")[2].lower().replace("_", "") for name in bvh.names]
    joints = {}
    for segment, names in _NAMES.items():
        found = [plain.index(name) for name in names if name in plain]
        if not found:
            raise BonecastError(
                f"{path}: no joint for the {segment.replace('_', ' ')}; "
                f"name it one of {', '.join(names)}"
            )
        joints[segment] = found[0]
    return joints


def open_bvh(path: Path, hints: Hints) -> Contents:
    """Holds the whole file. Our own may be in the camera's axes."""
    bvh = read_bvh(path)
    is_ours = bool(len(bvh.marked))
    points = _joint_positions(bvh)
    poses = points[:, _our_nodes(bvh)] if is_ours else _skeletons(bvh, points, path)
    poses *= find_bvh_unit(sample_of(poses), path, hints.bvh_unit or (0.01 if is_ours else None))
    if not (hints.layout or is_ours):
        rest = _skeletons(bvh, bvh.rest_positions()[None], path)
        poses = poses @ find_bvh_axes(sample_of(poses), rest, path).T
    sample = sample_of(poses).copy()
    if is_ours:
        poses[_unmeasured(bvh)] = np.nan

    def scenes() -> Iterator[Scene]:
        for index, pose in enumerate(poses):
            people = {} if np.isnan(pose).all() else {0: pose}
            yield scene_of(index, index * bvh.frame_time, people, "world")

    about = About(fps=float(f"{1 / bvh.frame_time:.5g}"))
    return Contents(
        scenes=scenes,
        about=about.made_offline() if bvh.is_offline else about,
        usual_space="world" if hints.layout or is_ours else None,
        sample=sample,
        has_times=False,
    )


def _our_nodes(bvh: Bvh) -> list[int]:
    """For each of `JOINTS`, its index in the names of a file of ours."""
    names = {node.joint: node.name for node in NODES}
    return [bvh.names.index(names[joint]) for joint in range(JOINT_COUNT)]


def _unmeasured(bvh: Bvh) -> np.ndarray:
    """`(frames, 20)`: the joints that a file of ours marks, and those of the poses that it holds.

    An older file has no marks, but no tracked person stops dead in every channel.
    """
    last_columns = {joint: column for column, (joint, _) in enumerate(bvh.channels)}
    marked = bvh.marked[:, [last_columns.get(node, 0) for node in _our_nodes(bvh)]]
    if bvh.marked[:, 0].any():  # another program has written it again, with four decimals
        marked[:] = False
    moves = np.diff(bvh.values, axis=0).any(axis=1)
    marked[1:][~moves & np.maximum.accumulate(moves)] = True
    return marked


def _skeletons(bvh: Bvh, points: np.ndarray, path: Path) -> np.ndarray:
    """`JOINTS` from the places of the file's joints, each of which is at the start of its bone."""
    joints = match_joints(bvh, path)
    if bvh.parents[joints["neck"]] == joints["chest"] and not bvh.offsets[joints["neck"]].any():
        joints["chest"] = bvh.parents[joints["chest"]]  # some rigs end the spine at the neck

    def along(segment: str, share: float = 0.0) -> np.ndarray:
        joint = joints[segment]
        end = bvh.parents.index(joint) if joint in bvh.parents else joint
        return points[:, joint] + share * (points[:, end] - points[:, joint])

    skeleton = [along("pelvis"), along("chest"), along("neck"), along("head", 0.5)]
    for side in SIDES:
        skeleton += [along(f"{side}_{name}") for name in ("upper_arm", "forearm", "hand")]
        skeleton += [along(f"{side}_hand", 0.5)]
        skeleton += [along(f"{side}_{name}") for name in ("thigh", "shin", "foot")]
        skeleton += [along(f"{side}_foot", 1.0)]
    return np.stack(skeleton, axis=1)


def _joint_positions(bvh: Bvh) -> np.ndarray:
    points = np.tile(bvh.offsets, (len(bvh.values), 1, 1))
    for column, (joint, name) in enumerate(bvh.channels):
        if name.endswith("position"):
            points[:, joint, "xyz".index(name[0])] = bvh.values[:, column]
    turns = bvh.global_rotations()
    for joint, parent in enumerate(bvh.parents[1:], start=1):
        points[:, joint] = points[:, parent] + np.einsum(
            "fij,fj->fi", turns[:, parent], points[:, joint]
        )
    return points
