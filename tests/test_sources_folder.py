import numpy as np
import pytest
from PIL import Image

from bonecast.errors import BonecastError
from bonecast.sources import find_clips, open_depth


@pytest.mark.parametrize("pattern", ["depth/{:06d}.png", "take2_{}.png"])
def test_frames_come_in_order_with_their_index_and_time(write_clip, pattern):
    recording = open_depth(str(write_clip({10: 3000, 2: 2000, 0: 1000}, pattern=pattern)))
    assert (len(recording), recording.fps, recording.camera.width) == (3, 10, 32)
    for _ in range(2):
        frames = [(frame.index, frame.time, frame.millimetres[0, 0]) for frame in recording]
        assert frames == [(0, 0, 1000), (2, 0.2, 2000), (10, 1, 3000)]


def test_the_time_of_a_still_is_its_index(write_clip):
    assert [frame.time for frame in open_depth(write_clip({3: 900, 7: 900}, fps=0))] == [3, 7]


def test_frames_before_a_damaged_one_are_delivered(write_clip):
    clip = write_clip({0: 0, 1: 2000})
    (clip / "depth/000002.png").write_bytes(b"")
    frames = iter(open_depth(clip))
    assert [next(frames).index, next(frames).index] == [0, 1]
    with pytest.raises(BonecastError, match=r"000002\.png is damaged"):
        next(frames)


def test_a_frame_that_vanishes_is_named(write_clip):
    recording = open_depth(write_clip({0: 2000, 1: 2000}))
    (recording.path / "depth/000001.png").unlink()
    with pytest.raises(BonecastError, match=r"cannot read .*000001\.png"):
        list(recording)


def test_a_wrong_size_is_refused_at_once(write_clip):
    clip = write_clip({})
    Image.fromarray(np.full((12, 16), 2000, np.uint16)).save(clip / "depth/000000.png")
    with pytest.raises(BonecastError, match=r"000000\.png: .* 16x12 but the camera is 32x24"):
        open_depth(clip)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("nowhere", "does not exist"),
        ("clip/camera.json", "is a file"),
        ("clip", "no numbered PNG"),
        ("clip/depth", "give the folder above it"),
        (".", "give one of the clips in it"),
        ("bare", r'no camera\.json; write one .*"fx"'),
    ],
)
def test_what_is_not_a_clip_gets_advice(write_clip, tmp_path, source, message):
    write_clip({})
    (tmp_path / "bare").mkdir()
    with pytest.raises(BonecastError, match=message):
        open_depth(tmp_path / source)


def test_a_clip_owns_its_frames_camera_and_labels(write_clip, tmp_path):
    clip = write_clip({0: 2000})
    (tmp_path / "link").symlink_to(clip / "camera.json")
    recording = open_depth(clip)
    for name in ("camera.json", "joints.csv", "depth/../people.json", "depth/9.png", "../link"):
        assert recording.owns(clip / name)
    assert not recording.owns(clip / "tracks.csv")
    assert not recording.owns(tmp_path / "joints.csv")


def test_clips_are_found_at_and_below_a_folder(write_clip, tmp_path):
    clips = [write_clip({}, name=name) for name in ("a/deep/one", "a/two", "b")]
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert find_clips(tmp_path) == clips
    assert find_clips(clips[2]) == [clips[2]]
    with pytest.raises(BonecastError, match="not a folder"):
        find_clips(tmp_path / "nowhere")


def test_every_real_clip_opens(real_data):
    clips = find_clips(real_data / "depth")
    assert clips
    for clip in clips:
        recording = open_depth(clip)
        assert len(recording) == len(list(clip.glob("depth/*.png")))
