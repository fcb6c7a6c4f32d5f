"""The humanoid rig with four fingers on each hand, all of whose joints bend alike."""

import numpy as np

from bonecast.export import humanoid
from bonecast.geometry import rotations as q
from bonecast.scene.skeleton import SIDES

FINGERS, PHALANGES = ("Index", "Middle", "Ring", "Little"), ("Proximal", "Intermediate", "Distal")
HANDS = [humanoid.NAMES.index(f"{side.title()}Hand") for side in SIDES]
FIRST = len(humanoid.NAMES)  # the fingers' bones follow the humanoid's

SIDE, _FINGER, _PHALANX = np.indices((len(SIDES), len(FINGERS), len(PHALANGES))).reshape(3, -1)
NAMES = humanoid.NAMES + tuple(
    side.title() + finger + phalanx for side in SIDES for finger in FINGERS for phalanx in PHALANGES
)
_OWN_HANDS = np.take(HANDS, SIDE)
PARENTS = np.append(
    humanoid.PARENTS, np.where(_PHALANX, np.arange(FIRST, len(NAMES)) - 1, _OWN_HANDS)
)
# From an adult's wrist, in metres.
_OUTWARDS = np.take((0.09, 0.128, 0.151), _PHALANX) * (1 - 2 * SIDE)
_OFFSETS = np.column_stack([_OUTWARDS, 0 * SIDE, 0.03 - 0.02 * _FINGER])


def places(rig: humanoid.Humanoid) -> np.ndarray:
    """`(46, 3)`: where each bone begins in a T-pose."""
    return np.vstack([rig.places, rig.places[_OWN_HANDS] + rig.size * _OFFSETS])


def with_ends(turns: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """`(..., 46, 4)` from `Humanoid.pose`'s `(..., 22, 4)`, with the head turned and fingers bent.

    `ends` are `(..., 3, 4)`, from `animation.end_turns`.
    """
    turns, head = turns.copy(), humanoid.NAMES.index("Head")
    turns[..., head, :] = q.multiply(turns[..., head, :], ends[..., 0, :])
    chain = [turns[..., HANDS, :]]
    for _ in PHALANGES:
        chain.append(q.multiply(chain[-1], ends[..., 1:, :]))
    fingers = np.stack(chain[1:], axis=-2)[..., SIDE, _PHALANX, :]
    return np.concatenate([turns, fingers], axis=-2)
