"""Poses from TUM files and from /tf, and in clips."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast import BonecastError, Camera, DepthFrame, open_depth
from bonecast.geometry import rigid
from bonecast.geometry.rotations import Y, Z, matrix_about, matrix_from_vectors
from bonecast.sources import ClipWriter
from bonecast.sources.trajectory import pose_at, to_pose, to_row
from tests.helpers.depth_files import BagWriter, png, scenes

CAMERA = Camera(width=32, height=24, fx=30, fy=31, cx=15, cy=11)
OPTICAL = (0.1, 0, 1.2, -0.5, 0.5, -0.5, 0.5)  # ROS's turn from a link's axes to a camera's


def driving(time):
    """A metre a second along x, and 90 degrees a second about z, written out without the code."""
    angle = np.pi / 4 * time
    return time, 0.0, 0.0, 0.0, 0.0, float(np.sin(angle)), float(np.cos(angle))


def true_pose(time):
    return rigid.compose(matrix_about(Z, 90 * time), (time, 0, 0))


def tum(times, form="{} {} {} {} {} {} {} {}\n", unit=1.0, start=0.0):
    return "".join(form.format(unit * (start + t), *driving(t)) for t in map(float, times))


@pytest.fixture
def clip(tmp_path):
    with ClipWriter(tmp_path / "clip", fps=10) as writer:
        for n, depth in enumerate(scenes(10)):
            writer.write(DepthFrame(depth, CAMERA, n / 10))
    return tmp_path / "clip"


def assert_driving(frames, start=0.0, before=None):
    assert frames
    for frame in frames:
        wanted = true_pose(frame.time - start) @ (np.eye(4) if before is None else before)
        np.testing.assert_allclose(frame.pose, wanted, atol=1e-4)


@given(st.lists(st.floats(-3, 3), min_size=6, max_size=6))
def test_a_pose_survives_its_row_with_either_sign(numbers):
    pose = rigid.compose(matrix_from_vectors(np.array(numbers[:3])), numbers[3:])
    row = np.array(to_row(pose))
    np.testing.assert_allclose(to_pose(row), pose, atol=1e-9)
    rows = np.array([row, row * (1, 1, 1, -1, -1, -1, -1)])
    np.testing.assert_allclose(pose_at(np.array([0, 0.1]), rows, 0.05), pose, atol=1e-9)


TIMES = np.arange(-0.013, 1, 0.02)


@pytest.mark.parametrize(
    "text",
    [
        "# ground truth\n# timestamp tx ty tz qx qy qz qw\n" + tum(TIMES),
        "\ufefft,x,y,z,qx,qy,qz,qw\r\n" + tum(TIMES, "{},{},{},{},{},{},{},{}\r\n"),
        tum(TIMES, "{};{};{};{};{};{};{};{}\n").replace(".", ","),
        tum(TIMES[::-1], unit=1000),
        tum(np.arange(10) / 10, unit=10),
        tum(TIMES) + "1.1 0.3",
    ],
    ids=["TUM", "CSV", "decimal commas", "ms, backwards", "frame numbers", "cut short"],
)
def test_a_trajectory_is_interpolated_to_each_frame(clip, tmp_path, text):
    (file := tmp_path / "path.txt").write_bytes(text.encode())
    recording = open_depth(clip, poses=file)
    assert_driving(list(recording))
    assert recording.poses == "path.txt" and recording.owns(file)


def test_a_gap_in_a_trajectory_is_not_filled(clip, tmp_path):
    (file := tmp_path / "path.txt").write_text(tum([0.1, 0.15, 0.2, 0.8, 0.85]))
    assert [f.index for f in open_depth(clip, poses=file) if f.pose is not None] == [1, 2, 8]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no poses"),
        ("1 0 0 0 0 1 0 0 0 0 1 0\n", "line 1 is no pose"),
        (tum([0]) + "1 0 0 0 1 1 1 1\n", "line 2 is no pose"),
        (tum(TIMES, start=1.3e9), "put it on their clock"),
        ("".join(f"{n / 10} {n * 50} 0 0 0 0 0 1\n" for n in range(9)), "positions in metres"),
    ],
)
def test_what_is_no_trajectory_for_the_frames_is_refused(clip, tmp_path, text, message):
    (file := tmp_path / "path.txt").write_text(text)
    with pytest.raises(BonecastError, match=message):
        open_depth(clip, poses=file)


def test_a_missing_trajectory_is_named(clip):
    with pytest.raises(BonecastError, match=r"'gone\.txt'; give a TUM"):
        open_depth(clip, poses="gone.txt")


@pytest.mark.parametrize("rotate", [90, 180, 270])
def test_turning_the_image_leaves_its_points_where_they_are(clip, tmp_path, rotate):
    (file := tmp_path / "path.txt").write_text(tum(TIMES))

    def points(turn):
        frame = list(open_depth(clip, poses=file, rotate=turn))[4]
        rays = frame.camera.rays(frame.camera.pixel_grid())
        return rigid.apply(frame.pose, rays * frame.depth[..., None] / 1000)

    np.testing.assert_allclose(points(rotate), np.rot90(points(0), -rotate // 90), atol=1e-9)


def test_tums_own_layout_brings_its_ground_truth(tmp_path):
    (tmp_path / "depth").mkdir()
    names = [f"{1.3e9 + n / 10:.6f}" for n in range(3)]
    for name, depth in zip(names, scenes(3), strict=True):
        (tmp_path / f"depth/{name}.png").write_bytes(png(depth * 5))
    lines = "".join(f"{name} depth/{name}.png\n" for name in names)
    (tmp_path / "depth.txt").write_text(f"# depth maps\n{lines}")
    (tmp_path / "groundtruth.txt").write_text(tum(TIMES, start=1.3e9))
    assert_driving(list(open_depth(tmp_path)), start=1.3e9)
    assert all(frame.pose is None for frame in open_depth(tmp_path, poses="none"))


@pytest.mark.parametrize("step", [1 / 30, 1])
def test_a_clip_keeps_each_frames_pose_or_its_lack(tmp_path, step):
    poses = [None, true_pose(0.3), None, rigid.compose(matrix_about(Y, 180), (1e5, 2, 3)), None]
    with ClipWriter(tmp_path / "clip", fps=30) as writer:
        for n, pose in enumerate(poses):
            writer.write(DepthFrame(scenes(1)[0], CAMERA, 5 + n * step, pose=pose))
    for frame, pose in zip(open_depth(tmp_path / "clip"), poses, strict=True):
        assert frame.pose is None if pose is None else np.abs(frame.pose - pose).max() < 1e-9


def robot_bag(path, kind, fixed="odom", is_static_repeated=False, silence=(0, 0)):
    """Six seconds. Transforms are stamped between the images, and recorded 0.1 s late."""
    with BagWriter(path, kind) as bag:
        bag.info("/camera/camera_info")
        mount = [("base_link", "/optical", OPTICAL)]
        if not is_static_repeated:
            bag.transforms("/tf_static", 99, mount)
        for tick in range(-60, 360):
            time = tick / 50
            links = [
                ("map", fixed, (0, 5, 0, 0, 0, 0, 1)),
                (fixed, "base_link", driving(time + 0.007)),
            ]
            links += mount * (is_static_repeated and tick % 50 == 25 and 0 < tick < 300)
            if not silence[0] < time < silence[1]:
                bag.transforms("/tf", 100.1 + time, links[fixed != "odom" :], stamp=100.007 + time)
            if 0 <= tick < 300 and tick % 10 == 0:
                bag.image("/camera/depth", 100 + time, scenes(1)[0])
    return bag.path


MOUNT = np.array([[0, 0, 1, 0.1], [-1, 0, 0, 0], [0, -1, 0, 1.2], [0, 0, 0, 1]])


@pytest.mark.parametrize(("kind", "repeated"), [("bag-lz4", True), ("db3", False), ("mcap", False)])
def test_a_bags_tf_places_the_camera_in_odom(tmp_path, kind, repeated):
    path = robot_bag(tmp_path / "robot", kind, is_static_repeated=repeated)
    recording = open_depth(path)
    assert recording.poses == "/tf, in odom"
    assert_driving(list(recording), 100, MOUNT)
    assert_driving(list(recording.frames(seconds=4.5)), 100, MOUNT)
    in_map = next(iter(open_depth(path, poses="/map")))
    np.testing.assert_allclose(in_map.pose[:3, 3], (0.1, 5, 1.2), atol=1e-4)
    with pytest.raises(BonecastError, match="or base_link, or odom, or map"):
        open_depth(path, poses="earth")


def test_tf_that_falls_silent_or_reaches_no_fixed_frame_gives_no_pose(tmp_path):
    frames = list(open_depth(robot_bag(tmp_path / "gap", "mcap", silence=(1.9, 2.7))))
    assert [frame.index for frame in frames if frame.pose is None] == [10, 11, 12, 13]
    recording = open_depth(robot_bag(tmp_path / "loose", "mcap", fixed="chassis"))
    assert recording.poses is None and all(frame.pose is None for frame in recording)
