import gzip
import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast import read_tracks
from bonecast.export import open_writer
from bonecast.export.formats import bvh
from bonecast.export.formats.bvh import parse_bvh, read_bvh
from bonecast.geometry import rotations as q
from bonecast.kinematics import REST_POSE
from bonecast.system.errors import BonecastError
from tests.helpers.poses import LEFT_HAND_UP, X, Y, filmed, matrix

TEXT = """HIERARCHY
ROOT Hips {
  OFFSET 0 1 0
  CHANNELS 5 Xposition Yposition Zposition Zrotation Xrotation
  JOINT Left Arm {
    OFFSET 2 0 0
    CHANNELS 1 Yrotation
    End Site { OFFSET 0 0 3 }
  }
}
MOTION
Frames: 2
Frame Time: 0.05
0 0 0 0 0 0
1 2 3 90 90 90
"""
WORDS = TEXT.split()
ODD = st.sampled_from([*WORDS, "", "-1", "nan", "1e999", "1e308", "9" * 30]) | st.text(max_size=4)


def test_the_hierarchy_and_motion_are_read():
    clip = parse_bvh(TEXT)
    assert (clip.names, clip.parents) == (["Hips", "Left Arm", "Site"], [-1, 0, 1])
    assert (clip.frame_time, clip.values[1].tolist()) == (0.05, [1, 2, 3, 90, 90, 90])
    assert clip.rest_positions().tolist() == [[0, 1, 0], [2, 1, 0], [2, 1, 3]]


def test_rotations_multiply_in_the_order_of_the_channels():
    hips, arm, _ = parse_bvh(TEXT).global_rotations()[1]
    np.testing.assert_allclose(hips @ (0, 0, 1), (1, 0, 0), atol=1e-12)
    np.testing.assert_allclose(arm @ (0, 0, 1), (0, 1, 0), atol=1e-12)


def test_a_compressed_file_from_windows_is_read(tmp_path):
    content = gzip.compress(TEXT.lower().replace("\n", "\r\n").encode("utf-8-sig"))
    (path := tmp_path / "a.bvh.gz").write_bytes(content)
    np.testing.assert_array_equal(read_bvh(path).values, parse_bvh(TEXT).values)
    path.write_bytes(content[:-20])
    with pytest.raises(BonecastError, match=r"a\.bvh\.gz: .*export it again"):
        read_bvh(path)


def test_a_huge_file_is_refused_before_parsing(tmp_path, monkeypatch):
    monkeypatch.setattr(bvh, "MAX_CHARACTERS", len(TEXT) - 1)
    (tmp_path / "a.bvh").write_text(TEXT)
    with pytest.raises(BonecastError, match="larger than"):
        read_bvh(tmp_path / "a.bvh")


def test_a_small_file_cannot_ask_for_gigabytes_of_rotations():
    text = TEXT.replace("End Site { OFFSET 0 0 3 }", "End Site { OFFSET 0 0 3 } " * 5000)
    text = text.replace("Frames: 2", "Frames: 5002") + "0 0 0 0 0 0\n" * 5000
    with pytest.raises(BonecastError, match="5002 frames of 5002 joints"):
        parse_bvh(text)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Frames: 2", "Frames: 2000000000", "promises 2000000000 frames"),
        ("CHANNELS 1", "CHANNELS 2000000000", "unknown channel"),
        ("0.05", "0", "frame time of 0"),
        ("90 90 90", "90 nan 90", "not finite"),
        ("}\nMOTION", "MOTION", "never closed"),
        (TEXT[TEXT.index("MOTION") :], "", "ends before its motion"),
    ],
    ids=["frames", "channels", "time", "nan", "open", "cut"],
)
def test_faults_are_named(old, new, message):
    with pytest.raises(BonecastError, match=message):
        parse_bvh(TEXT.replace(old, new))


@given(st.dictionaries(st.integers(0, len(WORDS) - 1), ODD, max_size=3))
def test_any_damage_gives_true_rotations_or_our_error(changes):
    with suppress(BonecastError):
        clip = parse_bvh(" ".join(changes.get(at, word) for at, word in enumerate(WORDS)))
        np.testing.assert_allclose(np.linalg.det(clip.global_rotations()), 1)


def foreign(path, poses, scale=1.0, axes=None):
    """Our BVH with other names, in another unit and in other axes, at rest as well."""
    axes = np.eye(3) if axes is None else axes
    with open_writer(path) as writer:
        for n, pose in enumerate(poses):
            writer.add(filmed(n, {0: pose}))
    head, _, motion = path.read_text().partition("Frame Time: ")
    time, *rows = motion.splitlines()

    def offset(match):
        return "OFFSET {} {} {}".format(*scale * axes @ np.array(match[1].split(), float))

    head = re.sub(r"(ROOT|JOINT) ", r"\1 rig:", re.sub(r"OFFSET(.*)", offset, head))
    values = np.loadtxt(rows).reshape(len(rows), -1, 3)
    z, x, y = np.moveaxis(values[:, 1:], -1, 0)
    turns = axes @ q.matrix_about(2, z) @ q.matrix_about(0, x) @ q.matrix_about(1, y) @ axes.T
    values[:, 0] = scale * values[:, 0] @ axes.T
    values[:, 1:] = q.euler_angles(q.from_matrix(turns), "ZXY")
    lines = [" ".join(map(str, row.ravel())) for row in values]
    path.write_text("\n".join([f"{head}Frame Time: {time}", *lines]))
    return path


@pytest.mark.parametrize("scale", [1, 0.01, 10, 1 / 2.54], ids=["cm", "m", "mm", "inches"])
@pytest.mark.parametrize("axes", [None, matrix(X, 90)], ids=["y up", "z up"])
@pytest.mark.parametrize(
    "pose",
    [LEFT_HAND_UP, REST_POSE @ matrix(X, -90).T + 0.1 * Y],
    ids=["standing", "on the floor"],
)
def test_the_unit_and_the_way_up_are_found(tmp_path, scale, axes, pose):
    poses = [pose + 0.01 * n * X for n in range(3)]
    wanted = read_tracks(foreign(tmp_path / "a.bvh", poses), layout="world", bvh_unit=0.01)[0]
    found = read_tracks(foreign(tmp_path / "b.bvh", poses, scale, axes))[0]
    np.testing.assert_allclose(found.positions, wanted.positions, atol=1e-6)


def test_somebody_on_a_bed_has_y_up_if_the_rest_pose_does_and_is_otherwise_in_doubt(tmp_path):
    poses = [REST_POSE @ matrix(X, 90).T + 0.7 * Y] * 2
    heights = read_tracks(foreign(tmp_path / "a.bvh", poses))[0].positions[..., 1]
    np.testing.assert_allclose(heights, 0.7, atol=0.2)
    with pytest.raises(BonecastError, match="either y is up or z is"):
        read_tracks(foreign(tmp_path / "b.bvh", poses, axes=matrix(X, 90)))


def test_a_toddler_in_centimetres_is_not_taken_for_an_adult_in_inches(tmp_path):
    toddler = REST_POSE * 0.6
    toddler[np.r_[9:12, 17:20], 1] += [0.06, 0.12, 0.12] * 2
    path = foreign(tmp_path / "a.bvh", [toddler] * 2)
    with pytest.raises(BonecastError, match="give `bvh_unit`"):
        read_tracks(path)
    assert np.ptp(read_tracks(path, bvh_unit=0.01)[0].positions[..., 1]) < 0.9
