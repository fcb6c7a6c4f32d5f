import gzip
import struct
from contextlib import suppress
from pathlib import PureWindowsPath

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from bonecast.sources import open_depth
from bonecast.sources.ros.db3 import sqlite_uri
from bonecast.sources.ros.rvl import decode_rvl
from bonecast.sources.ros.storage import zstd
from bonecast.system.errors import BonecastError
from tests.helpers.depth_files import (
    PINHOLE,
    BagWriter,
    depths,
    encode_rvl,
    mutate,
    png,
    read_until_error,
    scenes,
)

FRAMES = scenes(20)
DEPTH, INFO = "/cam/depth/image_raw", "/cam/depth/camera_info"
STREAM = "/device_0/sensor_0/Depth_0"
KINDS = ["bag", "bag-lz4", "bag-bz2", "db3", "db3-message", "mcap", "mcap-storage"]


def record(path, kind, frames=FRAMES, start=0):
    with BagWriter(path, kind) as bag:
        bag.info(INFO, terms=(0.1, 0, 0, 0, 0))
        for k, depth in enumerate(frames, start):
            bag.image("/cam/rgb/image_raw", 100 + k / 10, np.zeros((4, 4, 3), np.uint8), "rgb8")
            bag.image(DEPTH, 100 + k / 10, depth)
    return bag


def pinhole(recording):
    return tuple(getattr(recording.camera, name) for name in ("fx", "fy", "cx", "cy"))


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_bag_is_read_from_any_frame(tmp_path, kind):
    bag = record(tmp_path / "a", kind)
    for path in (bag.path, bag.file):
        recording = open_depth(path)
        np.testing.assert_array_equal(depths(recording), FRAMES)
        assert (len(recording), recording.fps, pinhole(recording)) == (20, 10, PINHOLE)
        assert recording.camera.distortion == (0.1, 0, 0, 0, 0)
        assert recording.owns(bag.file) and not recording.owns(tmp_path / "b.bag")
    for k in range(20):
        for frame in (next(recording.frames(position=k)), next(recording.frames(seconds=k / 10))):
            assert (frame.index, frame.time) == (k, pytest.approx(100 + k / 10))


@pytest.mark.parametrize("kind", ["bag", "bag-lz4", "db3", "mcap", "mcap-storage"])
def test_a_cut_bag_gives_its_whole_frames(tmp_path, kind):
    file = record(tmp_path / "a", kind).file
    content, counts = file.read_bytes(), []
    for share in np.linspace(0.5, 0.85, 12):
        file.write_bytes(content[: int(share * len(content))])
        good, message = read_until_error(file)
        np.testing.assert_array_equal(np.reshape(good, (-1, 24, 32)), FRAMES[: len(good)])
        assert "breaks off" in message
        counts.append(len(good))
    assert counts == sorted(counts) and counts[-1] >= 12


@pytest.mark.parametrize("kind", ["bag", "mcap"])
def test_a_frame_is_kept_as_soon_as_its_last_byte_is_there(tmp_path, kind):
    file = record(tmp_path / "a", kind).file
    content = file.read_bytes()
    for k in (0, 5, 6):
        end = content.index(FRAMES[k].tobytes()) + FRAMES[k].nbytes
        for length, count in ((end, k + 1), (end - 1, k)):
            file.write_bytes(content[:length])
            assert len(read_until_error(file)[0]) == count


def test_a_database_cut_within_a_page_gives_no_false_zeros(tmp_path):
    frames = scenes(4, 128, 96)
    file = record(tmp_path / "a", "db3", frames).file
    content = file.read_bytes()
    end = content.index(frames[2, -1].tobytes()) + frames[2, -1].nbytes
    file.write_bytes(content[: end - 50])
    np.testing.assert_array_equal(read_until_error(file, camera="kinect1")[0], frames[:2])


@pytest.mark.parametrize("kind", ["bag", "mcap"])
def test_a_bag_that_lost_only_its_index_is_whole(tmp_path, kind):
    file = record(tmp_path / "a", kind).file
    file.write_bytes(file.read_bytes()[:-5])
    np.testing.assert_array_equal(depths(open_depth(file)), FRAMES)


