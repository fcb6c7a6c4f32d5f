import numpy as np
import pytest

from bonecast import JOINTS, BonecastError
from bonecast.kinematics import armature
from bonecast.train.synth import locomotion, mocap
from tests.helpers.puppets import puppet, puppet_bvh

STILL = np.zeros((10, len(armature.SEGMENTS), 3))


@pytest.fixture
def folder(tmp_path):
    for subject in range(12):
        for take in range(2):
            (tmp_path / f"{subject}_{take}.bvh").write_text(puppet_bvh(STILL))
    return tmp_path


def names(folder, split):
    return [path.name for path in mocap.list_clips(folder, split)]


def test_subjects_are_never_in_both_splits(folder):
    train, test = ({n.split("_")[0] for n in names(folder, split)} for split in ("train", "test"))
    assert (len(train), len(test)) == (10, 2) and not train & test


@pytest.mark.parametrize(
    "index",
    [
        "file,split\n3_0.bvh,test\n4_0.bvh,train\n",
        "\ufeffMy clips\r\n\r\nSplit;File\r\nTest; 3_0.bvh\r\n;\r\ntrain;4_0.bvh\r\n",
    ],
)
def test_an_index_decides_the_split(folder, index):
    (folder / "index.csv").write_bytes(index.encode())
    assert names(folder, "test") == ["3_0.bvh"]
    assert len(names(folder, "train")) == 23


@pytest.mark.parametrize(
    ("index", "message"),
    [("name\na\n", "split"), ("file,split\n3_0.bvh,tset\n", "tset"), ("file,split\nx,test\n", "x")],
)
def test_a_wrong_index_is_refused(folder, index, message):
    (folder / "index.csv").write_text(index)
    with pytest.raises(BonecastError, match=f"index.csv.*{message}"):
        names(folder, "train")


def test_a_folder_without_clips_is_refused(tmp_path):
    with pytest.raises(BonecastError, match=r"no \.bvh"):
        names(tmp_path, "train")


def test_a_missing_joint_is_named(tmp_path):
    (tmp_path / "a.bvh").write_text(puppet_bvh(STILL).replace("LeftForeArm", "Wing"))
    with pytest.raises(BonecastError, match="no joint for the left forearm"):
        mocap.read_motion(tmp_path / "a.bvh")


def test_repeated_poses_count_once(tmp_path):
    degrees = STILL.copy()
    degrees[5:, armature.INDEX["left_upper_arm"], 0] = 80
    (tmp_path / "a.bvh").write_text(puppet_bvh(degrees))
    poses, shares = mocap.read_poses([tmp_path / "a.bvh"], lambda *_: None)
    assert len(poses) == 2 and shares.sum() == pytest.approx(1)


def test_a_raised_left_arm_shows_on_the_images_right(tmp_path):
    degrees = STILL.copy()
    degrees[:, armature.INDEX["left_upper_arm"], 0] = 60
    degrees[:, 0, 2] = 130  # the video turns them to the camera
    (tmp_path / "a.bvh").write_text(puppet_bvh(degrees))
    shots = list(locomotion.play([tmp_path / "a.bvh"], puppet(), start=0, seed=0, sensor="stereo"))
    at = dict(zip(JOINTS, shots[0].joints[0], strict=True))
    assert len(shots) == 12
    assert at["left_wrist"][0] > 0.3 and at["left_wrist"][1] < at["right_wrist"][1] - 0.3
