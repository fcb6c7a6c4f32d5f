"""Joint orders, units and axes that a file does not state."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bonecast import BonecastError, read_tracks
from bonecast.kinematics import REST_POSE, as_kinect
from bonecast.kinematics.layouts import READINGS
from bonecast.scene.skeleton import JOINTS
from tests.helpers.poses import AT, X, Y, Z, matrix, pose
from tests.helpers.walkers import STANDING, exercising, write_tracks

SEEN = np.array([exercising(frame / 10) for frame in range(8)])
IN_WORLD = REST_POSE + np.array([0.5, 0, -3])
LYING_IN_WORLD = REST_POSE @ matrix(X, -90).T + np.array([0, 0.1, -2])


def turned(axis, degrees):
    """The person in view, turned about their pelvis."""
    return (SEEN - STANDING[0]) @ matrix(axis, degrees).T + STANDING[0]


def kinect(layout):
    return np.array([as_kinect(pose(positions), layout).positions for positions in SEEN])


@pytest.fixture
def read(tmp_path):
    def read(poses, **options):
        np.save(tmp_path / "a.npy", poses)
        return read_tracks(tmp_path / "a.npy", **options)[0]

    return read


@pytest.mark.parametrize("layout", ["v1", "v2", "azure"])
@pytest.mark.parametrize("is_named", [False, True])
def test_a_kinects_array_reads_as_what_it_was_made_from(read, layout, is_named):
    track = read(kinect(layout), layout=layout if is_named else None)
    np.testing.assert_allclose(track.positions, SEEN, atol=1e-12)
    assert track.space == "camera"


@pytest.mark.parametrize("layout", ["v1", "v2", "azure"])
def test_a_csv_with_a_kinects_names_reads_likewise(tmp_path, layout):
    names = as_kinect(pose(STANDING), layout).joints
    rows = [
        f"{frame},{frame * 33},4,{name},{x},{y},{z}\n"
        for frame, joints in enumerate(kinect(layout))
        for name, (x, y, z) in zip(names, joints, strict=True)
    ]
    (tmp_path / "a.csv").write_text("frame,time,person,joint,x,y,z\n" + "".join(rows))
    np.testing.assert_allclose(read_tracks(tmp_path / "a.csv")[4].positions, SEEN, atol=1e-12)


@settings(max_examples=20)
@given(
    unit=st.sampled_from([1, 100, 1000]),
    y=st.sampled_from([1, -1]),
    is_v1_order=st.booleans(),
    heading=st.floats(0, 360),
)
def test_order_unit_and_y_up_are_each_undone(read, unit, y, is_v1_order, heading):
    truth = turned(Y, heading)
    order = np.argsort(list(READINGS["v1"].rows.values())) if is_v1_order else slice(None)
    track = read(truth[:, order] * (1, y, 1) * unit)
    np.testing.assert_allclose(track.positions, truth, atol=1e-12)


def test_a_csv_without_a_space_column_may_have_y_up_in_millimetres(tmp_path):
    path = write_tracks(tmp_path / "a.csv", {0: SEEN * (1000, -1000, 1000)})
    np.testing.assert_allclose(read_tracks(path)[0].positions, SEEN, atol=1e-7)


@pytest.mark.parametrize(
    ("poses", "space"),
    [
        (turned(Z, 90) + np.array([0, 1, 0]), "camera"),
        (turned(X, -90) + np.array([0, 1, 0]), "camera"),
        (turned(X, 90) + np.array([0, 1, 0]), "camera"),
        (np.concatenate([SEEN, turned(Z, 180), turned(Z, 180)]), "camera"),
        (SEEN - SEEN[:, :1], "camera"),
        ([IN_WORLD], "world"),
        ([REST_POSE], "world"),
        ([LYING_IN_WORLD], "world"),
        ([IN_WORLD * (-1, -1, 1) + (0, 1.6, 0)], "world"),
    ],
)
def test_lying_handstands_and_world_space_are_left_alone(read, poses, space):
    track = read(poses)
    np.testing.assert_array_equal(track.positions, poses)
    assert track.space == space


def test_z_up_and_left_handed_worlds_become_ours(read):
    for theirs in IN_WORLD @ matrix(X, 90).T, IN_WORLD * (1, 1, -1) - (0, 0, 3):
        track = read([theirs])
        np.testing.assert_allclose(
            np.diff(track.positions[0], axis=0), np.diff(IN_WORLD, axis=0), atol=1e-9
        )
        assert track.space == "world"


@pytest.mark.parametrize(
    ("poses", "message", "layout"),
    [
        (turned(Z, 180), "upside down", "camera"),
        ([IN_WORLD + 6 * Z], "upside down", "world"),
        ([LYING_IN_WORLD + 6 * Z], "lies level", "world"),
        (SEEN * (-1, 1, 1), "mirrored", "camera"),
    ],
)
def test_what_has_two_readings_is_refused_until_the_layout_is_given(read, poses, message, layout):
    with pytest.raises(BonecastError, match=f"{message}.*`layout"):
        read(poses)
    track = read(poses, layout=layout)
    np.testing.assert_array_equal(track.positions, poses)
    assert track.space == layout


def test_an_unknown_order_is_refused(read):
    with pytest.raises(BonecastError, match="human proportions"):
        read(SEEN[:, np.argsort(JOINTS)])
    with pytest.raises(BonecastError, match="joints of `layout=v1`"):
        read(SEEN, layout="v1")


@pytest.mark.parametrize("name", ["a.npy", "a.csv"])
def test_joints_written_as_zeros_are_missing(tmp_path, name):
    poses = SEEN.copy()
    poses[2] = poses[5, AT["left_hand"]] = poses[6, AT["pelvis"]] = 0
    np.save(tmp_path / "a.npy", poses)
    write_tracks(tmp_path / "a.csv", {0: poses})
    track, lost = read_tracks(tmp_path / name)[0], ~poses.any(axis=2)
    np.testing.assert_allclose(track.positions, np.where(lost[..., None], np.nan, SEEN), atol=1e-5)
    assert not track.seen[lost].any()


def test_real_trackers_streams_are_left_alone(real_data):
    paths = sorted((real_data / "motion").glob("*/*.npy"))
    assert paths
    for path in paths:
        np.testing.assert_array_equal(read_tracks(path)[0].positions, np.load(path))