def test_a_split_recording_is_joined(tmp_path):
    first = record(tmp_path / "a", "db3", FRAMES[:7])
    record(tmp_path / "b", "db3", FRAMES[7:], start=7).file.rename(first.path / "b.db3")
    listing = "rosbag2_bagfile_information: {relative_file_paths: [a/a.db3, b.db3]}"
    (first.path / "metadata.yaml").write_text(listing)
    np.testing.assert_array_equal(depths(open_depth(first.path)), FRAMES)
    np.testing.assert_array_equal(depths(open_depth(first.path, start=0.9)), FRAMES[9:])
    (first.path / "b.db3").unlink()
    good, message = read_until_error(first.path)
    assert len(good) == 7 and "b.db3 is missing" in message


def test_a_file_compressed_as_a_whole_gets_advice(tmp_path):
    with pytest.raises(BonecastError, match="run 'zstd -d'"):
        open_depth(record(tmp_path / "a", "db3-file").path)


@pytest.mark.parametrize("kind", ["bag", "mcap"])
@pytest.mark.parametrize("dtype", ["<u2", ">u2", "<f4", ">f4"])
def test_byte_order_and_row_padding_are_honoured(tmp_path, kind, dtype):
    metres = np.where(FRAMES[0] > 0, FRAMES[0] / 1000, np.nan)
    pixels, encoding = (metres, "32FC1") if "f" in dtype else (FRAMES[0], "16UC1")
    with BagWriter(tmp_path / "a", kind) as bag:
        bag.image(DEPTH, 1, pixels.astype(dtype), encoding, padding=3)
    np.testing.assert_array_equal(depths(open_depth(bag.path, camera=PINHOLE)), FRAMES[:1])


@pytest.mark.parametrize(("suffix", "encode"), [("", png), (" png", png), (" rvl", encode_rvl)])
@pytest.mark.parametrize("encoding", ["16UC1", "32FC1"])
def test_compressed_depth(tmp_path, encoding, suffix, encode):
    scale, shift, values = 40400.0, -4039.0, FRAMES[0]
    if encoding == "32FC1":
        values = np.where(values > 0, scale * 1000 / values.clip(1) + shift, 0).astype(np.uint16)
    with BagWriter(tmp_path / "a", "bag") as bag:
        bag.info(INFO)
        data = struct.pack("<iff", 0, scale, shift) + encode(values)
        bag.compressed(f"{DEPTH}/compressedDepth", 1, f"{encoding}; compressedDepth{suffix}", data)
    np.testing.assert_array_equal(depths(open_depth(bag.path)), FRAMES[:1])


def test_the_depth_topic_is_told_from_infrared_and_from_its_own_copy(tmp_path):
    with BagWriter(tmp_path / "a", "bag") as bag:
        bag.image("/cam/ir/image_raw", 1, FRAMES[1])
        bag.image("/cam/left/image", 1, FRAMES[1], "mono16")
        bag.compressed(f"{DEPTH}/compressedDepth", 1, "16UC1; compressedDepth", bytes(20))
        bag.image(DEPTH, 1, FRAMES[0])
    np.testing.assert_array_equal(depths(open_depth(bag.path, camera=PINHOLE)), FRAMES[:1])
    with pytest.raises(BonecastError, match="`depth_scale`"):
        open_depth(bag.path, camera=PINHOLE, topic="/cam/left/image")


def test_several_depth_topics_need_a_choice_and_each_gets_its_own_camera(tmp_path):
    with BagWriter(tmp_path / "a", "db3") as bag:
        bag.info(INFO, terms=(0.1, 0, 0, 0))
        bag.info("/cam/rgb/camera_info", (40, 41, 16, 12), frame="/colour")
        bag.info("/cam/big/camera_info", (80, 80, 32, 24), frame="colour", size=(64, 48))
        bag.image(DEPTH, 1, FRAMES[0])
        bag.image("/cam/depth/image_rect", 1, FRAMES[0])
        bag.image("/cam/depth_registered/image", 1, FRAMES[1], frame="colour")
        bag.image("/other/depth", 1, FRAMES[1], frame="other")
    for topic, message in [
        (None, f"several depth topics; choose one with `topic`: {DEPTH}, "),
        ("/cam/rgb/camera_info", "give `topic` one of"),
        ("/other/depth", "give `camera`"),
    ]:
        with pytest.raises(BonecastError, match=message):
            open_depth(bag.path, topic=topic)
    assert pinhole(open_depth(bag.path, topic="cam/depth_registered/image")) == (40, 41, 16, 12)
    rectified = open_depth(bag.path, topic="/cam/depth/image_rect")
    assert (pinhole(rectified), rectified.camera.distortion) == ((29, 30, 15, 11), ())


