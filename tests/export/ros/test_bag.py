"""Bags of people, read back by `rosbags` with nothing but the definitions in the file."""

import json
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.stream_reader import StreamReader
from rosbags.highlevel import AnyReader

import bonecast
from bonecast import BonecastError
from bonecast.export import open_writer
from bonecast.kinematics import REST_POSE
from bonecast.scene.scene import Event
from tests.helpers.demo_clip import demo_frame
from tests.helpers.depth_files import BagWriter
from tests.helpers.poses import AT, FLOOR, SPOT, X, Y, Z, filmed, matrix, posed, quaternion_matrix

ARMS_DOWN = {"left_elbow": matrix(Z, -90), "right_elbow": matrix(Z, 90)}


def read(path):
    topics = defaultdict(list)
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            topics[connection.topic].append(reader.deserialize(data, connection.msgtype))
    return topics


def bag_of(tmp_path, *scenes, **options):
    with open_writer(tmp_path / "a.mcap", **options) as writer:
        for scene in scenes:
            writer.add(scene)
    return read(tmp_path / "a.mcap")


def xyz(point):
    return np.array([point.x, point.y, point.z])


def poses_in(message):
    """Each frame's `(4, 4)` pose in the root of its tree."""
    links = {}
    for one in message.transforms:
        pose, turn = np.eye(4), one.transform.rotation
        pose[:3] = np.c_[quaternion_matrix(turn.w, *xyz(turn)), xyz(one.transform.translation)]
        links[one.child_frame_id] = one.header.frame_id, pose

    def find(name):
        return find(links[name][0]) @ links[name][1] if name in links else np.eye(4)

    return {name: find(name) for name in links}


@pytest.mark.parametrize("space", ["camera", "world"])
def test_links_have_rep_155s_places_and_axes(tmp_path, space):
    pose = posed(**ARMS_DOWN)
    topics = bag_of(tmp_path, filmed(0, {4: pose}), space=space)
    poses = poses_in(topics["/tf"][0])
    assert topics["/humans/bodies/tracked"][0].ids == ["b4"] and len(poses) == 17
    for link, joint in {"l_wrist": "left_wrist", "r_knee": "right_knee", "head": "head"}.items():
        expected = FLOOR.to_camera(pose[AT[joint]] + SPOT)
        np.testing.assert_allclose(poses[f"{link}_b4"][:3, 3], expected, atol=1e-6)
    on_floor = {name: np.linalg.inv(poses["bonecast_floor"]) @ one for name, one in poses.items()}
    np.testing.assert_allclose(on_floor["body_b4"][:3, 3], (3, -0.4, 0.9), atol=1e-6)
    for name in poses.keys() - {"bonecast_floor"}:  # upright, and facing the camera
        np.testing.assert_allclose(on_floor[name][:3, :3], np.diag([-1, -1, 1]), atol=1e-6)
    states = topics["/humans/bodies/b4/joint_states"][0]
    turns = [
        angle
        for name, angle in zip(states.name, states.position, strict=True)
        if "_shoulder" not in name
    ]
    assert len(states.name) == 20 and np.abs(turns).max() < 1e-6


@pytest.mark.parametrize("seed", range(5))
def test_joint_states_pose_the_reference_model_as_the_person_is(tmp_path, seed):
    rng = np.random.default_rng(seed)
    turns = {
        name: matrix(rng.normal(size=3), 40) for name in ("neck", "head", "left_knee", "right_knee")
    }
    for side, sign in (("left", 1), ("right", -1)):
        turns[f"{side}_elbow"] = matrix(rng.normal(size=3), 50)
        turns[f"{side}_wrist"], turns[f"{side}_ankle"] = matrix(Y, -sign * 70), matrix(X, 60)
    pose = posed(**turns)
    topics = bag_of(tmp_path, filmed(0, {0: pose}))
    states = topics["/humans/bodies/b0/joint_states"][0]
    angles = dict(zip(states.name, np.degrees(states.position), strict=True))
    poses = poses_in(topics["/tf"][0])

    def turned(start, **joints):
        for name, axis in joints.items():
            start = start @ matrix(axis, angles[f"{name}_b0"])
        return start

    body = poses["body_b0"][:3, :3]
    torso = turned(body, waist=Y)
    head = turned(torso, r_head=X, y_head=Z, p_head=-Y)
    np.testing.assert_allclose(head, poses["head_b0"][:3, :3], atol=1e-6)
    for s, sign in (("l", 1), ("r", -1)):
        shoulder = {
            f"{s}_y_shoulder": -sign * Z,
            f"{s}_p_shoulder": sign * X,
            f"{s}_r_shoulder": sign * Z,
        }
        arm = turned(torso, **shoulder)
        thigh = turned(body, **{f"{s}_y_hip": -Z, f"{s}_p_hip": sign * X, f"{s}_r_hip": -Y})
        for link, start, end in (
            (arm, "shoulder", "elbow"),
            (turned(arm, **{f"{s}_elbow": -Y}), "elbow", "wrist"),
            (thigh, "hip", "knee"),
            (turned(thigh, **{f"{s}_knee": -Y}), "knee", "ankle"),
        ):
            bone = (poses[f"{s}_{end}_b0"] - poses[f"{s}_{start}_b0"])[:3, 3]
            np.testing.assert_allclose(link @ -Z, bone / np.linalg.norm(bone), atol=1e-6)
        assert [angles[f"{s}_{n}_b0"] for n in ("elbow", "knee")] == pytest.approx([70, -60])


