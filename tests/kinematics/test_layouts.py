"""Other layouts of joints, to and from ours."""

from dataclasses import replace

import numpy as np
import pytest

import bonecast
from bonecast import BonecastError, Camera
from bonecast.kinematics import REST_POSE, as_keypoints, from_keypoints
from tests.helpers.poses import AT, FLOOR, SPOT, Y, matrix, pose, posed, random_pose

FACE = "Nose LEye REye LEar REar"
LIMBS = "LShoulder RShoulder LElbow RElbow LWrist RWrist LHip RHip LKnee RKnee LAnkle RAnkle"
NAMES = {
    "coco17": "nose left_eye right_eye left_ear right_ear left_shoulder right_shoulder left_elbow "
    "right_elbow left_wrist right_wrist left_hip right_hip left_knee right_knee left_ankle "
    "right_ankle",
    "halpe26": f"{FACE} {LIMBS} Head Neck Hip LBigToe RBigToe LSmallToe RSmallToe LHeel RHeel",
    "body25": "Nose Neck RShoulder RElbow RWrist LShoulder LElbow LWrist MidHip RHip RKnee RAnkle "
    "LHip LKnee LAnkle REye LEye REar LEar LBigToe LSmallToe LHeel RBigToe RSmallToe RHeel",
    "mediapipe33": "nose left_eye_inner left_eye left_eye_outer right_eye_inner right_eye "
    "right_eye_outer left_ear right_ear mouth_left mouth_right left_shoulder right_shoulder "
    "left_elbow right_elbow left_wrist right_wrist left_pinky right_pinky left_index right_index "
    "left_thumb right_thumb left_hip right_hip left_knee right_knee left_ankle right_ankle "
    "left_heel right_heel left_foot_index right_foot_index",
    "smpl24": "pelvis left_hip right_hip spine1 left_knee right_knee spine2 left_ankle right_ankle "
    "spine3 left_foot right_foot neck left_collar right_collar head left_shoulder right_shoulder "
    "left_elbow right_elbow left_wrist right_wrist left_hand right_hand",
}
HANDS, FEET = {"left_hand", "right_hand"}, {"left_foot", "right_foot"}
LACKING = {"coco17": HANDS | FEET, "halpe26": HANDS, "body25": HANDS}
POSE2SIM = (
    "Hip RHip RKnee RAnkle RBigToe RSmallToe RHeel LHip LKnee LAnkle LBigToe LSmallToe LHeel "
    "Neck Head Nose RShoulder RElbow RWrist LShoulder LElbow LWrist"
)


def missing(poses):
    return {joint for joint, row in AT.items() if np.isnan(poses[..., row, :]).any()}


@pytest.mark.parametrize("layout", NAMES)
def test_each_point_has_its_name_and_side_and_says_if_it_is_derived(layout):
    points = as_keypoints(pose(REST_POSE), layout)
    assert points.joints == tuple(NAMES[layout].split())
    for name, place, is_derived in zip(
        points.joints, points.positions, points.derived, strict=True
    ):
        side = ("left" in name or name[0] == "L") - ("right" in name or name[0] == "R")
        assert np.sign(place[0]) == side, name
        assert is_derived != (np.abs(REST_POSE - place).max(axis=1) == 0).any(), name
    np.testing.assert_array_equal(points.seen, ~points.derived)


def test_derived_points_turn_with_their_bones():
    turned = posed(pelvis=matrix(Y, 90))  # facing +x
    points = as_keypoints(pose(turned), "halpe26")
    at = dict(zip(points.joints, points.positions, strict=True))
    assert at["Nose"][0] > 0.1 and at["LHeel"][0] < -0.05 and at["LBigToe"][0] > 0.18
    assert at["LSmallToe"][2] < at["LBigToe"][2] < 0  # the left side is now at -z


