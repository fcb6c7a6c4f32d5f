"""Turns to axes whose y is down."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast import Floor, Scene
from bonecast.scene.body import MAX_TILT
from bonecast.scene.levelling import Leveller, levelling_of, mounting_of
from tests.helpers.mounted import seen_by
from tests.helpers.walkers import STANDING

FLOORS = st.builds(Floor, st.just(1), st.floats(-90, 90), st.floats(-180, 180))


def turns(leveller, *floors):
    return [leveller(Scene(bodies=[], time=0, index=0, floor=floor)) for floor in floors]


@given(FLOORS, FLOORS, st.booleans())
def test_any_camera_is_levelled_by_a_rotation_wherever_it_was_before(earlier, floor, shows):
    leveller = Leveller()
    for place in earlier, floor:
        turn = leveller(*seen_by(place, [STANDING], shows=shows))
    turn = np.eye(3) if turn is None else turn
    np.testing.assert_allclose(
        [*(turn @ turn.T).flat, np.linalg.det(turn)], [*np.eye(3).flat, 1], atol=1e-9
    )
    assert -floor.normal @ turn[1] > np.cos(np.radians(MAX_TILT + 0.1))


def test_the_turn_is_kept_while_it_will_do_and_an_upright_camera_has_none():
    floors = Floor(1, 30), Floor(1, 36), Floor(1, 34), Floor(1, 0, 90), Floor(1, 9, 80), None
    upright, steep, still_steep, sideways, still_sideways, back = turns(Leveller(), *floors)
    assert upright is back is None
    assert steep is still_steep is not None and sideways is still_sideways is not steep


def test_a_kept_pitch_still_loses_its_roll():
    pitched, rolled, overhead = turns(Leveller(62), Floor(1, 50), Floor(1, 50, 45), Floor(3, 90))
    assert pitched is None
    np.testing.assert_allclose(rolled @ Floor(1, 50, 45).normal, Floor(1, 50).normal, atol=1e-9)
    np.testing.assert_allclose(overhead[1], (0, 0, 1), atol=1e-9)


def test_bodies_tell_the_mounting_unless_it_is_upright():
    (tilted,), (upright,) = (
        seen_by(f, [STANDING], shows=False) for f in (Floor(1, 20, 99), Floor(1))
    )
    assert mounting_of(tilted).degrees_from(Floor(1, 20, 99)) == pytest.approx(0, abs=0.01)
    assert mounting_of(upright) is levelling_of(Floor(1, 20)) is None
