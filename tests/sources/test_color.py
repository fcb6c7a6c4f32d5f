"""Colour from every kind of recording, and into clips."""

import json
from functools import partial

import av
import numpy as np
import pytest
from PIL import Image

from bonecast import BonecastError, Camera, DepthFrame, open_depth
from bonecast.geometry import rigid
from bonecast.geometry.rotations import matrix_about
from bonecast.sources import ClipWriter, color
from bonecast.sources.color import ColorTrack, decode_color
from tests.helpers.depth_files import PINHOLE, BagWriter, depths, mkv, png, scenes
from tests.sources.test_record3d import unpacked, zipped

FRAMES = scenes(6)
DEPTH = Camera(width=32, height=24, fx=30, fy=31, cx=15, cy=11)
LENS = Camera.from_matrix([[50, 0, 30], [0, 52, 17], [0, 0, 1]], 64, 36, (0.1, 0, 0.01, 0.02))
POSE = rigid.compose(matrix_about(0, 4) @ matrix_about(2, 3), (0.03, 0.01, 0.002))
ORANGE = (200, 120, 40)


def picture(number, size=(64, 36)):
    return np.full((*size[::-1], 3), (10 * number, 120, 40), np.uint8)


def numbers(frames):
    return [None if f.color is None else round(f.color[0, 0, 0] / 10) for f in frames]


def save(folder, pictures, **options):
    with ClipWriter(folder, fps=10, **options) as writer:
        for depth, image in zip(FRAMES, pictures, strict=False):
            writer.write(DepthFrame(depth, DEPTH, color=image, color_camera=LENS, color_pose=POSE))
    return folder


def bag_of(path, kind="mcap", frame="rgb", info=True, links="/tf_static", stamp=None):
    """Colour comes 20 ms after depth, and its fourth picture is the last."""
    with BagWriter(path, kind) as bag:
        bag.info("/cam/depth/camera_info")
        if info:
            bag.info("/cam/color/camera_info", (50, 52, 30, 17), frame=frame, size=(64, 36))
        for k, depth in enumerate(FRAMES):
            if links:
                shift = 0.05 + k * (links == "/moving/tf")
                rows = [("cam", "optical", (0.02, 0, 0)), ("cam", "rgb", (shift, 0, 0))]
                bag.transforms(links, 9 + k / 5, [(a, b, (*at, 0, 0, 0, 1)) for a, b, at in rows])
            bag.image("/cam/depth/image_raw", 9 + k / 5, depth)
            if k < 4:
                time, bgr = 9.02 + k / 5, picture(k)[..., ::-1].copy()
                bag.image("/another/image", time, picture(20), "rgb8", frame="far")
                bag.image("/cam/color/image_raw", time, bgr, "bgr8", 2, frame, stamp)
    return bag.path


@pytest.mark.parametrize("kind", ["bag", "db3", "mcap"])
@pytest.mark.parametrize("links", ["/tf_static", "/tf"])
def test_a_bags_colour_is_paired_and_placed_in_any_order(tmp_path, kind, links):
    with open_depth(bag_of(tmp_path / "a", kind, links=links)) as recording:
        assert numbers(recording) == [0, 1, 2, 3, 3, None]
        frames = list(recording)
    assert numbers(frames[::-1]) == [None, 3, 3, 2, 1, 0]
    np.testing.assert_array_equal(frames[2].color, picture(2))
    np.testing.assert_allclose(frames[0].color_pose, rigid.compose(np.eye(3), (0.03, 0, 0)))
    assert frames[0].color_camera.fx == 50


def test_colour_on_another_clock_is_paired_by_the_recorders(tmp_path):
    recording = open_depth(bag_of(tmp_path / "a", frame="optical", links=None, stamp=500))
    assert numbers(recording) == [0, 1, 2, 3, 3, None]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"info": False}, "no camera_info"),
        ({"links": None}, "no fixed transform"),
        ({"links": "/moving/tf"}, "no fixed transform"),
    ],
)
def test_colour_that_cannot_be_placed_troubles_only_those_who_ask(tmp_path, fault, message):
    recording = open_depth(path := bag_of(tmp_path / "a", **fault))
    np.testing.assert_array_equal(depths(recording), FRAMES)
    for ask in (partial(numbers, recording), partial(open_depth, path, color=True)):
        with pytest.raises(BonecastError, match=message):
            ask()


def test_compressed_colour(tmp_path):
    with BagWriter(tmp_path / "a", "mcap") as bag:
        bag.info("/rgb/camera_info")
        bag.image("/depth/image", 1, FRAMES[0])
        form = "rgb8; png compressed bgr8"
        bag.compressed("/rgb/image/compressed", 1, form, png(picture(7, (32, 24))))
    assert numbers(open_depth(bag.path)) == [7]


def test_orbbecs_bag(tmp_path):
    with BagWriter(tmp_path / "a", "bag") as bag:
        bag.orbbec(FRAMES[:1], {}, color=png(picture(5, (32, 24))))
    (frame,) = open_depth(bag.path)
    assert numbers([frame]) == [5] and frame.color_camera.fx == PINHOLE[0]
    np.testing.assert_allclose(frame.color_pose[:3, 3], -0.001)


