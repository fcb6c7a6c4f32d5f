import json
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast.scene.camera import Camera
from bonecast.sources import open_depth
from bonecast.sources.orientation import Orientation
from bonecast.system.errors import BonecastError
from tests.helpers.depth_files import BagWriter, depths, mkv, oni, scenes

FRAMES = scenes(10)
TERMS = st.floats(-0.05, 0.05)


@pytest.fixture
def clip(write_clip):
    return write_clip(dict(enumerate(FRAMES)), cx=14)


@given(st.sampled_from([0, 90, 180, 270]), st.booleans(), st.tuples(*[TERMS] * 4), st.booleans())
def test_every_pixel_keeps_its_ray_when_turned(rotate, mirror, terms, fisheye):
    lens = {"distortion": terms, "fisheye": fisheye}
    camera = Camera(width=8, height=6, fx=20, fy=23, cx=3, cy=2.2, **lens)
    orientation = Orientation(rotate, mirror)
    turned = orientation.camera(camera)
    x, y, _ = np.moveaxis(orientation.image(camera.rays(camera.pixel_grid())), -1, 0)
    x = -x if mirror else x
    for _ in range(rotate // 90):
        x, y = -y, x
    np.testing.assert_allclose(
        turned.rays(turned.pixel_grid())[..., :2], np.dstack([x, y]), atol=1e-7
    )


def test_rotating_is_clockwise_and_comes_after_mirroring(clip):
    turned = next(iter(open_depth(clip, rotate=90)))
    assert turned.depth[0, -1] == FRAMES[0, 0, 0] and turned.depth[-1, -1] == FRAMES[0, 0, -1]
    both = next(iter(open_depth(clip, rotate=90, mirror=True)))
    assert both.depth[0, -1] == FRAMES[0, 0, -1]
    assert (both.camera.width, both.camera.cy) == (24, 17)


@pytest.mark.parametrize(
    ("start", "end", "kept"),
    [(0.3, 0.7, range(3, 7)), (0.25, None, range(3, 10)), (0, 99, range(10)), (0.9, 1, [9])],
)
def test_a_span_includes_its_start_and_not_its_end(clip, start, end, kept):
    recording = open_depth(clip, start=start, end=end)
    assert [frame.index for frame in recording] == list(kept) and len(recording) == len(kept)
    assert [frame.index for frame in recording.frames(position=2)] == list(kept)[2:]


def test_frames_outside_the_span_are_not_decoded(clip):
    for index in (2, 8):
        (clip / f"depth/{index:06d}.png").write_bytes(b"")
    np.testing.assert_array_equal(depths(open_depth(clip, start=0.3, end=0.8)), FRAMES[3:8])


def test_closing_stops_the_decoding_thread_and_loses_no_frame(write_clip):
    before, millimetres = threading.enumerate(), range(2000, 2200)  # more than it decodes ahead
    clip = write_clip(dict(enumerate(millimetres)))
    with open_depth(clip) as recording:
        frames = iter(recording)
        taken = [next(frames), next(frames)]
        assert set(threading.enumerate()) - set(before)
    assert set(threading.enumerate()) <= set(before)
    assert depths([*taken, *frames])[:, 0, 0].tolist() == list(millimetres)


def test_options_replace_what_the_clip_says(clip):
    recording = open_depth(clip, camera="40,41,16,12", depth_scale=0.002, rate=4)
    frame = list(recording)[2]
    assert (frame.camera.fy, frame.time, recording.duration) == (41, 0.5, 2.25)
    np.testing.assert_array_equal(frame.depth, FRAMES[2] * 2, strict=True)


def test_a_given_camera_files_unit_and_rate_replace_the_clips(write_clip, tmp_path):
    clip = write_clip({0: 2000, 1: 2000}, depth_scale=0.002)
    spec = {"width": 32, "height": 24, "fx": 40, "fy": 40, "cx": 16, "cy": 12}

    def second_frame(camera=tmp_path / "given.json", **options):
        _, frame = open_depth(clip, camera=camera, **options)
        return frame.time, frame.depth[0, 0]

    (tmp_path / "given.json").write_text(json.dumps(spec))
    assert second_frame() == (0.1, 4000)
    (tmp_path / "given.json").write_text(json.dumps(spec | {"fps": 5, "depth_scale": 0.0005}))
    assert second_frame() == (0.2, 1000)
    assert second_frame(rate=2, depth_scale=0.001) == (0.5, 2000)
    assert second_frame("tum") == (0.1, 400)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": 5}, "no frame from `start` to `end`, as its last is at 0.9 s"),
        ({"start": 0.31, "end": 0.39}, "no frame from `start`"),
        ({"start": 2, "end": 1}, "start before the end"),
        ({"start": float("nan")}, "start before the end"),
        ({"rotate": 45}, "give 90, 180 or 270"),
        ({"depth_scale": 5000}, "0.0002 for 5000 a metre"),
        ({"depth_scale": "mm"}, "0.001 for millimetres"),
        ({"depth_scale": 1e-6}, "check `depth_scale`"),
        ({"rate": -1}, "`rate` is -1"),
        ({"topic": "/depth"}, "leave out `topic`"),
        ({"reconnect": True}, "not a live camera"),
        ({"camera": "1,2,3"}, "FX,FY,CX,CY"),
        ({"camera": "15,15,8,6"}, "is for about 16x12 pixels, but the image is 32x24"),
        ({"camera": "60,60,32,24"}, "is for about 64x48 pixels"),
        ({"camera": "kinect2"}, "is for 512x424, but the image is 32x24"),
    ],
    ids=str,
)
def test_bad_options_are_named(clip, options, message):
    with pytest.raises(BonecastError, match=message):
        open_depth(clip, **options)


