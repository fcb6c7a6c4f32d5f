"""The rigid segments that motion capture moves and that bodies are skinned to."""

import numpy as np

from bonecast.geometry.rotations import matrix_between as between
from bonecast.scene.skeleton import SIDES, mirror_order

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
