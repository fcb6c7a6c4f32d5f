"""The body: a skinned mesh with a learned shape, and what is known of how people hold it.

A body is a `heading`, the `(3, 3)` rotation of its pelvis, and a vector of `PARAMETERS`:

| Slice | Meaning |
|---|---|
| `PLACE` | Where the pelvis segment starts, in metres |
| `TURNS` | For each segment, a rotation vector from its usual pose. |
| `SHAPE` | Principal components of dressed bodies, in standard deviations |
| `HALO` | Centimetres by which the camera fattens outlines, which is no part of the mesh |
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bonecast.geometry import rotations as q
from bonecast.jit import inline, kernel
from bonecast.kinematics.armature import (
    JOINT_SEGMENTS,
    PARENTS,
    SEGMENTS,
    chain_shifts,
    skin,
    to_local,
)
from bonecast.scene.anatomy import ENDS, bone_lengths
from bonecast.scene.bone_rotations import orientations
from bonecast.scene.skeleton import (
    BONES,
    FORWARD,
    JOINT_COUNT,
    JOINTS,
    REST_DIRECTIONS,
    SIDES,
    bone_vectors,
    both,
)
from bonecast.system.files import read_versioned, write_arrays

SHIPPED = Path(__file__).parents[1] / "data" / "body.npz"

SEGMENT_COUNT, SHAPE_COUNT = len(SEGMENTS), 24
FIRST_SHAPE = 3 + 3 * SEGMENT_COUNT
HALO = FIRST_SHAPE + SHAPE_COUNT
PARAMETERS, HALO_UNIT = HALO + 1, 0.01
PLACE, TURNS, SHAPE = slice(0, 3), slice(3, FIRST_SHAPE), slice(FIRST_SHAPE, HALO)
LIMBS = slice(6, FIRST_SHAPE)  # the turns but the pelvis's
FIRST_HEAD, FIRST_VERTEX = JOINT_COUNT, JOINT_COUNT + SEGMENT_COUNT
"""Among a model's `points`: the joints, then where each segment starts, then the skin."""

UPPERS, LOWERS = both("elbow") + both("knee"), both("wrist") + both("ankle")
UPPER_SEGMENTS = JOINT_SEGMENTS[both("shoulder") + both("hip")]
"""Of both arms and then both legs: where their two long bones end, and the first one's segment."""

_BENDS_TOWARDS = np.array([FORWARD, FORWARD, -FORWARD, -FORWARD])
_BENT, _STRAIN = 0.7, 0.5  # the cosine of a bend that shows a limb's plane, and radians past limits
_KIND, _FORMAT = "body", 1
# For each segment, the row of `orientations` that turns most like it.
_LIKE = {"abdomen": "pelvis", "chest": "neck", "neck": "head", "collar": "neck"}
_LIKE |= {"upper_arm": "elbow", "forearm": "wrist", "hand": "wrist"}
_LIKE |= {"thigh": "knee", "shin": "ankle", "foot": "ankle"}


def _bone_like(segment: str) -> int:
    side = next((side for side in ("left_", "right_") if segment.startswith(side)), "")
    bone = _LIKE.get(segment.removeprefix(side), segment)
    return JOINTS.index(bone if bone in JOINTS else side + bone)


_BONES_LIKE = list(map(_bone_like, SEGMENTS))

# For each segment: the joint that holds it, and the two between which it lies.
_TRUNK_SPANS = {"pelvis": ("pelvis", "pelvis", "chest"), "abdomen": ("pelvis", "pelvis", "chest")}
_TRUNK_SPANS |= {"chest": ("chest", "chest", "neck"), "neck": ("neck", "neck", "head")}
_TRUNK_SPANS |= {"head": ("head", "neck", "head")}
_LIMB_SPANS = {"collar": ("neck", "shoulder"), "upper_arm": ("shoulder", "elbow")}
_LIMB_SPANS |= {"forearm": ("elbow", "wrist"), "hand": ("wrist", "hand")}
_LIMB_SPANS |= {"thigh": ("hip", "knee"), "shin": ("knee", "ankle"), "foot": ("ankle", "foot")}
_NAMED_SPANS = _TRUNK_SPANS | {
    f"{side}_{name}": tuple(j if j in JOINTS else f"{side}_{j}" for j in (start, start, end))
    for side in SIDES
    for name, (start, end) in _LIMB_SPANS.items()
}
_SPANS = np.array([[JOINTS.index(joint) for joint in _NAMED_SPANS[name]] for name in SEGMENTS])
_ACROSS = np.array([both("hip"), both("hip"), both("shoulder")])  # for the first three segments
_LONG_BONES = np.isin(ENDS, [1, 2, *both("elbow"), *both("knee"), *both("ankle")])  # and the spine
_STRETCHES = np.array([not name.endswith(("head", "hand", "foot")) for name in SEGMENTS])