def test_a_midpoint_is_as_unsure_as_either_end():
    body = replace(pose(REST_POSE), confidence=np.where(np.arange(20) == AT["right_hip"], 0.1, 0.9))
    points = as_keypoints(body, "body25")
    assert points.confidence[points.joints.index("MidHip")] == 0.1


def test_pixels_need_a_camera():
    camera = Camera(width=640, height=480, fx=500, fy=400, cx=320, cy=240)
    body = pose(FLOOR.to_camera(REST_POSE + SPOT))
    x, y, z = body.positions[AT["right_wrist"]]
    assert as_keypoints(body, "coco17").pixels is None
    np.testing.assert_allclose(
        as_keypoints(body, "coco17", camera).pixels[10], (320 + 500 * x / z, 240 + 400 * y / z)
    )


@pytest.mark.parametrize("layout", NAMES)
def test_the_way_back_ends_near_the_start(layout):
    poses = np.array([random_pose(seed, 20) for seed in range(20)])
    back = from_keypoints([as_keypoints(pose(one), layout).positions for one in poses], layout)
    assert missing(back) == LACKING.get(layout, set())
    errors = np.linalg.norm(back - poses, axis=-1)
    assert np.nanmax(errors) < 0.06 and errors[:, [4, 5, 6, 8, 9, 10]].max() == 0


def test_a_lost_point_stands_in_for_nothing():
    points = as_keypoints(pose(REST_POSE), "coco17").positions
    points[11] = 0
    assert missing(from_keypoints(points, "coco17")) == HANDS | FEET | {
        "left_hip",
        "pelvis",
        "chest",
        "neck",
    }
    with pytest.raises(BonecastError, match=r"give \(\.\.\., 26, 3\)"):
        from_keypoints(points, "halpe26")
    with pytest.raises(BonecastError, match="coco17, halpe26"):
        from_keypoints(points, "coco")


def walk(layout):
    poses = np.array([REST_POSE + SPOT + (n / 60, 0, 0) for n in range(8)])
    return poses, np.array([as_keypoints(pose(one), layout).positions for one in poses])


@pytest.mark.parametrize("layout", NAMES)
def test_an_array_is_read_as_tracks(tmp_path, layout):
    poses, points = walk(layout)
    np.save(tmp_path / "a.npy", points * 1000)
    track = bonecast.read_tracks(tmp_path / "a.npy")[0]
    assert (track.space, missing(track.positions)) == ("world", LACKING.get(layout, set()))
    assert np.nanmax(np.abs(track.positions - poses)) < 0.02
    assert track.seen[0, AT["left_knee"]] and track.seen[0, AT["pelvis"]] == (layout == "smpl24")


@pytest.mark.parametrize(("layout", "names"), [("halpe26", POSE2SIM), *NAMES.items()])
def test_markers_are_read_and_converted(command, tmp_path, layout, names):
    (poses, points), names = walk(layout), names.split()
    points = points[:, [NAMES[layout].split().index(name) for name in names]]
    lines = [
        "PathFileType\t4\t(X/Y/Z)\tTrial_1_0-7.trc",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits",
        f"60\t60\t8\t{len(names)}\tm",
        "Frame#\tTime\t" + "\t\t\t".join(names) + "\t\t",
        "\t\t" + "\t".join(f"{axis}{n + 1}" for n in range(len(names)) for axis in "XYZ"),
        *("\t".join(map(str, [n, n / 60, *row.ravel()])) for n, row in enumerate(points)),
    ]
    (tmp_path / "a.trc").write_text("\n".join(lines))
    track = bonecast.read_tracks(tmp_path / "a.trc")[0]
    assert missing(track.positions) == LACKING.get(layout, set())
    assert np.nanmax(np.abs(track.positions - poses)) < 0.02
    outputs = [
        word for end in ("bvh", "glb", "angles.csv") for word in ("-o", tmp_path / f"b.{end}")
    ]
    run = command("convert", tmp_path / "a.trc", *outputs)
    assert run.code == 0, run.err
    assert (tmp_path / "b.bvh").exists()
