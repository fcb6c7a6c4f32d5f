from dataclasses import replace

import numpy as np

from bonecast.geometry import rotations as q
from bonecast.scene.body import Body, SavedHandsAndHead
from bonecast.scene.skeleton import FORWARD, JOINTS, LEFT, REST_POSE, UP

HEAD = JOINTS.index("head")
PLAIN = Body(id=0, positions=REST_POSE.copy(), confidence=np.ones(20), seen=np.ones(20, bool))
LOOKING_LEFT = replace(
    PLAIN, hands_and_head=SavedHandsAndHead(np.array([0.9, np.nan]), q.about(UP, np.radians([90])))
)


def test_a_body_without_an_image_cannot_tell():
    np.testing.assert_array_equal(PLAIN.hands_closed, [np.nan] * 2)
    np.testing.assert_array_equal(PLAIN.head_orientation, [np.nan] * 4)
    np.testing.assert_allclose(q.rotate(PLAIN.orientations[HEAD], FORWARD), FORWARD, atol=1e-12)


def test_the_head_turns_only_its_own_row():
    fitted = PLAIN.orientations
    for body in (LOOKING_LEFT, replace(LOOKING_LEFT, fitted_orientations=fitted)):
        turns = body.orientations
        np.testing.assert_allclose(q.rotate(turns[HEAD], FORWARD), LEFT, atol=1e-12)
        np.testing.assert_array_equal(np.delete(turns, HEAD, 0), np.delete(fitted, HEAD, 0))
    np.testing.assert_array_equal(fitted, PLAIN.orientations)


def test_other_axes_turn_the_head_and_keep_the_hands():
    rotation = q.matrix_from_vectors(np.array([0.3, -1.2, 0.5]))
    moved = LOOKING_LEFT.transformed(rotation, np.ones(3))
    np.testing.assert_allclose(q.rotate(moved.head_orientation, FORWARD), rotation @ LEFT)
    np.testing.assert_array_equal(moved.hands_closed, [0.9, np.nan])