class BodyModel(NamedTuple):
    """The arrays of `body.npz`. Points are in metres, in the rest pose."""

    points: np.ndarray  # (points, 3) of the mean body
    basis: np.ndarray  # (points, 3, shapes): how each component moves them
    weights: np.ndarray  # (vertices, segments)
    straighten: np.ndarray  # (segments, 3, 3): from the rest pose into the T
    faces: np.ndarray  # (faces, 3), anticlockwise from outside
    face_parts: np.ndarray  # (faces,) indices into `PARTS`
    samples: np.ndarray  # evenly spread faces, which stand for the surface in a fit
    usual: np.ndarray  # (segments, 3, 3): the mean rotations relative to parents
    precision: np.ndarray  # of `TURNS`, a square matrix
    limits: np.ndarray  # (2, turns): the least and the greatest of each

    def save(self, path: Path) -> None:
        arrays = self._asdict() | {"basis": self.basis.astype(np.float16)}
        write_arrays(path, {f"bonecast_{_KIND}": np.array(_FORMAT), **arrays}, compress=True)

    def at_rest(self, shape: np.ndarray) -> np.ndarray:
        """The `points` of one body."""
        moves = self.basis.reshape(-1, SHAPE_COUNT) @ shape.astype(np.float32)
        return self.points + moves.reshape(-1, 3)

    def posed(self, rest: np.ndarray, heading: np.ndarray, parameters: np.ndarray) -> "Posed":
        """The segments of a body whose points are `rest`."""
        return Posed(*pose_segments(self.usual, self.straighten, rest, heading, parameters))

    def skinned(self, rest: np.ndarray, posed: "Posed") -> np.ndarray:
        """Its `(vertices, 3)`."""
        return skin(rest[FIRST_VERTEX:], self.weights, posed.turns, posed.shifts)

    def points_of(self, heading: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """A body's `points`, in its pose."""
        posed = self.posed(rest := self.at_rest(parameters[SHAPE]), heading, parameters)
        return np.vstack([posed.joints, posed.pivots, self.skinned(rest, posed)])

    def carried(self, points: np.ndarray, positions: np.ndarray, size: float = 1.0) -> np.ndarray:
        """The vertices of a body's `points`, in any pose, taken along as its joints go elsewhere.

        Each segment turns as little as it can, and stretches with its bone.
        """
        moves = carry_segments(points[:JOINT_COUNT].astype(float), positions, size)
        return skin(points[FIRST_VERTEX:].astype(np.float32), self.weights, *moves)

    def around(self, positions: np.ndarray, shape: np.ndarray | None = None) -> np.ndarray:
        """The vertices of a body, the mean one unless given, on any `(20, 3)` joints, at no fit."""
        points = self.points if shape is None else self.at_rest(shape)
        ratios = bone_lengths(positions)[_LONG_BONES] / bone_lengths(points)[_LONG_BONES]
        known = ratios[ratios > 0]
        return self.carried(points, np.array(positions, float), known.mean() if len(known) else 1.0)

    def stretched(self, lengths: np.ndarray, hip_width: float) -> np.ndarray:
        """The mean body's joints and segments' starts, for a skeleton of any `(19,)` bones."""
        bones = bone_vectors(self.points[:JOINT_COUNT].astype(float))
        wanted, hips = bones.copy(), both("hip")
        wanted[ENDS] = lengths[:, None] * q.unit(bones[ENDS])
        if hip_width > 0:
            down = np.sqrt((q.dot(wanted[hips], wanted[hips]) - hip_width**2 / 4).clip(0))
            wanted[hips] = down * q.unit(bones[hips] * (0, 1, 1))
            wanted[hips, 0] = hip_width / 2, -hip_width / 2
        moves = wanted - bones
        for parent, child in BONES:
            moves[child] += moves[parent]
        return (self.points[:FIRST_VERTEX] + np.vstack([moves, moves[_SPANS[:, 0]]])).astype("f4")

    def roughly_like(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The heading and parameters of the mean body, turned as `(..., 20, 3)` joints are.

        A segment whose joints are missing has its usual pose.
        """
        faded, bones = orientations(positions), q.unit(bone_vectors(positions))
        both_ways = np.array([faded, twisted(faded, bones, bones[..., LOWERS, :])])
        worlds = q.to_matrix(both_ways)[..., _BONES_LIKE, :, :]
        ways = np.nan_to_num(rotation_vectors(self.usual.swapaxes(1, 2) @ to_local(worlds)))
        turns, planar = ways
        # A limb that is well bent is twisted into its plane, if it can be or if that strains less.
        # A thigh against the chest is past its limit either way, and has no other clue to a twist.
        beyond = np.abs(ways - ways.clip(*self.limits.reshape(2, -1, 3))).max(axis=-1)
        own, strain = np.maximum(beyond[..., UPPER_SEGMENTS], beyond[..., UPPER_SEGMENTS + 1])
        is_bent = np.vecdot(bones[..., UPPERS, :], bones[..., LOWERS, :]) < _BENT
        is_planar = (is_bent & (strain < np.maximum(own, _STRAIN)))[..., None]
        for part in (UPPER_SEGMENTS, UPPER_SEGMENTS + 1):
            turns[..., part, :] = np.where(is_planar, planar[..., part, :], turns[..., part, :])
        world = worlds[0]
        turns[..., 0, :] = 0
        parameters = np.zeros((*positions.shape[:-2], PARAMETERS))
        first = np.isfinite(positions).all(axis=-1).argmax(axis=-1)
        parameters[..., PLACE] = np.take_along_axis(positions, first[..., None, None], -2)[
            ..., 0, :
        ]
        parameters[..., TURNS] = turns.reshape(*first.shape, -1).clip(*self.limits)
        return np.where(np.isnan(world[..., 0, :, :]), np.eye(3), world[..., 0, :, :]), parameters


class Posed(NamedTuple):
    """A segment takes a point `p` at rest to `turns @ p + shifts`."""

    turns: np.ndarray  # (segments, 3, 3)
    shifts: np.ndarray  # (segments, 3)
    joints: np.ndarray  # (20, 3)
    pivots: np.ndarray  # (segments, 3): where each starts
    axes: np.ndarray  # (segments, 3, 3): as rows, what each of its parameters turns it about


def twisted(turns: np.ndarray, bones: np.ndarray, bends: np.ndarray) -> np.ndarray:
    """A copy of `(..., 20, 4)` orientations whose limbs bend towards `(..., 4, 3)` directions.

    Args:
        bones: `(..., 20, 3)`, their unit vectors.
    """

    def axes(along: np.ndarray, hinge: np.ndarray) -> np.ndarray:
        towards = q.unit(q.cross(hinge, along))
        return np.stack([along, towards, q.cross(along, towards)], axis=-1)

    turns, ends = turns.copy(), both("hand") + both("foot")
    hinges, at_rest = q.cross(bones[..., UPPERS, :], bends), REST_DIRECTIONS[UPPERS]
    back = axes(at_rest, q.cross(at_rest, _BENDS_TOWARDS)).mT
    for own in (UPPERS, LOWERS):
        turns[..., own, :] = q.from_matrix(axes(bones[..., own, :], hinges) @ back)
    lowers = turns[..., LOWERS, :]
    swings = q.between(q.rotate(lowers, REST_DIRECTIONS[ends]), bones[..., ends, :])
    turns[..., ends, :] = q.multiply(swings, lowers)
    return turns


def rotation_vectors(matrices: np.ndarray) -> np.ndarray:
    """The inverse of `matrix_from_vectors`, up to half a turn."""
    turns = q.from_matrix(matrices)
    turns *= np.copysign(1, turns[..., :1])
    return q.unit(turns[..., 1:]) * 2 * np.arccos(turns[..., :1].clip(max=1))


@cache
def load_body(path: Path = SHIPPED) -> BodyModel:
    fix = "install Bonecast again, or make one with 'bonecast train-body'"
    _, arrays = read_versioned(path, _KIND, range(_FORMAT, _FORMAT + 1), fix=fix)
    arrays["basis"] = arrays["basis"].astype(np.float32)
    return BodyModel(*(arrays[name].copy() for name in BodyModel._fields))


@kernel
def pose_segments(
    usual: np.ndarray,
    straighten: np.ndarray,
    rest: np.ndarray,
    heading: np.ndarray,
    parameters: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Forward kinematics: the fields of `Posed`, for a body whose points are `rest`."""
    world, turns = np.empty((SEGMENT_COUNT, 3, 3)), np.empty((SEGMENT_COUNT, 3, 3))
    axes, base = np.empty((SEGMENT_COUNT, 3, 3)), np.empty((3, 3))
    own, jacobian = np.empty((3, 3)), np.empty((3, 3))
    for segment in range(SEGMENT_COUNT):
        _multiply(world[PARENTS[segment]] if segment else heading, usual[segment], base)
        _exponential(parameters, 3 + 3 * segment, own, jacobian)
        _multiply(base, own, world[segment])
        _multiply(world[segment], straighten[segment], turns[segment])
        _multiply(base, jacobian, own)
        for row in range(3):
            for column in range(3):
                axes[segment, row, column] = own[column, row]
    shifts = chain_shifts(turns, rest[FIRST_HEAD:FIRST_VERTEX])
    for segment in range(SEGMENT_COUNT):
        for axis in range(3):
            shifts[segment, axis] += parameters[axis]
    moved = np.empty((FIRST_VERTEX, 3))
    for point in range(FIRST_VERTEX):
        segment = JOINT_SEGMENTS[point] if point < FIRST_HEAD else point - FIRST_HEAD
        for row in range(3):
            moved[point, row] = shifts[segment, row]
            for column in range(3):
                moved[point, row] += turns[segment, row, column] * rest[point, column]
    return turns, shifts, moved[:FIRST_HEAD], moved[FIRST_HEAD:], axes


@kernel
def carry_segments(old: np.ndarray, new: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """A matrix and a shift for each segment, which take `(20, 3)` joints from `old` to `new`.

    Across its bone, a segment grows by the factor `size`. One whose joints are missing is NaN.
    """
    turns, matrices = np.empty((SEGMENT_COUNT, 3, 3)), np.empty((SEGMENT_COUNT, 3, 3))
    shifts, before, after = np.empty((SEGMENT_COUNT, 3)), np.empty((3, 3)), np.empty((3, 3))
    for segment in range(SEGMENT_COUNT):
        held, start, end = _SPANS[segment, 0], _SPANS[segment, 1], _SPANS[segment, 2]
        stretch = _direction(new, start, end, after[0]) / _direction(old, start, end, before[0])
        if segment < len(_ACROSS):
            _direction(old, _ACROSS[segment, 0], _ACROSS[segment, 1], before[1])
            _direction(new, _ACROSS[segment, 0], _ACROSS[segment, 1], after[1])
        else:  # the second axis is the one about which the bone swings, from its parent's turn
            parent = turns[PARENTS[segment]]
            for i in range(3):
                before[2, i] = 1e-6 * (i + 1) ** 2  # in case that it does not swing at all
                for j in range(3):
                    before[2, i] += parent[j, i] * after[0, j]
            _unit_cross(before, 0, 2, 1)
            for i in range(3):
                after[1, i] = 0
                for j in range(3):
                    after[1, i] += parent[i, j] * before[1, j]
        for axes in (before, after):
            _unit_cross(axes, 0, 1, 2)
            _unit_cross(axes, 2, 0, 1)
        longer = stretch - size if _STRETCHES[segment] else 0.0
        for i in range(3):
            shifts[segment, i] = new[held, i]
            for j in range(3):
                along = after[0, i] * before[0, j]
                turn = along + after[1, i] * before[1, j] + after[2, i] * before[2, j]
                turns[segment, i, j], matrices[segment, i, j] = turn, size * turn + longer * along
                shifts[segment, i] -= matrices[segment, i, j] * old[held, j]
    return matrices, shifts


@kernel
def _direction(joints: np.ndarray, start: int, end: int, unit: np.ndarray) -> float:
    """Write the direction from one joint to another, and return their distance."""
    square = 1e-18
    for i in range(3):
        square += (joints[end, i] - joints[start, i]) ** 2
    for i in range(3):
        unit[i] = (joints[end, i] - joints[start, i]) / np.sqrt(square)
    return np.sqrt(square)


@kernel
def _unit_cross(axes: np.ndarray, first: int, second: int, third: int) -> None:
    """Make the `third` row the direction of the others' cross product."""
    square = 1e-30
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        axes[third, i] = axes[first, j] * axes[second, k] - axes[first, k] * axes[second, j]
        square += axes[third, i] ** 2
    for i in range(3):
        axes[third, i] /= np.sqrt(square)


@kernel
def _multiply(a: np.ndarray, b: np.ndarray, product: np.ndarray) -> None:
    for i in range(3):
        for j in range(3):
            product[i, j] = a[i, 0] * b[0, j] + a[i, 1] * b[1, j] + a[i, 2] * b[2, j]


@inline
def _exponential(
    values: np.ndarray, first: int, rotation: np.ndarray, jacobian: np.ndarray
) -> None:
    """Rodrigues' formula and its left Jacobian, for the rotation vector that starts at `first`."""
    square = values[first] ** 2 + values[first + 1] ** 2 + values[first + 2] ** 2 + 1e-12
    angle = np.sqrt(square)
    sine, versine = np.sin(angle) / angle, 2 * np.sin(angle / 2) ** 2 / square
    for i in range(3):
        for j in range(3):
            twice = values[first + i] * values[first + j] - square * (i == j)
            once = 0.0 if i == j else values[first + 3 - i - j] * (1 if (i - j) % 3 == 1 else -1)
            rotation[i, j] = (i == j) + sine * once + versine * twice
            jacobian[i, j] = (i == j) + versine * once + (1 - sine) / square * twice
