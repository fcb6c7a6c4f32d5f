import numpy as np

from bonecast.detection import candidates
from bonecast.detection.forest import trees
from bonecast.scene.skeleton import CHEST
from tests.helpers.demo_clip import demo_forest_output, demo_frame


def test_the_strongest_candidates_are_the_people_and_own_their_pixels():
    found, (_, truth) = demo_forest_output(), demo_frame()
    chests, _, owners, _ = found.candidates
    gaps = np.linalg.norm(chests[:2, None] - truth[:, CHEST], axis=2)
    assert gaps.min(axis=0).max() < 0.15
    for candidate, joints in zip(gaps.argmin(axis=0), truth, strict=True):
        near = np.linalg.norm(found.samples.points[:, None] - joints, axis=2).min(axis=1) < 0.15
        assert (owners[near] == candidate).mean() > 0.9


def test_chest_votes_match_the_leaves():
    found = demo_forest_output()
    _, points, reached, foreground = found.samples
    stored = found.forest.leaves[reached.T, trees.VOTES_AT :][..., :5].astype(float)
    votes = candidates.chest_votes(found.forest.leaves, found.samples, found.area).swapaxes(1, 2)
    np.testing.assert_allclose(votes[..., :3], points + (stored[..., 2:] - 128) / 100, atol=1e-5)
    weights = stored[..., 1] / 255 * foreground * found.area / len(stored)
    np.testing.assert_allclose(votes[..., 3], weights, rtol=1e-5)


def test_summaries_hold_each_parts_area():
    found = demo_forest_output()
    _, _, owners, summaries = found.candidates
    own = trees.part_probabilities(found.forest.leaves, found.samples.reached)[owners == 1]
    areas = own.sum(axis=0) * found.area
    np.testing.assert_allclose(summaries[1, 1:-1], 8 * np.sqrt(areas[1:]), rtol=1e-4)
