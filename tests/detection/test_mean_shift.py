import numpy as np
import pytest

from bonecast.detection.mean_shift import PADDING, find_modes


def modes_of(points, weights, count, radius=0.12):
    votes = np.full((4, len(points) + PADDING), np.nan, dtype=np.float32)
    votes[:, : len(points)] = *points.T, weights
    modes = np.empty((count, 4), dtype=np.float32)
    find_modes(votes, len(points), radius, modes)
    return modes


def plain_mean_shift(points, weights, start, radius=0.12):
    for _ in range(50):
        pull = weights * (1 - ((points - start) ** 2).sum(axis=1) / radius**2).clip(min=0)
        start = pull @ points / pull.sum()
    return *start, pull.sum()


@pytest.mark.parametrize("seed", range(10))
def test_clusters_are_found_strongest_first(seed):
    rng = np.random.default_rng(seed)
    centres = rng.permutation(np.eye(3)) + rng.normal(0, 0.1, (3, 3))
    points = np.repeat(centres, (120, 60, 30), axis=0) + rng.normal(0, 0.02, (210, 3))
    points = rng.permutation(np.vstack([points, rng.uniform(-2, 2, (10, 3))]))
    weights = rng.uniform(0.5, 1, len(points))
    expected = [plain_mean_shift(points, weights, centre) for centre in centres]
    np.testing.assert_allclose(modes_of(points, weights, 3), expected, atol=1e-3, rtol=1e-3)


def test_missing_modes_are_zeros():
    assert not modes_of(np.zeros((0, 3)), [], 3).any()
    assert modes_of(np.array([[1.0, 2, 3]]), [0.5], 2).tolist() == [[1, 2, 3, 0.5], [0, 0, 0, 0]]
