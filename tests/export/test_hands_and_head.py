"""A turned head and a left fist, in every output that has a place for them."""

# ruff: noqa: F811

import json
from dataclasses import replace

import numpy as np
import pybvh
import pytest

from bonecast import BonecastError, read_tracks
from bonecast.export import open_writer
from bonecast.export.animation import Animation, end_turns
from bonecast.geometry import rotations as q
from bonecast.kinematics import REST_POSE, as_kinect
from bonecast.scene.body import SavedHandsAndHead
from tests.export.test_vmc import local_bones
from tests.helpers.gltf_player import Player
from tests.helpers.osc_receiver import receiver, send  # noqa: F401
from tests.helpers.poses import FLOOR, X, Y, Z, filmed, matrix, pose

TURN = matrix(Y, 50) @ matrix(X, 20)  # to the person's left, and down
UNKNOWN = SavedHandsAndHead(np.full(2, np.nan), np.full(4, np.nan))


def scene(index=0, hands=(0.9, 0.2)):
    plain = filmed(index, {0: REST_POSE})
    source = SavedHandsAndHead(np.array(hands), q.from_matrix(FLOOR.rotation.T @ TURN))
    return plain.replace(bodies=[replace(plain.bodies[0], hands_and_head=source)])


def write(path, *scenes, **options):
    with open_writer(path, **options) as writer:
        for one in scenes or (scene(0), scene(1)):
            writer.add(one)
    return path


@pytest.mark.parametrize("space", ["camera", "world"])
def test_json_lines_read_back(tmp_path, space):
    scenes = scene(0, (0.9, np.nan)), filmed(1, {0: REST_POSE})
    track = read_tracks(write(tmp_path / "a.jsonl", *scenes, space=space), space="world")[0]
    np.testing.assert_array_equal(track.hands_closed, [(0.9, np.nan), (np.nan, np.nan)])
    np.testing.assert_allclose(q.to_matrix(track.orientations[:, 3]), [TURN, np.eye(3)], atol=1e-9)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("hands_closed", [2, 0]),
        ("hands_closed", 0.5),
        ("head_orientation", [0, 0, 0, 0]),
        ("head_orientation", [1, None, 0, 0]),
    ],
)
def test_bad_values_are_named(tmp_path, key, value):
    path = write(tmp_path / "a.jsonl", scene())
    header, frame = map(json.loads, path.read_text().splitlines())
    frame["bodies"][0][key] = value
    path.write_text(f"{json.dumps(header)}\n{json.dumps(frame)}\n")
    with pytest.raises(BonecastError, match=f"line 2: {key} is"):
        read_tracks(path)


def test_osc_sends_minus_one_where_the_camera_cannot_tell(send):
    messages = send("joints", scene(0, (0.75, np.nan)))
    assert ("/bonecast/1/left_hand/closed", 0.75) in messages
    assert ("/bonecast/1/right_hand/closed", -1) in messages


def test_vmc_turns_the_head_and_bends_the_fingers(send):
    bones, mirror = local_bones(send("vmc", scene())), np.diag([-1, 1, 1])
    np.testing.assert_allclose(bones["Neck"][1], np.eye(3), atol=1e-5)
    np.testing.assert_allclose(bones["Head"][1], mirror @ TURN @ mirror, atol=1e-5)
    offset, bend = bones["LeftRingIntermediate"]
    assert offset[0] < -0.02 and (bend @ offset)[1] < -0.02  # out to the left, and bent down
    np.testing.assert_allclose(bones["RightRingIntermediate"][1], np.eye(3), atol=1e-5)
    assert "LeftRingProximal" not in local_bones(send("vmc", scene(0, (np.nan, np.nan))))


def test_glb_turns_the_head_and_makes_a_fist(tmp_path):
    player, rest = Player(write(tmp_path / "a.glb")), filmed(0, {0: REST_POSE})
    bones, still = player.bones(0), Player(write(tmp_path / "b.glb", rest)).bones(0)
    np.testing.assert_allclose(bones["Head"][:3, :3], TURN @ still["Head"][:3, :3], atol=1e-5)
    across = player.skin(0)[:, 0] - bones["Hips"][0, 3]
    assert across.max() == pytest.approx(0.78, abs=0.015)
    assert across.min() == pytest.approx(-0.843, abs=0.015)


def test_bvh_turns_the_head_and_folds_the_hand(tmp_path):
    bvh = pybvh.read_bvh_file(write(tmp_path / "a.bvh"))
    points = bvh.node_positions()[0]
    names = [node.name for node in bvh.nodes]

    def tip(name):
        return q.unit(points[names.index(name) + 1] - points[names.index(name)])

    np.testing.assert_allclose(tip("Head"), TURN @ Y, atol=1e-3)
    np.testing.assert_allclose(tip("LeftFingerBase"), matrix(Z, -80) @ X, atol=1e-3)
    np.testing.assert_allclose(tip("RightFingerBase"), -X, atol=1e-3)


def test_kinect_has_hand_states_and_a_face_that_turns():
    body, plain = scene().bodies[0], filmed(0, {0: REST_POSE}).bodies[0]
    assert as_kinect(body, "v2").hand_states.tolist() == [3, 2]
    assert as_kinect(plain, "v2").hand_states.tolist() == [0, 0]
    azure, still = as_kinect(body, "azure"), as_kinect(plain, "azure")
    at, was = (dict(zip(b.joints, b.positions, strict=True)) for b in (azure, still))
    turn = FLOOR.rotation.T @ TURN @ FLOOR.rotation
    np.testing.assert_allclose(at["NOSE"] - at["HEAD"], turn @ (was["NOSE"] - was["HEAD"]))
    changes = q.to_matrix(q.multiply(azure.orientations, q.inverse(still.orientations)))
    np.testing.assert_allclose(changes, [np.eye(3)] * 26 + [turn] * 6, atol=1e-9)
    assert np.linalg.norm(at["HANDTIP_LEFT"] - at["HAND_LEFT"]) < 50
    np.testing.assert_array_equal(at["HANDTIP_RIGHT"], was["HANDTIP_RIGHT"])


def test_avatars_ride_out_noise_and_relax_when_the_camera_cannot_tell():
    animation, rng, degrees = Animation(), np.random.default_rng(0), []
    for n in range(180):
        head = q.about(Y, np.radians([40 + rng.normal(0, 6)]))
        source = SavedHandsAndHead(np.array([0.9, 0.1]), head) if n < 60 else UNKNOWN
        ends = end_turns(animation.update(replace(pose(REST_POSE), hands_and_head=source), n / 30))
        degrees.append(2 * np.degrees(np.arccos(ends[:, 0])))
    degrees = np.array(degrees)
    assert degrees[15:60, 0].std() < 3
    np.testing.assert_allclose(degrees[62], (37, 73, 0), atol=6)
    assert degrees[-1].max() < 2
