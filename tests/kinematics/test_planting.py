import numpy as np

from bonecast.kinematics.planting import FootPlanter
from bonecast.scene.anatomy import bone_lengths
from tests.helpers.movements import ANKLES, TOES, hop, noisy, squat, squats
from tests.helpers.poses import AT, pose


def planted(poses):
    planter = FootPlanter()
    bodies = [planter.update(pose(p), n / 30) for n, p in enumerate(poses)]
    return np.array([b.positions for b in bodies]), np.array([b.foot_contacts for b in bodies])


def test_feet_that_drift_and_sink_stay_put_on_the_same_legs():
    given = noisy(squats(60), 0.002)
    given[:, TOES + ANKLES] += np.linspace(0, 1, 60)[:, None, None] * (0.02, -0.04, 0)
    positions, contacts = planted(given)
    assert contacts[3:].all()
    assert np.ptp(positions[3:, TOES + ANKLES], axis=0).max() < 0.003
    legs = [8, 9, 16, 17]
    np.testing.assert_allclose(
        bone_lengths(positions)[:, legs], bone_lengths(given)[:, legs], atol=1e-5
    )


def test_a_hop_starts_at_once_and_lands_where_it_should():
    positions, contacts = planted(hop())
    np.testing.assert_allclose(positions, hop(), atol=1e-4)
    assert not contacts[25:36].any()
    assert contacts[45:].all()


def test_toes_do_not_sink_through_the_floor():
    positions, _ = planted([squat(30) - (0, 0.06, 0)] * 5)
    assert positions[:, TOES, 1].min() > 0.02


def test_a_slow_slide_is_followed():
    given = squat(30) + np.arange(90)[:, None, None] / 30 * (0.15, 0, 0)
    assert np.abs(planted(given)[0] - given).max() < 0.07


def test_a_body_without_a_leg_is_left_alone():
    positions = squat(30)
    positions[AT["left_knee"]] = np.nan
    body = pose(positions)
    assert FootPlanter().update(body, 0) is body
