from unittest import mock

import numpy as np

from bonecast import Predictor
from bonecast.detection import acceptance, polishing
from bonecast.detection import people as finding
from bonecast.detection.config import CONFIDENCE
from bonecast.detection.people import PeopleFinder, nearest_first
from bonecast.detection.presets import PRESETS
from bonecast.detection.refiner import Refiner
from bonecast.detection.view import from_view
from bonecast.scene.limits import Limits
from bonecast.scene.skeleton import CHEST
from bonecast.tracking.tracklets import Tracklets
from tests.helpers.demo_clip import demo_estimate, demo_forest_output, demo_frame, shipped

TRUNKS = demo_frame()[1][:, :4].mean(axis=1).astype(float)


def people(refiner=None, preset="default", refine=True, follower=None, **options):
    finder = PeopleFinder(refiner or shipped().refiner, follower, PRESETS[preset], refine)
    return nearest_first(finder.find(demo_forest_output(), Limits(), **options).values(), Limits())


def with_confidence(logit):
    refiner = shipped().refiner
    head = refiner.layers["head"].copy()
    head[..., CONFIDENCE] = 0
    head[:, refiner.config.width :, CONFIDENCE] = logit
    return Refiner(refiner.config, refiner.layers | {"head": head})


def spy(name):
    return mock.patch.object(finding, name, wraps=getattr(finding, name))


def test_people_are_bodies_with_a_score_and_no_id():
    found = people()
    assert [(body.id, body.score > 0.95) for body in found] == [(-1, True)] * 2
    assert np.abs([body.positions[CHEST] for body in found] - TRUNKS).max() < 0.3


def test_only_an_expected_person_is_tried_again(monkeypatch):
    monkeypatch.setattr(acceptance, "EARLY_EXIT_SCORE", 2.0)
    assert not people() and not people(expected=TRUNKS + np.array([0, 0, 2]))
    (body,) = people(expected=TRUNKS[:1])
    assert np.linalg.norm(body.positions[CHEST] - TRUNKS[0]) < 0.3


def test_people_are_expected_only_in_a_later_frame_that_is_soon():
    tracklets = Tracklets(0, Predictor("learned"))
    assert not len(tracklets.expected(0.0))
    tracklets.update(people(), 0.0)
    assert np.abs(tracklets.expected(0.03) - TRUNKS).max() < 0.1
    assert not len(tracklets.expected(0.0)) and not len(tracklets.expected(60.0))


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
    follower, unsure = shipped().follower, with_confidence(0)
    rough = people(unsure)[0]
    polished, spared = (people(unsure, follower=follower, followed=own)[0] for own in ((), {0, 1}))
    assert rough.confidence.mean() == 0.5 and polished.confidence.mean() > 0.8
    np.testing.assert_array_equal(spared.positions, rough.positions)
    with spy("polish") as polish:
        assert people(follower=follower, preset="fast") and people(follower=follower, refine=False)
    assert not polish.called


def test_the_least_sure_person_gets_the_last_spare_pass(monkeypatch):
    monkeypatch.setattr(finding, "POLISHED_GOOD_JOINTS", 21)
    monkeypatch.setattr(finding, "passes_for", lambda *_: [1, 0])
    with mock.patch.object(finding, "polish") as polish:
        people(follower=shipped().follower)
    *_, skeletons, (rows, _) = polish.call_args.args
    first, second = skeletons["good_joints"][rows]
    assert first < second


def test_a_skeleton_with_hardly_a_sure_joint_is_nobody():
    unsure = with_confidence(-3)
    assert demo_estimate(unsure, 0, unsure.config.stages)[0] > 0.95
    assert not people(unsure)


def test_a_modes_confidence_falls_with_its_gap_from_the_refiners_own_joint():
    found, refiner = demo_forest_output(), shipped().refiner
    score, joints, confidence = demo_estimate(refiner, 0, refiner.config.stages)
    (body,) = (body for body in people(refine=False) if body.score == score)
    gaps = np.linalg.norm(body.positions - from_view(joints, found.candidates.chests[0]), axis=1)
    assert gaps.max() > 0.03
    np.testing.assert_allclose(body.confidence, confidence * np.exp(-50 * gaps**2), atol=1e-4)


def test_the_follower_decides_on_those_who_are_not_upright_and_unsure(monkeypatch):
    unsure, follower = with_confidence(-1), shipped().follower  # 5 good joints
    monkeypatch.setattr(acceptance, "UPRIGHT_COSINE", 2.0)
    monkeypatch.setattr(polishing, "UPRIGHT_COSINE", 2.0)
    assert not people(unsure)
    confirmed = people(unsure, follower=follower)
    assert np.abs([body.positions[CHEST] for body in confirmed] - TRUNKS).max() < 0.3
    assert not people(with_confidence(-3), follower=follower)
    monkeypatch.setattr(acceptance, "CONFIRMED_GOOD_JOINTS", 21)
    assert not people(unsure, follower=follower)
