"""BVH, the skeleton animation that Blender and most other 3D programs import."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bonecast.export.animation import Animation, end_turns, positions_and_turns
from bonecast.export.formats.axes import is_leg_length
from bonecast.export.formats.contents import Contents, Hints, scene_of
from bonecast.export.per_person import Encoder
from bonecast.export.writer import WriteOptions
from bonecast.geometry.rotations import IDENTITY, euler_angles
from bonecast.geometry.rotations import matrix_about as about
from bonecast.scene.anatomy import leg_length, sample_of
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
    ["HIERARCHY", *_hierarchy(), "MOTION", "Frames: {:<9d}", "Frame Time: {:.8f}", ""]
)
_NODE_JOINTS = [node.joint for node in NODES]
_HAS_OFFSET = np.array(
    [node.parent >= 0 and NODES[node.parent].joint == PARENTS[node.joint] for node in NODES]
)
_REST_LENGTHS = np.linalg.norm(bone_vectors(REST_POSE), axis=1)


class BvhEncoder(Encoder):
    """Rotations of bones whose lengths are the medians over the whole file, in centimetres.

    Poses are an `Animation`'s. BVH cannot mark a gap, so whatever is missing stays as it last was.
    """

    def __init__(self, options: WriteOptions) -> None:
        super().__init__(options)
        self._animation = Animation()
        self._tally = np.zeros((JOINT_COUNT, _STEPS), dtype=np.int32)
        self._root = REST_POSE[0]
        self._turns = np.tile(IDENTITY, (len(NODES), 1))
        self._angles = np.zeros((len(NODES), 3))

    def pose(self, body: Body, time: float) -> np.ndarray:
        return self._animation.update(body, time)

    def row(self, number: int, time: float, pose: np.ndarray) -> bytes:
        positions, turns = positions_and_turns(pose)
        steps = np.rint(np.linalg.norm(bone_vectors(positions), axis=1) / _STEP)
        measured = np.flatnonzero(steps < _STEPS)
        self._tally[measured, steps[measured].astype(int)] += 1
        if np.isfinite(positions[0]).all():
            self._root = positions[0]
        turns = relative_to(turns[_NODE_BONES], _NODE_PARENTS)
        turns[_END_NODES] = end_turns(pose)
        self._turns = np.where(np.isnan(turns), self._turns, turns)
        self._angles = nearest_angles(euler_angles(self._turns, _ORDER), self._angles)
        values = [*(self._root * _CENTIMETRES).tolist(), *self._angles.ravel().tolist()]
        return " ".join(f"{value:z.3f}" for value in values).encode() + b"\n"

    def head(self, count: int) -> bytes:
        totals = self._tally.cumsum(axis=1)
        medians = (2 * totals >= totals[:, -1:]).argmax(axis=1) * _STEP
        lengths = np.where(totals[:, -1] > 0, medians, _REST_LENGTHS) * _CENTIMETRES
        offsets = (REST_DIRECTIONS * lengths[:, None])[_NODE_JOINTS] * _HAS_OFFSET[:, None]
        return _HEAD.format(*offsets.ravel().tolist(), count, 1 / self.fps).encode()


def nearest_angles(angles: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Of all Euler angles for the same rotations, those nearest to the earlier frame's."""
    twins = np.stack([angles, angles * (1, -1, 1) + 180])
    twins -= 360 * np.rint((twins - earlier) / 360)
    distances = np.abs(twins - earlier).sum(axis=2, keepdims=True)
    return np.where(distances[0] <= distances[1], *twins)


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
    """Holds the whole file. BVH has y up, but Bonecast can also write it in the camera's axes."""
    bvh = read_bvh(path)
    poses = _skeletons(bvh, path) * hints.bvh_unit
    if not is_leg_length(leg := leg_length(sample_of(poses))):
        raise BonecastError(
            f"{path}: a leg would be {leg:.3g} m long; "
            "give `bvh_unit`, the metres in the file's unit"
        )

    def scenes() -> Iterator[Scene]:
        for index, pose in enumerate(poses):
            yield scene_of(index, index * bvh.frame_time, {0: pose}, "world")

    return Contents(
        scenes=scenes,
        about=About(fps=float(f"{1 / bvh.frame_time:.5g}")),
        usual_space="world" if hints.layout or _is_ours(bvh) else None,
        sample=sample_of(poses),
        has_times=False,
    )


def _is_ours(bvh: Bvh) -> bool:
    return [name for name in bvh.names if name != "Site"] == [node.name for node in NODES]


def _skeletons(bvh: Bvh, path: Path) -> np.ndarray:
    """`JOINTS` in the file's axes and unit. A BVH's joint sits at the start of its bone."""
    points = _joint_positions(bvh)
    if _is_ours(bvh):
        names = {node.joint: node.name for node in NODES}
        return points[:, [bvh.names.index(names[joint]) for joint in range(JOINT_COUNT)]]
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
