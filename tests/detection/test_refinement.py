import numpy as np

from bonecast.detection.measurements import MEASUREMENT
from bonecast.detection.refinement import TRIAL, polish, refine_candidates, use_modes
from tests.helpers.demo_clip import demo_forest_output, shipped


def test_a_candidate_is_left_out_by_the_prefilter_and_zeroed_by_a_stage():
    trials, refiner = np.array([(0, 2, 0), (0, 0, 2), (1, 0.1, 0.1)], TRIAL), shipped().refiner
    stages = refiner.config.stages
    failed, person = refine_candidates(refiner.weights, stages, True, demo_forest_output(), trials)
    assert failed["score"] == 0
    assert person["candidate"] == 1 and person["score"] > 0.95 and person["support"] > 0.05
    assert np.isclose(person["good_joints"], person["confidence"].sum()) and person["seen"].any()


def test_only_a_near_mode_with_votes_draws_a_joint():
    skeleton, modes, weights = np.zeros(1, MEASUREMENT)[0], np.zeros((20, 3)), np.zeros(20)
    modes[:3, 0], weights[:2] = (0.05, 0.6, 0.05), 1
    use_modes.py_func(skeleton, modes, weights, True)
    near, far, empty = skeleton["positions"][:3, 0]
    assert 0.01 < near < 0.025 and far < 1e-4 and empty == 0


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
