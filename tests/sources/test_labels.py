import numpy as np
import pytest

from bonecast.scene.skeleton import CHEST, JOINTS
from bonecast.sources import find_clips, open_depth, read_joint_labels, read_people_counts
from bonecast.sources.labels import read_labelled_people, read_part_labels
from bonecast.system.errors import BonecastError

HEADER = "frame,person,joint,x,y,z\n"


def test_absent_files_give_none(tmp_path):
    assert read_joint_labels(tmp_path) is None
    assert read_people_counts(tmp_path) is None


def test_joints_are_grouped_by_frame_and_person(tmp_path):
    rows = "4,9,torso,1,2,3\n4,2,spine,4,5,6\n1,9,head,7,8,9\n1,9,neck,1,,1\n"
    (tmp_path / "joints.csv").write_text(HEADER + rows)
    labels = read_joint_labels(tmp_path)
    assert [(frame, poses.shape) for frame, poses in labels.items()] == [
        (1, (1, 20, 3)),
        (4, (2, 20, 3)),
    ]
    assert labels[4][:, CHEST].tolist() == [[4, 5, 6], [1, 2, 3]]
    assert labels[1][0, JOINTS.index("head")].tolist() == [7, 8, 9]
    assert np.isfinite(labels[1]).sum() == 3


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,0,nose,0,0,2\n", "line 2: joint is 'nose'; give one of pelvis"),
        ("0,0,head,30,-520,2914\n", "give metres"),
        ("0,0,chest,0,0,2\n0,0,spine,0,0,2\n", "line 3: a second chest"),
    ],
)
def test_bad_joints_are_named(tmp_path, rows, message):
    (tmp_path / "joints.csv").write_text(HEADER + rows)
    with pytest.raises(BonecastError, match=message):
        read_joint_labels(tmp_path)


def test_counts_are_keyed_by_frame(tmp_path):
    (tmp_path / "people.json").write_text('{"10": 0, "000002": 3.0}')
    assert list(read_people_counts(tmp_path).items()) == [(2, 3), (10, 0)]


@pytest.mark.parametrize(
    "text", ['{"a": 1}', '{"0": -1}', '{"0": 1.5}', '{"0": true}', '{"0": 1, "00": 2}']
)
def test_bad_counts_name_the_file(tmp_path, text):
    (tmp_path / "people.json").write_text(text)
    with pytest.raises(BonecastError, match=r"people\.json"):
        read_people_counts(tmp_path)


def test_real_labels_are_read(real_data):
    assert len(read_joint_labels(real_data / "depth/itop/side")) == 60
    assert read_people_counts(real_data / "depth/scenes/five_people") == {0: 5}
    for clip in find_clips(real_data / "depth"):
        joints = read_joint_labels(clip) or read_labelled_people(clip, in_pixels=True)
        assert clip.parent.name == "busy" or joints or read_people_counts(clip)


def test_a_damaged_part_map_says_what_to_give(write_clip):
    clip = write_clip({0: 2000})
    (clip / "parts").mkdir()
    (clip / "parts/000000.png").write_text("unreadable")
    with pytest.raises(BonecastError, match="is no part map; give an 8-bit image"):
        read_part_labels(clip, next(iter(open_depth(clip))))