@pytest.mark.parametrize("compress", [zstd.compress, gzip.compress])
@pytest.mark.parametrize("has_raw", [False, True])
def test_the_zstd_transport(tmp_path, compress, has_raw):
    data = struct.pack("<IIBII", 24, 32, 0, 64, 5) + b"16UC1" + compress(FRAMES[0].tobytes())
    with BagWriter(tmp_path / "a", "mcap") as bag:
        bag.info(INFO)
        bag.compressed(f"{DEPTH}/zstd", 1, "zstd", data)
        bag.compressed(f"{DEPTH}/zstd", 2, "zstd", data[: len(data) // 2])
        if has_raw:
            bag.image(DEPTH, 1, FRAMES[1])
    good, message = read_until_error(bag.path, topic=f"{DEPTH}/zstd" if has_raw else None)
    np.testing.assert_array_equal(good, FRAMES[:1])
    assert "breaks off after 1 frame" in message
    assert open_depth(bag.path).kind.endswith(DEPTH if has_raw else "zstd")


@pytest.mark.parametrize("kind", ["bag", "db3"])
@pytest.mark.parametrize(
    ("size", "binning", "roi", "expected"),
    [
        ((64, 72), (2, 3), (0, 0, 0, 0), (30, 20, 18, 10)),
        ((64, 48), (1, 1), (20, 6, 24, 32), (60, 60, 16, 24)),
        ((100, 80), (2, 2), (8, 4, 48, 64), (30, 30, 14, 13)),
        ((32, 24), (2, 2), (0, 0, 0, 0), (60, 60, 36, 30)),
    ],
    ids=["binning", "roi", "both", "already applied"],
)
def test_binning_and_roi_scale_and_shift_the_camera(tmp_path, kind, size, binning, roi, expected):
    with BagWriter(tmp_path / "a", kind) as bag:
        bag.info(INFO, (60, 60, 36, 30), size=size, binning=binning, roi=roi)
        bag.image(DEPTH, 1, FRAMES[0])
    assert pinhole(open_depth(bag.path)) == expected


def test_a_fisheye_lens(tmp_path):
    with BagWriter(tmp_path / "a", "bag") as bag:
        bag.info(INFO, terms=(0.1, 0.01, 0.002, 0.003, 0), model="equidistant")
        bag.image(DEPTH, 1, FRAMES[0])
    camera = open_depth(bag.path).camera
    assert (camera.fisheye, camera.distortion) == (True, (0.1, 0.01, 0.002, 0.003))


def test_stuck_stamps_give_way_to_the_recorders_times(tmp_path):
    with BagWriter(tmp_path / "a", "bag") as bag:
        for k in range(4):
            bag.image(DEPTH, k / 10, FRAMES[k], stamp=9)
    recording = open_depth(bag.path, camera=PINHOLE)
    assert recording.fps == 10
    assert [frame.time for frame in recording] == pytest.approx([50, 50.1, 50.2, 50.3])


@pytest.mark.parametrize(
    ("properties", "per_millimetre"),
    [({}, 1), ({85: b"\1", 176: struct.pack("<f", 0.25)}, 4), ({75: struct.pack("<i", 4)}, 5)],
    ids=["Femto", "Gemini 330", "Gemini 2"],
)
def test_an_orbbec_recording_opens_with_no_options(tmp_path, properties, per_millimetre):
    with BagWriter(tmp_path / "a", "bag-lz4") as bag:
        bag.orbbec(FRAMES[:3] * per_millimetre, properties, terms=np.arange(1, 9) / 64)
    recording = open_depth(bag.path)
    np.testing.assert_array_equal(depths(recording), FRAMES[:3])
    assert (pinhole(recording), recording.fps) == (PINHOLE, 30)
    assert np.multiply(recording.camera.distortion, 64).tolist() == [1, 2, 7, 8, 3, 4, 5, 6]


def test_orbbecs_raw_disparity_is_not_taken_for_depth(tmp_path):
    with BagWriter(tmp_path / "a", "bag") as bag:
        bag.orbbec(FRAMES[:1], {85: b"\0"})
    with pytest.raises(BonecastError, match="holds raw disparity"):
        open_depth(bag.path)


def test_an_unsupported_lens_is_refused_unless_a_camera_is_given(tmp_path):
    with BagWriter(tmp_path / "a", "bag") as bag:
        bag.info(INFO, terms=(0.1, 0, 0, 0), model="omni")
        bag.image(DEPTH, 1, FRAMES[0])
    with pytest.raises(BonecastError, match=r"'omni' .* not supported"):
        open_depth(bag.path)
    assert len(open_depth(bag.path, camera=PINHOLE)) == 1


@pytest.mark.parametrize("kind", ["bag", "db3"])
def test_realsense_notes_give_the_unit_camera_and_sensor_time(tmp_path, kind):
    with BagWriter(tmp_path / "a", kind) as bag:
        if kind == "bag":
            unit = "/device_0/sensor_0/option/Depth Units/value"
            bag.write(unit, 0, "std_msgs/msg/Float32", data=0.00025)
            bag.info(f"{STREAM}/info/camera_info", terms=[0] * 5, model="Brown Conrady")
        else:
            bag.text("/device_0/sensor_0/option/Depth_Units/value", "0.000250")
            lens = "width=32;height=24;fx=30;ppx=15;fy=31;ppy=11;model=None;coeffs=0,0,0,0,0"
            bag.text(f"{STREAM}/camera_info", lens)
        for k in range(3):
            stamp = 7 + k / 4 if kind == "bag" else 1 + k
            bag.image(f"{STREAM}/image/data", stamp, FRAMES[k] * 4, "mono16")
            bag.image("/device_0/sensor_0/Infrared_1/image/data", stamp, FRAMES[9], "mono16")
            if kind == "db3":
                bag.text(f"{STREAM}/image/metadata", f"timestamp={7000 + 250 * k};", stamp)
    recording = open_depth(bag.path)
    np.testing.assert_array_equal(depths(recording), FRAMES[:3])
    assert [frame.time for frame in recording.frames(position=1)] == [7.25, 7.5]
    assert (pinhole(recording), recording.fps) == (PINHOLE, 4)


@given(arrays(np.uint16, array_shapes(min_dims=2, max_dims=2), fill=st.just(0)))
def test_the_rvl_kernel_undoes_a_plain_encoder(depth):
    data = encode_rvl(depth)
    np.testing.assert_array_equal(decode_rvl(data, "it"), depth)
    with pytest.raises(ValueError, match="does not unpack"):
        decode_rvl(data[:-4], "it")


def test_rvl_worked_by_hand():
    # 2 holes, 2 readings, +9 (zigzag 18: nibbles a 2), -1 (1); then 1 hole and no readings.
    assert decode_rvl(struct.pack("<III", 5, 1, 0x22A21100), "it").tolist() == [[0, 0, 9, 8, 0]]


@given(st.integers(0, 9) | st.integers(0, 2**32 - 1), st.integers(0, 9), st.binary(max_size=60))
def test_any_rvl_gives_its_size_or_an_error(width, height, data):
    with suppress(ValueError):
        shape = decode_rvl(struct.pack("<II", width, height) + data, "it").shape
        assert shape == (height, width) and width <= 4096


@pytest.mark.parametrize("kind", ["bag", "db3", "mcap"])
def test_any_damage_gives_frames_or_our_error(tmp_path, kind):
    file = record(tmp_path / "a", kind, FRAMES[:2]).file
    content = file.read_bytes()

    @settings(max_examples=30)
    @given(st.lists(st.tuples(st.integers(0, len(content)), st.binary(max_size=8)), max_size=9))
    def read(edits):
        file.write_bytes(mutate(content, edits, None))
        with suppress(BonecastError):
            assert len(depths(open_depth(file))) <= 2

    read()


@pytest.mark.parametrize(
    "name", ["realsense_bag/single_depth_color_640x480.bag", "realsense_db3/converted.db3"]
)
def test_a_real_d435(real_data, name):
    recording = open_depth(real_data / "formats" / name)
    assert [frame.depth.sum() for frame in recording] == [357542766, 358061319]
    assert [frame.time for frame in recording] == pytest.approx([360.815089, 360.981765], abs=1e-6)
    assert pinhole(recording) == pytest.approx((390.431, 390.431, 331.388, 242.187), abs=1e-3)


def test_a_file_from_realsenses_recorder_in_quarter_millimetres(real_data):
    recording = open_depth(real_data / "formats/realsense_db3/synthetic_png.db3")
    assert [frame.depth[20, 8] for frame in recording] == [1002, 1027, 1052, 1077, 1102]
    assert [frame.time for frame in recording] == pytest.approx(1 + 0.033333 * np.arange(5))
    assert pinhole(recording) == (385, 386, 321, 239)


@pytest.mark.parametrize("name", ["ctu_raw.bag", "ctu_compressedDepth.bag"])
def test_a_real_robots_bag(real_data, name):
    assert depths(open_depth(real_data / "formats/ros" / name, camera="d435")).sum() == 118696281


@pytest.mark.parametrize("name", ["person.bag", "person_db3", "person_mcap"])
def test_real_registered_depth(real_data, name):
    recording = open_depth(real_data / "formats/ros" / name)
    (depth,) = depths(recording)
    assert (depth[240, 320], np.count_nonzero(depth == 0)) == (1947, 209396)
    assert pinhole(recording) == pytest.approx((537.032, 537.564, 320.660, 227.698), abs=1e-3)


def test_orbbecs_rvl_is_unpacked(tmp_path):
    with BagWriter(tmp_path / "take", "bag") as bag:
        bag.orbbec(scenes(3), {}, encoding="rvl")
    np.testing.assert_array_equal(depths(open_depth(bag.path)), scenes(3))


@pytest.mark.parametrize(
    ("encoding", "data"), [("rle", b"1234"), ("y14", b"1"), ("rvl", b"1234" * 999)]
)
def test_orbbecs_other_packings_are_named_and_infrared_is_not_offered(tmp_path, encoding, data):
    with BagWriter(tmp_path / "take", "bag") as bag:
        bag.image("/cam/sensor_1/frameType_1", 7, scenes(1)[0], "mono16")
        bag.image("/cam/sensor_3/frameType_3", 7, scenes(1)[0], encoding, data=data)
    with pytest.raises(BonecastError, match=f"packed as .*{encoding}.*Y16") as error:
        open_depth(bag.path)
    assert "frameType_1" not in str(error.value)


@pytest.mark.parametrize("infrared", ["/camera/ir/image", "/cam/sensor_1/frameType_1"])
@pytest.mark.parametrize(("lossy", "message"), [(False, "only infrared"), (True, "a lossy format")])
def test_infrared_is_never_offered_as_depth(tmp_path, infrared, lossy, message):
    with BagWriter(tmp_path / "take", "bag") as bag:
        bag.image(infrared, 7, scenes(1)[0], "mono16")
        if lossy:
            bag.compressed("/camera/depth/compressed", 7, "16UC1; jpeg compressed", b"jpeg")
    with pytest.raises(BonecastError, match=message):
        open_depth(bag.path)


def test_a_database_opens_on_a_share_and_under_any_name(tmp_path):
    assert (
        sqlite_uri(PureWindowsPath(r"\\server\share\a b.db3")) == "file:////server/share/a%20b.db3"
    )
    assert sqlite_uri(PureWindowsPath(r"C:\a#1.db3")) == "file:///C:/a%231.db3"
    with BagWriter(tmp_path / "take", "db3") as bag:
        bag.image("/depth", 1, scenes(1)[0])
    file = bag.file.rename(tmp_path / "100% é#1.db3")
    # POSIX keeps two leading slashes too, as a share's path has them.
    assert len(depths(open_depth(f"/{file}" if file.anchor == "/" else file, camera=PINHOLE))) == 1
