"""The rigid segments that motion capture moves and that bodies are skinned to."""

import numpy as np

from bonecast.geometry.rotations import matrix_between as between
from bonecast.jit import kernel
from bonecast.scene.skeleton import JOINTS, SIDES, mirror_order

_TRUNK = ("pelvis", "abdomen", "chest", "neck", "head")
_ARM = ("collar", "upper_arm", "forearm", "hand")
_LEG = ("thigh", "shin", "foot")

SEGMENTS = (*_TRUNK, *(f"{side}_{name}" for side in SIDES for name in _ARM + _LEG))
INDEX = {name: index for index, name in enumerate(SEGMENTS)}
MIRROR = mirror_order(SEGMENTS)
SPINE = [INDEX["abdomen"], INDEX["chest"]]
ARMS = [[INDEX[f"{side}_{name}"] for name in _ARM] for side in SIDES]
LEGS = [[INDEX[f"{side}_{name}"] for name in _LEG] for side in SIDES]

# Every segment follows its parent in SEGMENTS, except where a limb starts.
PARENTS = np.arange(len(SEGMENTS)) - 1
PARENTS[[arm[0] for arm in ARMS]] = INDEX["chest"]
PARENTS[[leg[0] for leg in LEGS]] = INDEX["pelvis"]

_LIMB_JOINT_SEGMENTS = {
    **{"shoulder": "upper_arm", "elbow": "forearm", "wrist": "hand", "hand": "hand"},
    **{"hip": "thigh", "knee": "shin", "ankle": "foot", "foot": "foot"},
}
JOINT_SEGMENTS = np.array(
    [
        INDEX[f"{side}_{_LIMB_JOINT_SEGMENTS[name]}" if side else name]
        for side, _, name in (joint.rpartition("_") for joint in JOINTS)
    ]
)
"""The segment that carries each joint."""


def straighten(heads: np.ndarray) -> np.ndarray:
    """The rotation of each segment that takes a rest pose with joints at `heads` into the T."""
    turns = np.tile(np.eye(3), (len(SEGMENTS), 1, 1))
    limbs = [(ARMS[0][1:], (1, 0, 0)), (ARMS[1][1:], (-1, 0, 0))]
    for (upper, lower, end), direction in limbs + [(leg, (0, -1, 0)) for leg in LEGS]:
        wanted = np.array(direction, dtype=float)
        turns[upper] = between(heads[lower] - heads[upper], wanted)
        turns[lower] = between(turns[upper] @ (heads[end] - heads[lower]), wanted) @ turns[upper]
    for _, _, forearm, hand in ARMS:  # hands follow the forearm, but feet stay flat
        turns[hand] = turns[forearm]
    return turns


def to_global(local: np.ndarray) -> np.ndarray:
    """Rotations `(..., segments, 3, 3)` relative to the world, from those relative to parents."""
    world = local.copy()
    for segment in range(1, len(SEGMENTS)):
        world[..., segment, :, :] = world[..., PARENTS[segment], :, :] @ local[..., segment, :, :]
    return world


def to_local(world: np.ndarray) -> np.ndarray:
    local = np.swapaxes(world[..., PARENTS, :, :], -1, -2) @ world
    local[..., 0, :, :] = world[..., 0, :, :]
    return local


@kernel
def skin(
    vertices: np.ndarray, weights: np.ndarray, turns: np.ndarray, shifts: np.ndarray
) -> np.ndarray:
    """Linear blend skinning: each vertex is the weighted mean of where the segments take it."""
    posed = np.zeros((len(vertices), 3))
    for vertex in range(len(vertices)):
        for segment in range(len(turns)):
            weight = weights[vertex, segment]
            if weight > 0:
                for row in range(3):
                    moved = shifts[segment, row]
                    for column in range(3):
                        moved += turns[segment, row, column] * vertices[vertex, column]
                    posed[vertex, row] += weight * moved
    return posed


@kernel
def chain_shifts(turns: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """The shift after each segment's turn that keeps its head attached to its parent."""
    shifts = np.zeros((len(turns), 3))
    for segment in range(1, len(turns)):
        parent = PARENTS[segment]
        for row in range(3):
            shifts[segment, row] = shifts[parent, row]
            for column in range(3):
                swing = turns[parent, row, column] - turns[segment, row, column]
                shifts[segment, row] += swing * heads[segment, column]
    return shifts
