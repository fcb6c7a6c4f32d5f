import numpy as np
import pytest

from bonecast.scene.skeleton import MIRROR
from tests.helpers.walkers import STANDING

pytestmark = pytest.mark.training

TRUTH = np.tile(STANDING, (600, 1, 1)).astype(np.float32)
UNKNOWN = np.full((len(TRUTH), 20, 4), np.nan)


def starts(last, detected=UNKNOWN):
    import torch

    from bonecast.train.follower.starts import draw_starts

    torch.manual_seed(0)
    arrays = (TRUTH, np.ones(len(TRUTH)), last, detected)
    return draw_starts(*(torch.tensor(array).float() for array in arrays))[0].numpy() - TRUTH


def test_most_fresh_starts_are_what_a_search_found_unless_that_was_far_off():
    found = np.tile([0.25, 0, 0, 0.9], (len(TRUTH), 20, 1))
    assert 0.55 < np.isclose(starts(UNKNOWN, found)[:, 1, 0], 0.25, atol=1e-5).mean() < 0.75
    assert np.abs(starts(UNKNOWN, 4 * found)[:, 1, 0]).mean() < 0.1


def test_most_starts_go_on_from_the_last_answer_unless_that_was_lost():
    drifted = np.tile([0.0, 0, 0.2, 0.9], (len(TRUTH), 20, 1))
    assert 0.65 < np.mean(np.abs(starts(drifted)[:, 1, 2] - 0.2) < 0.1) < 0.8
    for last in (drifted * 5, drifted * np.nan):
        assert 0.02 < np.median(np.linalg.norm(starts(last), axis=2)) < 0.12


def test_a_start_that_faces_the_other_way_is_to_stay_so():
    import torch

    from bonecast.train.follower.starts import with_nearer_sides

    flipped = np.stack([STANDING + 0.02, STANDING[MIRROR] + 0.02])
    targets = with_nearer_sides(torch.tensor(TRUTH[:2]), torch.tensor(flipped))
    np.testing.assert_array_equal(targets, [TRUTH[0], TRUTH[0][MIRROR]])
