import numpy as np

from bonecast.detection.calibration import upright
from bonecast.detection.measurements import MEASUREMENT, faces_away, merged, overlap, trunk_gap
from bonecast.detection.view import view_of
from bonecast.geometry.rotations import Y, Z, matrix_about
from bonecast.scene.skeleton import MIRROR
from tests.helpers.walkers import STANDING, detected, exercising


def turned(pose, axis, degrees):
    return (pose - pose[0]) @ matrix_about(axis, degrees).T + pose[0]


def test_gaps_and_tilts_are_the_plain_ones():
    for one, other in STANDING + np.random.default_rng(0).normal(0, 0.7, (20, 2, 20, 3)):
        assert np.isclose(trunk_gap(one, other), np.linalg.norm((one - other)[:4].mean(axis=0)))
        down, trunk = view_of(one[1].astype(np.float32))[0][1], one[0] - one[2]
        assert np.isclose(upright(one), down @ trunk / np.linalg.norm(trunk), atol=1e-5)


def test_a_flip_is_no_turn():
    pose = exercising(0.3)
    assert faces_away(pose, pose[MIRROR] + 0.03) and faces_away(STANDING, turned(STANDING, Y, 180))
    assert not faces_away(pose, pose + 0.1) and not faces_away(pose, turned(pose, Y, 60))


def test_skeletons_overlap_on_one_body_but_not_hand_in_hand():
    assert overlap(STANDING, STANDING + 0.1) and overlap(STANDING, turned(STANDING, Z, 180))
    assert not overlap(STANDING, STANDING + np.array([0.52, 0, 0]))


def test_a_rival_must_clearly_beat_whom_it_overlaps():
    def confidences(*rivals):
        found = [detected(pose, confidence=sure) for pose, sure in rivals]
        kept = merged(detected(STANDING, confidence=0.7), np.concatenate(found, dtype=MEASUREMENT))
        return kept["confidence"][:, 0].tolist()

    assert confidences((STANDING, 0.75)) == [0.7]
    assert confidences((STANDING, 0.9), (STANDING + 1, 0.3)) == [0.9, 0.3]
