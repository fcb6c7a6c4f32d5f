import numpy as np

from bonecast.detection.forest import trees
from bonecast.scene.skeleton import CHEST, JOINT_COUNT, PART_COUNT
from bonecast.train.forest.leaves import fill_leaves, offset_modes


def test_a_leaf_votes_for_the_commonest_offset_not_the_mean():
    rng = np.random.default_rng(0)
    offsets = rng.integers(-120, 120, (90, JOINT_COUNT, 3), dtype=np.int8)
    offsets[:60, 7], offsets[60:, 7], offsets[:, CHEST] = (30, -20, 5), (-40, 0, 0), (0, 50, 10)
    modes = offset_modes(offsets, rng.permutation(90), np.array([0, 90, 90]))
    counts = np.zeros((2, PART_COUNT), dtype=int)
    counts[0, [0, 9, 4]], counts[1, 0] = (10, 60, 30), 100
    leaf, background = fill_leaves(counts, modes).astype(int)
    assert leaf[: trees.VOTES_AT].tolist() == [9, 4, 0, 0, 153, 76, 0, 0, 229]
    votes = leaf[trees.VOTES_AT :].reshape(-1, trees.VOTE_SIZE)
    assert votes[:2].tolist() == [[CHEST, 247, 128, 178, 138], [7, 165, 158, 108, 133]]
    assert not votes[2:].any() and not background.any()
