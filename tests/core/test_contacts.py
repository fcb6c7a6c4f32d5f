from dataclasses import replace

import numpy as np
import pytest

from bonecast.core.body import SavedMotion
from bonecast.core.contacts import contacts_over_time
from bonecast.core.track import Track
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
    ("axis", "metres", "frames", "is_held"),
    [(2, 0.05, 2, True), (1, 0.06, 2, False), (2, 0.05, 9, False)],
)
def test_a_brief_twitch_along_the_floor_does_not_end_a_contact(axis, metres, frames, is_held):
    feet = np.zeros((40, 2, 2, 3))
    feet[15 : 15 + frames, 1, 0, axis] = metres * np.resize([1, 1, -1], frames)
    planted = contacts_over_time(np.arange(40) / 30, feet, feet[..., 1])
    assert planted[:, 1, 0].all() == is_held and planted[:, :, 1].all()
