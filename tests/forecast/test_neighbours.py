"""The search for similar moments, against a plain reference."""

import numpy as np
import pytest

from bonecast.forecast.features import GIRDLES, KNOTS, LAGS, extract_features
from bonecast.forecast.forecaster import shipped_forecaster
from bonecast.forecast.gate import gather_evidence
from bonecast.forecast.neighbours import (
    KEY_LAGS,
    KEY_WEIGHTS,
    MIRROR,
    NEIGHBOURS,
    find_neighbours,
    padded,
)
from bonecast.geometry.rotations import Y, matrix_about
from tests.helpers.walkers import STANDING

FLIP = np.array([-1, 1, 1])


def wandering(frames, seed):
    """Joints that drift at random, on a body that turns."""
    steps = np.random.default_rng(seed).normal(0, 0.004, (frames, 20, 3))
    turns = matrix_about(Y, 2.0 * np.arange(frames))
    return ((STANDING - STANDING[0] + steps.cumsum(axis=0)) @ turns).astype(np.float32)


def searched(motion, unknown=()):
    window = motion[-1 - LAGS]
    features = extract_features(window[None], np.array([1 / 30]), np.array([1.0]))
    past = padded(motion.transpose(1, 2, 0))
    found = find_neighbours(past, window, features.rotations[0], np.isin(np.arange(20), unknown))
    return found, features, past


def body_axes(motion, frame):
    x, _, z = (motion[frame - 1, GIRDLES[:, 0]] - motion[frame - 1, GIRDLES[:, 1]]).sum(axis=0)
    return np.array([[x, 0, z], [0, np.hypot(x, z), 0], [-z, 0, x]]) / np.hypot(x, z)


def key_at(motion, frame, axes):
    before = motion[frame - KEY_LAGS]
    before[0] = before[0, 0]
    return (motion[frame] - before).swapaxes(0, 1) @ axes.T


@pytest.mark.parametrize(("frames", "unknown"), [(31, ()), (55, (7, 11)), (130, ())])
def test_the_search_matches_a_plain_reference(frames, unknown):
    motion = wandering(frames, seed=frames)
    found, features, _ = searched(motion, unknown)
    moments = range(12, frames - 10)
    keys = np.array([key_at(motion, frame, body_axes(motion, frame)) for frame in moments])
    keys = np.concatenate([keys, keys[:, MIRROR] * FLIP])
    present = key_at(motion, frames - 1, features.rotations[0])
    by_joint = ((keys - present) ** 2).sum(axis=3) @ KEY_WEIGHTS
    by_joint[:, list(unknown)] = 0
    limbs = by_joint.reshape(-1, 5, 4).sum(axis=2).T
    distances = np.vstack([0.75 * limbs + 0.25 * limbs.mean(axis=0), limbs.mean(axis=0)])
    nearest = distances.argsort(axis=1)[:, :NEIGHBOURS]
    np.testing.assert_array_equal(found.frames, 12 + nearest % len(moments))
    np.testing.assert_array_equal(found.mirrored, nearest >= len(moments))
    np.testing.assert_allclose(found.distances, np.sort(distances)[:, :NEIGHBOURS], rtol=1e-3)


def test_evidence_is_the_weighted_mean_of_what_followed():
    motion = wandering(100, seed=0)
    found, features, past = searched(motion)
    moves = shipped_forecaster()(features).moves
    evidence = gather_evidence(past, found, moves, np.ones_like(moves))
    weights = found.distances[-1, :5] ** -2 / (found.distances[-1, :5] ** -2).sum()
    errors, offsets = 0, 0
    for weight, frame, mirrored in zip(weights, found.frames[-1], found.mirrored[-1], strict=False):
        axes = body_axes(motion, frame)
        key = key_at(motion, frame, axes)
        followed = (motion[(frame + KNOTS).clip(0, 99)] - motion[frame]) @ axes.T
        if mirrored:
            key, followed = key[MIRROR] * FLIP, followed[:, MIRROR] * FLIP
        errors += weight * (followed - moves) * (frame + KNOTS < 100)[:, None, None]
        offsets += weight * (found.key - key)
    np.testing.assert_allclose(evidence.errors[:, 0], errors.swapaxes(0, 1), atol=1e-4)
    np.testing.assert_allclose(evidence.offsets[:, :5], offsets, atol=1e-4)


def test_a_past_without_a_pelvis_has_no_neighbours():
    motion = wandering(80, seed=0)
    window = motion[-1 - LAGS]
    motion[:70, 0] = np.nan
    past = padded(motion.transpose(1, 2, 0))
    assert find_neighbours(past, window, np.eye(3, dtype="f"), np.zeros(20, bool)) is None
