import numpy as np

from bonecast.detection.refinement import SKELETON, TRIAL, refine_candidates, use_modes
from tests.helpers.demo_clip import demo_forest_output, shipped


def test_a_candidate_is_left_out_by_the_prefilter_and_zeroed_by_a_stage():
    trials, refiner = np.array([(0, 2, 0), (0, 0, 2), (1, 0.1, 0.1)], TRIAL), shipped().refiner
    stages = refiner.config.stages
    failed, person = refine_candidates(refiner.weights, stages, True, demo_forest_output(), trials)
    assert failed["score"] == 0
    assert person["candidate"] == 1 and person["score"] > 0.95 and person["upright"] > 0.9
    assert np.isclose(person["good_joints"], person["confidence"].sum()) and person["seen"].any()


def test_only_a_near_mode_with_votes_draws_a_joint():
    skeleton, modes, weights = np.zeros(1, SKELETON)[0], np.zeros((20, 3)), np.zeros(20)
    modes[:3, 0], weights[:2] = (0.05, 0.6, 0.05), 1
    use_modes.py_func(skeleton, modes, weights, True)
    near, far, empty = skeleton["positions"][:3, 0]
    assert 0.01 < near < 0.025 and far < 1e-4 and empty == 0