def test_an_azure_recording_is_read_from_any_frame(tmp_path):
    pictures = [picture(k, (320, 288)) for k in range(4)]
    content = mkv(scenes(4, 320, 288), slots=[0, 1, 50, 51], pictures=list(map(png, pictures)))
    (tmp_path / "a.mkv").write_bytes(content)
    with open_depth(tmp_path / "a.mkv") as recording:
        assert numbers(recording) == [0, 1, 2, 3]
        assert numbers(list(recording)[::-1]) == [3, 2, 1, 0]


def test_record3d(tmp_path):
    folder = unpacked(tmp_path / "take")
    for k in (0, 2):
        Image.fromarray(picture(k, (128, 96))).save(folder / f"rgbd/{k}.jpg")
    (folder / "rgbd/3.jpg").write_bytes(b"junk")
    for path in (folder, zipped(folder)):
        *frames, last = recording = open_depth(path)
        assert numbers(frames) == [0, None, 2]
        assert recording.color_camera.matrix.tolist() == [[120, 0, 63.5], [0, 124, 45.5], [0, 0, 1]]
        with pytest.raises(BonecastError, match=r"3\.jpg .* not a whole JPEG"):
            numbers([last])


def test_reading_depth_decodes_no_colour(tmp_path, monkeypatch):
    paths = bag_of(tmp_path / "a"), save(tmp_path / "b", map(picture, range(6)), color=True)
    monkeypatch.setattr(color, "_read_picture", None)
    monkeypatch.setattr(ColorTrack, "at", lambda *_: pytest.fail("colour was read"))
    for path in paths:
        np.testing.assert_array_equal(depths(open_depth(path)), FRAMES)


def test_colour_is_recorded_only_when_asked(tmp_path, command):
    clip = save(tmp_path / "a", [picture(1), None, picture(3)], color=True)
    assert not command("record", clip, "-o", tmp_path / "b").code
    assert not (tmp_path / "b/color").exists() and numbers(open_depth(tmp_path / "b")) == [None] * 3
    assert "has no colour" in command("record", tmp_path / "b", "-o", tmp_path / "d", "--color").err
    assert not command("record", clip, "-o", tmp_path / "c", "--color").code
    recording = open_depth(tmp_path / "c")
    assert numbers(recording) == [1, None, 3] and recording.color_camera == LENS
    np.testing.assert_allclose(next(iter(recording)).color_pose, POSE, atol=1e-12)
    assert recording.owns(tmp_path / "c/color/000001.png")


def test_a_color_folder_without_a_camera_shows_the_depths_view(write_clip):
    clip = write_clip({0: 2000, 1: 2000}, pattern="depth/depth_{}.png")
    (clip / "color").mkdir()
    with pytest.raises(BonecastError, match="name each picture"):
        open_depth(clip, color=True)
    Image.fromarray(picture(4, (64, 48))).save(clip / "color/color_1.png")
    assert numbers(open_depth(clip)) == [None, 4] and open_depth(clip).color_camera.cx == 31.5
    spec = {"width": 32, "height": 24, "fx": 30, "fy": 30, "cx": 15, "cy": 11}
    (clip / "color/camera.json").write_text(json.dumps(spec))
    with pytest.raises(BonecastError, match="is 64x48 but its camera is 32x24"):
        numbers(open_depth(clip))


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize("mirror", [False, True])
def test_a_turned_frame_keeps_each_reading_on_its_colour(tmp_path, rotate, mirror):
    def colours(frame):
        points = frame.camera.back_project(frame.camera.pixel_grid(), frame.depth / 1000)
        pixels = frame.color_view.pixels_of(points[frame.depth > 0]).round().astype(int)
        inside = ((pixels >= 0) & (pixels < frame.color.shape[1::-1])).all(axis=1)
        return sorted(frame.color[pixels[inside, 1], pixels[inside, 0]].tolist())

    noise = np.random.default_rng(0).integers(0, 256, (36, 64, 3), np.uint8)
    clip = save(tmp_path / "a", [noise], color=True)
    (plain,), (turned,) = open_depth(clip), open_depth(clip, rotate=rotate, mirror=mirror)
    assert len(colours(plain)) > 400 and colours(turned) == colours(plain)


@pytest.mark.parametrize("encoding", color.RAW_FORMATS)
def test_every_raw_format(encoding):
    frame = av.VideoFrame.from_ndarray(np.full((4, 64, 3), ORANGE, np.uint8), "rgb24")
    data = b"".join(map(bytes, frame.reformat(format=color.RAW_FORMATS[encoding][0]).planes))
    assert np.abs(decode_color(data, encoding, (64, 4), "it") - np.array(ORANGE)).max() <= 6
    with pytest.raises(BonecastError, match="it is damaged"):
        decode_color(data[:100], encoding, (64, 4), "it")


def test_the_pictures_before_damage_are_given():
    def seek(time):
        yield from ((k, partial(picture, k)) for k in range(2) if k >= time)
        raise BonecastError("damaged")

    track = ColorTrack(seek, 30)
    assert [track.at(time)[0, 0, 0] for time in (0, 1.01)] == [0, 10]
    with pytest.raises(BonecastError, match="damaged"):
        track.at(2)


def test_a_realsenses_bag_and_its_conversion_agree(real_data):
    folder = real_data / "formats"
    bag, late = open_depth(folder / "realsense_bag/single_depth_color_640x480.bag")
    db3, _ = open_depth(folder / "realsense_db3/converted.db3")
    assert bag.color[0, 0].tolist() == [172, 150, 115] and late.color is None
    np.testing.assert_array_equal(bag.color, db3.color)
    np.testing.assert_allclose(bag.color_pose, db3.color_pose, atol=1e-5)
