import json

import numpy as np
import pytest
from PIL import Image

from bonecast.sources import find_clips, open_depth
from bonecast.system.errors import BonecastError
from tests.helpers.depth_files import PINHOLE, depths, scenes

FRAMES = scenes(3)
OPEN3D = {"width": 32, "height": 24, "intrinsic_matrix": [30, 0, 0, 0, 31, 0, 15, 11, 1]}


def save(folder, names, frames=FRAMES):
    folder.mkdir(exist_ok=True)
    for name, frame in zip(names, frames, strict=False):
        Image.fromarray(frame).save(folder / name)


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
    with pytest.raises(BonecastError, match=r"frame 0 is 16x12 but the camera is 32x24"):
        open_depth(clip)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("nowhere", "does not exist"),
        ("clip/camera.json", "not a kind of file that holds depth"),
        ("clip", "no numbered depth images"),
        (".", "give one of the clips in it"),
        ("bags", r"recordings in it, such as .*a\.mcap"),
    ],
)
def test_what_is_not_a_clip_gets_advice(write_clip, tmp_path, source, message):
    write_clip({})
    (tmp_path / "bags").mkdir()
    (tmp_path / "bags/a.mcap").touch()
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


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        *(
            ("depth/{}.png", name)
            for name in ("times.csv", "depth.txt", "INDEX.txt", "parts/0.png")
        ),
        *(("{}.png", name) for name in ("times.csv", "7.png", "7.npy", "depth/tracks.csv")),
    ],
)
def test_a_clip_owns_the_files_that_would_join_it(write_clip, pattern, name):
    clip = write_clip({0: 2000}, pattern=pattern)
    assert open_depth(clip).owns(clip / name) and not open_depth(clip).owns(clip / "out/a.csv")


def test_bare_frames_own_the_camera_file_that_they_lack(tmp_path):
    save(tmp_path / "depth", ["0.png"])
    recording = open_depth(tmp_path / "depth", camera=PINHOLE, depth_scale=0.001)
    assert recording.owns(tmp_path / "camera.json") and recording.owns(
        tmp_path / "depth/camera.json"
    )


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


def test_the_depth_folder_or_one_frame_finds_the_clips_camera(write_clip):
    clip = write_clip({0: 1000, 1: 2000})
    assert len(open_depth(clip / "depth")) == 2
    (frame,) = open_depth(clip / "depth/000001.png")
    assert (frame.depth[0, 0], frame.camera.fx) == (2000, 30)


def test_colour_and_infrared_beside_the_depth_are_left_out(tmp_path):
    save(tmp_path, ["depth_1.png", "depth_2.png", "depth_10.png"])
    save(tmp_path, ["colour_1.png", "1.jpg"], np.zeros((2, 24, 32, 3), np.uint8))
    save(tmp_path, ["ir_1.png"], FRAMES * 2)
    recording = open_depth(tmp_path, camera=PINHOLE, depth_scale=0.001)
    np.testing.assert_array_equal(depths(recording), FRAMES)
    save(tmp_path, ["depth_filled_1.png"])
    with pytest.raises(BonecastError, match="more than one series"):
        open_depth(tmp_path, camera=PINHOLE, depth_scale=0.001)


def test_a_folder_of_arrays(tmp_path):
    for number, frame in zip((1, 2, 10), FRAMES, strict=True):
        np.save(tmp_path / f"{number}.npy", frame / 1000)
    np.testing.assert_array_equal(depths(open_depth(tmp_path, camera=PINHOLE)), FRAMES)


def test_each_unknown_names_its_flag(tmp_path, caplog):
    save(tmp_path, ["0.png", "1.png"])
    with pytest.raises(BonecastError, match="give `camera`"):
        open_depth(tmp_path)
    for name in ("intrinsic.json", "color.json"):
        (tmp_path / name).write_text(json.dumps(OPEN3D))
    with pytest.raises(BonecastError, match="give `depth_scale`"):
        open_depth(tmp_path)
    recording = open_depth(tmp_path, depth_scale=0.001)
    assert (recording.camera.cy, recording.fps) == (11, 0) and "`rate`" in caplog.text
    assert recording.owns(tmp_path / "intrinsic.json")
    (tmp_path / "other.json").write_text(json.dumps(OPEN3D))
    with pytest.raises(BonecastError, match="choose one with `camera`"):
        open_depth(tmp_path, depth_scale=0.001)


@pytest.mark.parametrize("stems", [["1305031102.160407", "1305031102.200407"], ["1", "2"]])
def test_tums_layout_gives_the_unit_and_times(tmp_path, stems):
    times = [1305031102.160407, 1305031102.200407]
    save(tmp_path / "depth", [f"{stem}.png" for stem in stems], FRAMES * 5)
    rows = "".join(f"{time} depth/{stem}.png\n" for time, stem in zip(times, stems, strict=True))
    (tmp_path / "depth.txt").write_text(f"# depth maps\n# timestamp filename\n{rows}")
    recording = open_depth(tmp_path)
    np.testing.assert_array_equal(depths(recording), FRAMES[:2])
    assert [frame.time for frame in recording] == pytest.approx(times, abs=1e-6)
    assert (recording.fps, recording.camera.fx) == (25, 26.25)
    (tmp_path / "depth.txt").write_text(rows)
    with pytest.raises(BonecastError, match="give `depth_scale`"):
        open_depth(tmp_path, camera=PINHOLE)


def test_real_images_among_other_files(real_data):
    folder = real_data / "formats/images"
    recording = open_depth(folder, camera=folder / "camera_primesense.json", depth_scale=0.001)
    sums = [479199333, 481105956, 483024348, 484862011, 486794419]
    assert [frame.depth.sum() for frame in recording] == sums
    assert (recording.camera.fx, recording.camera.cx, recording.camera.cy) == (525, 319.5, 239.5)
    assert depths(open_depth(folder / "TUM_depth.png", camera="tum"))[0, 240, 320] == 2184
