import numpy as np

from bonecast.detection.polishing import passes_for, polish
from bonecast.detection.refinement import TRIAL, refine_candidates
from tests.helpers.demo_clip import demo_forest_output, shipped


def test_each_refined_candidate_leaves_fewer_passes_for_the_upright():
    totals = [sum(passes_for([1.0, 1.0], refined)) for refined in range(2, 8)]
    assert totals == sorted(totals, reverse=True) and totals[0] > 4 and totals[-1] == 0


def test_somebody_who_lies_is_polished_in_any_crowd():
    assert [count > 0 for count in passes_for([1.0, 0.0, 1.0], 9)] == [False, True, False]


def test_passes_bring_a_rough_skeleton_nearer_to_the_refiners_last():
    found, model, trials = demo_forest_output(), shipped(), np.array([(0, 0, 0), (1, 0, 0)], TRIAL)
    rough, wanted = (
        refine_candidates(model.refiner.weights, stages, True, found, trials)
        for stages in (1, model.refiner.config.stages)
    )
    before = np.linalg.norm(rough["positions"] - wanted["positions"], axis=2).mean(axis=1)
    polish(
        model.follower.weights,
        model.follower.config.stages,
        found,
        rough,
        np.array([[0, 1], [3, 0]]),
    )
    after = np.linalg.norm(rough["positions"] - wanted["positions"], axis=2).mean(axis=1)
    assert after[0] < 0.8 * before[0] and after[1] == before[1]
