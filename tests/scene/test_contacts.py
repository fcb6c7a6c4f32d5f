from dataclasses import replace

import numpy as np
import pytest

from bonecast.scene.body import SavedMotion
from bonecast.scene.contacts import contacts_over_time
from bonecast.scene.track import Track
from tests.helpers.movements import hop, noisy
from tests.helpers.poses import FLOOR, SPOT, X, Y, filmed, matrix, pose, posed

LEFT_FOOT_UP = posed(left_knee=matrix(X, -60), left_ankle=matrix(X, 120))


@pytest.mark.parametrize("floor", [FLOOR, None])
@pytest.mark.parametrize(("poses", "wanted"), [(hop(), "hop"), ([LEFT_FOOT_UP] * 60, "right")])
def test_a_track_s_contacts(poses, wanted, floor):
    scenes = [filmed(n, {0: p}, floor=floor) for n, p in enumerate(noisy(poses, 0.003))]
    contacts = Track.from_scenes(scenes)[0].foot_contacts
    if wanted == "hop":
        assert contacts[:22].all()
        assert contacts[39:].all()
        assert not contacts[24:37].any()
    else:
        assert (contacts == (False, True)).all()


def test_a_foot_held_still_above_the_floor_is_no_contact():
    track = Track.from_positions(np.arange(9) / 30, [posed() + 0.3 * Y] * 9, space="world")
    assert not track.foot_contacts.any()


def test_a_live_body_stands_on_its_lower_foot_unless_that_moves():
    body = pose(FLOOR.to_camera(LEFT_FOOT_UP + SPOT))
    assert body.foot_contacts.tolist() == [False, True]
    assert not replace(body, motion=SavedMotion(velocities=np.ones((20, 3)))).foot_contacts.any()


@pytest.mark.parametrize(
    ("slip", "rise", "is_held"), [(0.05, 0, True), (0.12, 0, False), (0.05, 0.05, False)]
)
def test_a_sudden_slip_ends_a_contact_only_if_the_joint_rises_or_goes_far(slip, rise, is_held):
    feet = np.zeros((40, 2, 2, 3))
    feet[15:, 1, 0, 2], feet[15, 1, 0, 1] = slip, rise
    planted = contacts_over_time(np.arange(40) / 30, feet, feet[..., 1])
    assert planted[:, 1, 0].all() == is_held and planted[:, :, 1].all()


@pytest.mark.parametrize(
    ("reach", "rise", "is_held"), [(0.07, 0, True), (0.12, 0, False), (0.07, 0.03, False)]
)
def test_a_toe_that_wobbles_along_the_floor_and_back_stays_planted(reach, rise, is_held):
    feet, turn = np.zeros((50, 2, 2, 3)), np.linspace(0, 2 * np.pi, 9)
    out, aside = (1 - np.cos(turn)) / 2, np.sin(turn) / 2
    feet[20:29, 1, 0] = np.column_stack([reach * out, rise * out, reach * aside])
    planted = contacts_over_time(np.arange(50) / 30, feet, feet[..., 1])
    assert planted[:, 1, 0].all() == is_held
