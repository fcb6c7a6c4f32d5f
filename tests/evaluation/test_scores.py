import numpy as np
import pytest

from bonecast import JOINTS, Body, Camera, Scene
from bonecast.evaluation.scores import (
    JointScores,
    PartScores,
    PixelScores,
    average_precision,
    calibration,
)
from bonecast.scene.skeleton import MIRROR, REST_POSE

POSE = np.random.default_rng(0).normal((0, 0, 3), 0.3, (20, 3))


def scene_of(found):
    sure, seen = np.full(20, 0.9), np.ones(20, dtype=bool)
    bodies = [Body(id=0, positions=pose, confidence=sure, seen=seen) for pose in found]
    return Scene(bodies=bodies, time=0, index=0)


def figures(found, truth):
    scores = JointScores([3])
    scores.add(scene_of(found), np.array(truth).reshape(-1, 20, 3))
    return scores.figures()


def test_a_missed_person_counts_as_wrong_and_an_extra_one_as_a_ghost():
    result = figures([POSE + 5, POSE], [POSE, POSE - 2])
    assert [result[key] for key in ("within_10cm", "people_found")] == [0.5, 0.5]
    assert result["ghosts_per_frame"] == 1
    assert figures([POSE], []) == {"ghosts_per_frame": 1}


@pytest.mark.parametrize(("shift", "raw", "aligned"), [(0.09, 1, 1), (0.2, 0, 1), (0.3, 0, 0.05)])
def test_aligning_forgives_only_small_constant_offsets(shift, raw, aligned):
    result = figures([POSE + np.array([shift, 0, 0])], [POSE])
    assert (result["within_10cm"], result["within_10cm_aligned"]) == (raw, aligned)


def test_unlabelled_joints_do_not_count():
    found, truth = POSE.copy(), POSE.copy()
    found[15:] += 1
    truth[16:] = np.nan
    assert figures([found], [truth])["within_10cm"] == round(15 / 16, 3)


def test_millimetres_are_those_of_the_people_found_but_shares_count_everybody():
    result = figures([POSE + np.array([0.02, 0, 0])], [POSE, POSE + 3])
    assert (result["mpjpe_mm"], result["mpjpe_aligned_mm"], result["within_3cm"]) == (20, 0, 0.5)
    assert figures([], [POSE])["mpjpe_mm"] is None


def test_one_elbow_bent_by_a_right_angle():
    bent, elbow = REST_POSE.copy(), JOINTS.index("left_elbow")
    bent[elbow + 1 : elbow + 3] = bent[elbow] + [[0, 0, 0.24], [0, 0, 0.32]]
    angles = figures([bent], [REST_POSE])["angles"]
    assert angles["elbow"] == {"mean_degrees": 45, "rms_degrees": round(90 / 2**0.5, 1)}
    assert angles["knee"]["mean_degrees"] == 0


def test_2d_labels_are_judged_across_the_view():
    camera, pose = Camera.preset("kinect1"), REST_POSE * (1, -1, 0) + (0, 1, 2)

    def flat(*found):
        scores = PixelScores()
        scores.add(scene_of(found), camera, camera.project(pose)[None])
        return scores.figures()

    assert flat(pose + 4, 1.5 * pose)["2d_error_px"] == 0
    shifted = flat(pose + np.array([0.11, 0, 0]))
    assert shifted["2d_error_px"] == pytest.approx(camera.fx * 0.11 / 2, abs=0.06)
    assert (shifted["2d_within_10cm"], shifted["2d_within_10cm_aligned"]) == (0, 1)
    assert (shifted["2d_swapped"], flat(pose[MIRROR])["2d_swapped"]) == (0, 1)
    assert flat()["2d_within_10cm"] == 0


def test_average_precision_of_a_known_ranking():
    confidence, hits = np.array([0.2, 0.9, 0.5]), np.array([True, True, False])
    assert average_precision(confidence, hits, wanted=4) == pytest.approx((1 + 2 / 3) / 4)


def test_calibration_tells_honest_confidence_from_boasting():
    rng = np.random.default_rng(0)
    chances = rng.random(20000)
    hits = rng.random(20000) < chances
    assert calibration(chances, hits)["calibration_error"] < 0.015
    assert calibration(np.sqrt(chances), hits)["calibration_error"] > 0.15


def test_parts_weigh_the_same_whatever_their_size():
    scores = PartScores()
    scores.add(np.eye(32)[[[5, 1, 1, 1, 0]]], np.array([[0, 1, 1, 1, 2]]))
    assert scores.figures()["part_accuracy"] == 0.5