def test_a_guess_gets_no_frame_and_no_angle_and_is_drawn_faintly(tmp_path):
    scene = filmed(0, {0: REST_POSE})
    confidence = np.where(np.arange(20) == AT["left_wrist"], 0.1, 0.9)
    scene.bodies[0] = replace(scene.bodies[0], confidence=confidence)
    topics = bag_of(tmp_path, scene)
    frames, states = poses_in(topics["/tf"][0]), topics["/humans/bodies/b0/joint_states"][0]
    assert "r_wrist_b0" in frames and "l_wrist_b0" not in frames
    assert "r_elbow_b0" in states.name and "l_elbow_b0" not in states.name
    clear, *markers = topics["/bonecast/markers"][0].markers
    counts = {marker.ns: len(marker.points) for marker in markers}
    assert (clear.action, counts) == (3, {"bones": 34, "joints": 19, "guesses": 4, "names": 0})


def test_events_go_out_as_text_and_as_gestures(tmp_path):
    events = [Event("raise_hand", 0, "left"), Event("raise_hand", 0, "right"), Event("leave", 5)]
    topics = bag_of(tmp_path, filmed(30, {0: REST_POSE}).replace(events=events))
    assert json.loads(topics["/bonecast/events"][2].data) == {
        "name": "leave",
        "person": 5,
        "stamp": 1,
    }
    assert [one.gesture for one in topics["/humans/bodies/b0/gesture"]] == [5]


@pytest.mark.parametrize("rotate", [0, 90])
def test_a_bag_of_depth_gives_people_in_the_sensors_frame_and_stamps(command, tmp_path, rotate):
    frame, truth = demo_frame()
    lens, depth, (x, y, z) = frame.camera, frame.depth, truth[0][[8, 16]].mean(axis=0)
    pinhole = lens.fx, lens.fy, lens.cx, lens.cy
    if rotate:  # the camera lies on its side
        depth, pinhole = np.rot90(depth), (lens.fy, lens.fx, lens.cy, lens.width - 1 - lens.cx)
        x, y = y, -x
    times = [1_800_000_000.123456789 + n / 30 for n in range(6)]
    with BagWriter(tmp_path / "drive", "mcap") as bag:
        bag.info("/cam/camera_info", pinhole, size=depth.shape[::-1])
        for seconds in times:
            bag.image("/cam/depth", seconds, np.ascontiguousarray(depth))
    outputs = "-o", tmp_path / "a.mcap", "-o", tmp_path / "a.jsonl"
    assert command("track", bag.file, "--rotate", rotate, *outputs).code == 0
    assert command("convert", tmp_path / "a.jsonl", "-o", tmp_path / "b.mcap").code == 0
    stamps = [m.header.stamp for m in read(tmp_path / "a.mcap")["/humans/bodies/tracked"]]
    assert [s.sec * 10**9 + s.nanosec for s in stamps] == [round(t * 1e9) for t in times]
    assert "/humans/bodies/b0/predicted_position" in read(tmp_path / "a.mcap")
    for name in ("a.mcap", "b.mcap"):
        topics = read(tmp_path / name)
        place, roi, skeleton = (
            topics[f"/humans/bodies/b0/{n}"][-1] for n in ("position", "roi", "skeleton2d")
        )
        assert place.header.frame_id == "optical"
        np.testing.assert_allclose(xyz(place.point), (x, y, z), atol=0.08)
        hips = np.mean([(p.x, p.y) for p in skeleton.skeleton[8:12:3]], axis=0)
        pixel = np.array([x, y]) / z * pinhole[:2] + pinhole[2:]
        np.testing.assert_allclose(hips, (pixel + 0.5) / depth.shape[::-1], atol=0.03)
        assert roi.xmin < hips[0] < roi.xmax and roi.ymin < hips[1] < roi.ymax


def test_a_bag_is_valid_while_it_grows_and_indexed_after_a_failure(tmp_path, monkeypatch):
    monkeypatch.setattr("bonecast.export.ros.bag._CHUNK", 20_000)
    with pytest.raises(BonecastError, match="no stamp"), open_writer(tmp_path / "a.mcap") as writer:
        for index in range(20):
            writer.add(filmed(index, {0: REST_POSE}))
        records = StreamReader(str(tmp_path / "a.mcap"), validate_crcs=True).records
        kinds = [type(record).__name__ for record in records]
        writer.add(filmed(-1, {}))
    assert kinds.count("Message") > 40 and kinds[-1] == "Footer"
    assert len(read(tmp_path / "a.mcap")["/tf"]) == 20
    with (tmp_path / "a.mcap").open("rb") as file:
        assert len(make_reader(file).get_summary().chunk_indexes) > 2


def test_a_frame_needs_somewhere_to_go(command):
    run = command("track", bonecast.__path__[0] + "/data/demo", "--ros-frame", "lens")
    assert run.code == 1 and "--ros-frame is for --ros" in run.err
