from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from bonecast.detection import detector
from bonecast.detection.calibration import SURE, shipped_calibration
from bonecast.detection.config import CONFIDENCE
from bonecast.detection.detector import Detector, passes_for
from bonecast.detection.presets import PRESETS
from bonecast.detection.refiner import Refiner
from bonecast.detection.view import from_view
from bonecast.scene.skeleton import CHEST
from tests.helpers.demo_clip import demo_estimate, demo_forest_output, demo_frame, shipped

TRUNKS = demo_frame()[1][:, :4].mean(axis=1).astype(float)


def people(preset="default", refine=True, expected=(), followed=(), **changes):
    """Nearest first. `changes` are to the shipped model."""
    finder = Detector(replace(shipped(), **changes), PRESETS[preset], refine=refine)
    found = finder.people(demo_forest_output(), 0, list(expected), followed=followed)
    return found[found["positions"][:, CHEST, 2].argsort()]


def with_confidence(logit):
    refiner = shipped().refiner
    head = refiner.layers["head"].copy()
    head[..., CONFIDENCE] = 0
    head[:, refiner.config.width :, CONFIDENCE] = logit
    return Refiner(refiner.config, refiner.layers | {"head": head})


def saying(search, follower):
    """A calibration that gives every skeleton these log-odds."""
    weights = np.zeros_like(shipped_calibration())
    weights[0, :, 0], weights[1, :, 0] = search, follower
    return shipped_calibration()._make(weights)


def spy(name):
    return mock.patch.object(detector, name, wraps=getattr(detector, name))


def test_people_are_sure_measurements_of_no_track():
    found = people()
    assert (found["track"] == -1).all() and (found["log_odds"] > SURE).all()
    assert np.abs(found["positions"][:, CHEST] - TRUNKS).max() < 0.3


def test_somebody_faint_counts_only_where_they_are_expected():
    faint, elsewhere = saying(-1, -1), TRUNKS + np.array([0, 0, 2])
    assert not len(people(calibration=faint, expected=elsewhere))
    (person,) = people(calibration=faint, expected=TRUNKS[:1])
    assert np.linalg.norm(person["positions"][CHEST] - TRUNKS[0]) < 0.3


@pytest.mark.parametrize(
    ("search", "follower", "count"), [(1, 0, 2), (1, -3, 0), (-0.5, 3, 2), (3, -9, 2)]
)
def test_the_follower_has_a_say_on_the_doubtful(search, follower, count):
    """This calibration says the same of furniture, so only the two people are counted."""
    chests = people(calibration=saying(search, follower))["positions"][:, CHEST]
    assert (np.linalg.norm(chests[:, None] - TRUNKS, axis=2) < 0.3).sum() == count


def test_a_person_who_was_found_is_not_refined_again():
    with spy("refine_candidates") as refine:
        assert len(people(expected=TRUNKS + np.array([0.4, 0, 0]))) == 2
    candidates = [n for call in refine.call_args_list for n in call.args[-1]["candidate"]]
    assert candidates.count(0) == candidates.count(1) == 1


def test_the_fast_preset_stops_early():
    config = shipped().refiner.config
    assert config.fast_stages < config.stages
    for preset, stages in (("fast", config.fast_stages), ("default", config.stages)):
        with spy("refine_candidates") as refine:
            people(preset=preset)
        assert {call.args[1] for call in refine.call_args_list} == {stages}


def test_the_follower_polishes_only_those_whom_it_has_not_followed():
    unsure = with_confidence(0)
    rough = people(refiner=unsure, follower=None)[0]
    polished, spared = (people(refiner=unsure, followed=own)[0] for own in ((), {0, 1}))
    assert rough["confidence"].mean() == 0.5 and polished["confidence"].mean() > 0.8
    assert polished["good_joints"] == 10
    np.testing.assert_array_equal(spared["positions"], rough["positions"])
    with spy("polish") as polish:
        assert len(people(preset="fast")) == len(people(refine=False)) == 2
    assert not polish.called


def test_the_least_sure_person_gets_the_last_spare_pass(monkeypatch):
    monkeypatch.setattr(detector, "POLISHED_GOOD_JOINTS", 21)
    monkeypatch.setattr(detector, "passes_for", lambda *_: [1, 0])
    with mock.patch.object(detector, "polish") as polish:
        people()
    *_, skeletons, (rows, _) = polish.call_args.args
    first, second = skeletons["good_joints"][rows]
    assert first < second


def test_each_refined_candidate_leaves_fewer_passes_for_the_upright():
    totals = [sum(passes_for([False, False], refined)) for refined in range(2, 8)]
    assert totals == sorted(totals, reverse=True) and totals[0] > 4 and totals[-1] == 0


def test_somebody_who_lies_is_polished_in_any_crowd():
    assert [count > 0 for count in passes_for([False, True, False], 9)] == [False, True, False]


def test_a_skeleton_with_hardly_a_sure_joint_is_nobody():
    unsure = with_confidence(-4)
    assert demo_estimate(unsure, 0, unsure.config.stages)[0] > 0.95
    assert not len(people(refiner=unsure, follower=None))


def test_a_modes_confidence_falls_with_its_gap_from_the_refiners_own_joint():
    found, refiner = demo_forest_output(), shipped().refiner
    _, joints, confidence = demo_estimate(refiner, 0, refiner.config.stages)
    (person,) = (one for one in people(refine=False) if one["candidate"] == 0)
    gaps = np.linalg.norm(
        person["positions"] - from_view(joints, found.candidates.chests[0]), axis=1
    )
    assert gaps.max() > 0.03
    np.testing.assert_allclose(person["confidence"], confidence * np.exp(-50 * gaps**2), atol=1e-4)
