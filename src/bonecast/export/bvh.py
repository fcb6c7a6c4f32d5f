"""BVH, the skeleton animation that Blender and most other 3D programs import."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bonecast.export.animation import end_turns, positions_and_turns
from bonecast.export.per_person import Encoder
from bonecast.geometry.rotations import IDENTITY, euler_angles
from bonecast.scene.bone_rotations import relative_to
from bonecast.scene.skeleton import (
    JOINT_COUNT,
    JOINTS,
    PARENTS,
    REST_DIRECTIONS,
    REST_POSE,
    SIDES,
    bone_vectors,
)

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

    def __init__(self, name: str, fps: float) -> None:
        super().__init__(name, fps)
        self._tally = np.zeros((JOINT_COUNT, _STEPS), dtype=np.int32)
        self._root = REST_POSE[0]
        self._turns = np.tile(IDENTITY, (len(NODES), 1))
        self._angles = np.zeros((len(NODES), 3))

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
