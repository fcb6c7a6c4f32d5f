"""The predicted poses that the follower is trained to start from.

Examples are stills, so time is simulated. An example starts from the follower's own last answer to
it, off by as much as a prediction of motion is. So the follower meets its own drift. Now and then
it starts afresh instead: from what a search made of it, or from the truth with limbs put astray.
"""

import numpy as np
from numpy.random import Generator

from bonecast.core.skeleton import BONES, CHEST, JOINT_COUNT, JOINTS, MIRROR

_PARENTS, _CHILDREN = np.array(BONES).T
_CHAIN = np.zeros((JOINT_COUNT, len(BONES)), np.float32)  # times bones, gives joints less pelvis
for _bone, (_parent, _child) in enumerate(BONES):
    _CHAIN[_child] = _CHAIN[_parent]
    _CHAIN[_child, _bone] = 1
_LIMBS = np.array(
    [
        [name in (f"{side}_{joint}" for joint in limb) for name in JOINTS]
        for side in ("left", "right")
        for limb in (("elbow", "wrist", "hand"), ("knee", "ankle", "foot"))
    ]
)
_SIDED = [n for n, name in enumerate(JOINTS) if name.endswith(("shoulder", "hip"))]

_RESTART_CHANCE, _NOBODY_RESTART_CHANCE = 0.36, 0.6
_SEARCH_CHANCE = 0.72  # that a fresh start is a search's own, where it has one
_LOST = 0.45  # metres by which a chest may drift before its example starts afresh
_TYPICAL_SWING, _MAX_SWING = 0.06, 0.6  # radians by which a prediction misses a limb's direction


def draw_starts(
    rng: Generator, truth: np.ndarray, scores: np.ndarray, last: np.ndarray, detected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Positions `(n, 20, 3)` in the axes of the `truth`, and confidences `(n, 20)`.

    `last` `(n, 20, 4)` holds the last answer's errors and confidences, or NaN if there is none.
    `detected` holds a search's likewise.
    """
    chances = np.where(scores > 0, _RESTART_CHANCE, _NOBODY_RESTART_CHANCE)
    restarts = ~_is_held(last) | (rng.random(len(truth)) < chances)
    searched = restarts & _is_held(detected) & (rng.random(len(truth)) < _SEARCH_CHANCE)
    last, spoilt = np.where(searched[:, None, None], detected, last), restarts & ~searched
    positions, confidence = truth + last[..., :3], last[..., 3].astype(np.float32)
    positions[spoilt], confidence[spoilt] = _spoilt(rng, truth[spoilt])
    swings = np.minimum(_TYPICAL_SWING * rng.lognormal(0, 1, len(truth)), _MAX_SWING)
    return _swung(rng, positions, swings * ~searched).astype(np.float32), confidence


def _is_held(answers: np.ndarray) -> np.ndarray:
    return np.linalg.norm(answers[:, CHEST, :3], axis=1) < _LOST


def with_nearer_sides(truth: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The `truth`, with left and right swapped where the start takes front for back.

    The follower is to keep such a pose in place with low confidence, since mending it in small
    steps would pass through poses that fit neither way.
    """
    straight, crossed = (
        np.linalg.norm(pose[:, _SIDED] - starts[:, _SIDED], axis=2).sum(axis=1)
        for pose in (truth, truth[:, MIRROR])
    )
    return np.where((crossed < 0.8 * straight)[:, None, None], truth[:, MIRROR], truth)


def _spoilt(rng: Generator, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With a few centimetres of error, and sometimes a limb astray or the sides swapped."""
    count = len(truth)
    bones = truth[:, _CHILDREN] - truth[:, _PARENTS]
    astray = (rng.random((count, len(_LIMBS))) < 0.1) @ _LIMBS
    twins = truth[:, MIRROR[_CHILDREN]] - truth[:, MIRROR[_PARENTS]]
    turned = bones + rng.normal(0, 0.7, bones.shape) * _lengths(bones)
    turned *= _lengths(bones) / _lengths(turned)
    wrong = np.where(rng.random((count, 1, 1)) < 0.3, twins, turned)
    positions = truth[:, :1] + _CHAIN @ np.where(astray[:, _CHILDREN, None], wrong, bones)
    centres = positions[:, CHEST, None]
    positions = centres + (positions - centres) * rng.normal(1, 0.035, (count, 1, 1))
    positions = _swung(rng, positions, np.full(count, 0.1)) + rng.normal(0, 0.012, truth.shape)
    flipped = rng.random(count) < 0.04
    positions[flipped] = positions[flipped][:, MIRROR]
    sureness = rng.beta(4, 1, (count, 1)) ** rng.exponential(1, (count, JOINT_COUNT))
    return positions, sureness * np.where(astray, rng.random(astray.shape), 1)


def _swung(rng: Generator, positions: np.ndarray, swings: np.ndarray) -> np.ndarray:
    """Each pose shifted, and its bones turned by about its `swings` in radians."""
    count = len(positions)
    by_limb = rng.lognormal(0, 0.6, (count, len(_LIMBS))) @ _LIMBS + 0.3 * ~_LIMBS.any(axis=0)
    spreads = np.minimum(swings[:, None] * by_limb[:, _CHILDREN], _MAX_SWING)[..., None]
    bones = positions[:, _CHILDREN] - positions[:, _PARENTS]
    moves = rng.standard_normal(bones.shape) * spreads * _lengths(bones) * 0.7
    shifts = rng.standard_normal((count, 1, 3)) * 0.13 * swings[:, None, None]
    return positions + _CHAIN @ moves + shifts


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-6
