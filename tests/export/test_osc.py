"""Each dialect against a receiver on the loopback interface."""

# ruff: noqa: F811

import socket
from dataclasses import replace

import numpy as np
import pytest

from bonecast import BonecastError
from bonecast.export.osc import OscSender
from bonecast.kinematics import REST_POSE
from bonecast.scene.body import SavedMotion
from tests.helpers.osc_receiver import by_address, receiver, send  # noqa: F401
from tests.helpers.poses import (
    AT,
    LEFT_HAND_UP,
    SPOT,
    Z,
    filmed,
    matrix,
    quaternion_matrix,
)


@pytest.mark.parametrize(("space", "up"), [(None, 1), ("world", 1), ("camera", -1)])
def test_named_joints_raise_the_left_hand(send, space, up):
    got = by_address(send("joints", filmed(0, {4: LEFT_HAND_UP}), space=space))
    left, right = got["/bonecast/1/left_hand"], got["/bonecast/1/right_hand"]
    assert up * (left[1] - right[1]) > 1
    assert left[0] > right[0]
    assert up * left[2] < -2
    assert (left[3], got["/bonecast/1/id"], got["/bonecast/people"]) == (0.5, [4], [1])
    if space == "world":
        np.testing.assert_allclose(left[:3], LEFT_HAND_UP[AT["left_hand"]] + SPOT, atol=1e-6)


def test_named_joints_can_carry_rotations(send):
    frame = filmed(0, {0: LEFT_HAND_UP})
    got = by_address(send("joints", frame, space="world", with_orientations=True))
    turn = quaternion_matrix(*got["/bonecast/1/left_elbow/rotation"])
    np.testing.assert_allclose(turn, matrix(Z, 80), atol=1e-6)


def test_people_keep_their_slots_and_leave_them_at_the_end(send):
    crowds = [(7, 8), (8,), (9, 8)]
    messages = send("joints", *(filmed(0, dict.fromkeys(ids, REST_POSE)) for ids in crowds))
    first = [m[1] for m in messages if m[0] == "/bonecast/1/present"]
    assert first == [1, 0, 1, 0]
    assert [m[1] for m in messages if m[0] == "/bonecast/2/id"] == [8, 8, 8]


def test_ahead_sends_the_prediction(send):
    now, soon = filmed(0, {0: REST_POSE}), filmed(0, {0: LEFT_HAND_UP})
    frame = now.replace(
        bodies=[replace(now.bodies[0], motion=SavedMotion(0.1, predicted=soon.bodies[0].positions))]
    )
    assert send("vmc", frame, ahead=0.1) == send("vmc", soon) != send("vmc", frame)


def test_a_missing_joint_is_left_out_and_a_crowd_fits_the_datagrams(send, receiver):
    handless = np.where(np.arange(20)[:, None] == AT["left_hand"], np.nan, REST_POSE)
    got = by_address(send("joints", filmed(0, dict.fromkeys(range(6), handless))))
    assert "/bonecast/6/right_hand" in got
    assert not any("left_hand" in address for address in got)
    assert receiver.largest <= 1472


def test_osceleton(send):
    frame = filmed(0, {3: LEFT_HAND_UP})
    messages = send("osceleton", frame)
    assert [*messages[:2], messages[-1]] == [("/new_user", 1), ("/new_skel", 1), ("/lost_user", 1)]
    joints = {name: point for _, name, user, *point in messages[2:-1] if user == 1}
    assert len(joints) == 17
    assert joints["l_hand"][1] < joints["head"][1] < joints["r_hand"][1]
    x, y, z = frame.bodies[0].positions[AT["left_hand"]] * (1000, -1000, 1000)  # as OpenNI has it
    assert joints["l_hand"] == pytest.approx([(1280 - x) / 2560, (960 - y) / 1920, z / 1280], 1e-5)


def test_a_receiver_that_is_deaf_or_absent_stops_nothing(receiver, caplog):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as closed:
        closed.bind(("127.0.0.1", 0))
        absent = f"127.0.0.1:{closed.getsockname()[1]}"
    for address in (absent, receiver.address):
        with OscSender(address) as sender:
            for index in range(400):
                sender.add(filmed(index, {0: REST_POSE}))
    assert receiver.messages()
    assert not caplog.records


@pytest.mark.parametrize(
    "address", ["9000", ":9000", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:70000"]
)
def test_a_bad_address_is_refused(address):
    with pytest.raises(BonecastError, match="HOST:PORT"):
        OscSender(address)
