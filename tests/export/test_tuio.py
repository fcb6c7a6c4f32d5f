"""TUIO's cursors, as a receiver gets them."""

import pytest

from bonecast import BonecastError
from bonecast.export.osc import OscSender
from bonecast.kinematics import REST_POSE
from tests.helpers.osc_receiver import receiver, send  # noqa: F401
from tests.helpers.poses import LEFT_HAND_UP, filmed


def said(messages, command):
    assert {address for address, *_ in messages} == {"/tuio/2Dcur"}
    return [values for _, word, *values in messages if word == command]


def test_people_are_cursors_on_a_plan_of_the_floor(send):  # noqa: F811
    steps = [0, 0.04, 5, 0]  # metres to the camera's right, of which 5 is outside the area
    messages = send("tuio", *(filmed(n, {3: REST_POSE + (x, 0, 1)}) for n, x in enumerate(steps)))  # noqa: RUF005
    assert [word for _, word, *_ in messages[:4]] == ["source", "alive", "set", "fseq"]
    assert said(messages, "alive") == [[0], [0], [], [1], []]
    assert said(messages, "fseq") == [[1], [2], [3], [4], [5]]
    expected = [0, 0.6, 0.75, 0, 0, 0], [0, 0.61, 0.75, 0.3, 0, 9]
    assert said(messages, "set")[:2] == [pytest.approx(one, abs=1e-4) for one in expected]


def test_a_raised_hand_is_a_cursor_as_in_a_mirror(send):  # noqa: F811
    ((_, x, y, *_),) = said(send("tuio-hands:-0.6,1.4,1,2", filmed(0, {0: LEFT_HAND_UP})), "set")
    assert (x, y) == pytest.approx((0.365, 0.099), abs=0.001)


def test_a_crowd_stays_in_one_bundle(send, receiver):  # noqa: F811
    messages = send("tuio-hands", filmed(0, dict.fromkeys(range(20), REST_POSE)))
    assert len(said(messages, "set")) == 40 and receiver.largest > 40 * 50


@pytest.mark.parametrize("area", ["1,2,3", "2,-2,1,5", "0,inf,0,1", "wide"])
def test_a_wrong_area_is_refused(area):
    with pytest.raises(BonecastError, match="two rising pairs"):
        OscSender("127.0.0.1:3333", f"tuio:{area}")