def test_a_source_with_a_clock_takes_no_rate(tmp_path):
    (tmp_path / "a.oni").write_bytes(oni(FRAMES))
    with pytest.raises(BonecastError, match="leave out `rate`"):
        open_depth(tmp_path / "a.oni", rate=10)


@pytest.mark.parametrize("kind", ["npy", "npz", "oni", "mkv", "bag", "db3", "mcap"])
def test_ten_times_the_frames_take_no_more_memory(tmp_path, kind):
    def peak(count):
        frames, path = scenes(count, 160, 120), tmp_path / f"{count}.{kind}"
        if kind in ("npy", "npz"):
            (np.save if kind == "npy" else np.savez_compressed)(path, frames)
        elif kind in ("oni", "mkv"):
            path.write_bytes(oni(frames, b"NONE") if kind == "oni" else mkv(frames))
        else:
            with BagWriter(tmp_path / f"{count}", kind) as bag:
                for time, depth in enumerate(frames, 1):
                    bag.image("/depth", time, depth)
            path = bag.file
        open_depth(path, camera="kinect1", depth_scale=0.001)  # imports what it needs
        tracemalloc.start()
        assert sum(1 for _ in open_depth(path, camera="kinect1", depth_scale=0.001)) == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(60) < peak(6) + 8 * 160 * 120 * 2  # how many wait decoded is a matter of timing


def test_a_folder_of_pngs_needs_no_other_formats_library(clip):
    code = "import sys, bonecast; list(bonecast.open_depth(sys.argv[1])); print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", code, clip], capture_output=True, text=True)
    imported = set(result.stdout.split())
    assert "bonecast.sources.png" in imported
    assert not imported & {"av", "h5py", "lz4", "ruamel", "sqlite3"}


@pytest.mark.parametrize("source", [np.zeros((24, 32)), ["a.png"], 0, None])
def test_what_is_no_path_is_pointed_to_depth_frame(source):
    with pytest.raises(BonecastError, match=r"not a path.*DepthFrame"):
        open_depth(source)
