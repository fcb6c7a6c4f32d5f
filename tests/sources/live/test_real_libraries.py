"""The drivers against the makers' real libraries, with no camera. Run with `-m drivers`."""

import ctypes
import shutil
import subprocess
import sys
from contextlib import closing
from itertools import islice
from unittest.mock import MagicMock

import numpy as np
import pytest

from bonecast.sources import open_depth
from bonecast.sources.lenses import MODES, color_camera, depth_camera, realsense_color_model
from bonecast.sources.live import azure, feed, kinect2, openni, realsense
from bonecast.sources.live.driver import Settings
from bonecast.system.errors import BonecastError
from tests.helpers import mock_cameras
from tests.helpers.depth_files import depths, freenect_dump, read_until_error

pytestmark = pytest.mark.drivers

AZURE_COLOR = (1280, 720), (1920, 1080), (2560, 1440), (2048, 1536), (3840, 2160), (4096, 3072)
D435_BAG = "formats/realsense_bag/single_depth_color_640x480.bag"


@pytest.mark.parametrize("name", ["realsense", "kinect1", "openni", "azure"])
def test_a_real_driver_reports_an_absent_camera(name):
    with pytest.raises(BonecastError, match=f"cannot start the {name} camera"):
        open_depth(name, serial="absent")


def test_realsense_through_its_own_playback(real_data, monkeypatch):
    import pyrealsense2 as rs

    def playing(settings):
        assert '"enabled": false' in settings
        context = real_context(settings)
        players.append(context.load_device(str(bag)))  # listed only while it is held
        return context

    bag, real_context = real_data / "formats/realsense_db3/synthetic_png.db3", rs.context
    monkeypatch.setattr(rs, "context", playing)
    monkeypatch.setattr(feed, "_FRAME_TIMEOUT", 2)
    stored = {round(frame.time, 4): frame for frame in open_depth(bag)}
    seen, players = [], []
    with open_depth("realsense", resolution=(640, 480), rate=30) as recording:  # noqa: SIM117
        with pytest.raises(BonecastError, match="unplugged or stopped"):
            seen.extend(recording)
    assert round(seen[-1].time, 4) == max(stored)
    for frame in seen:
        np.testing.assert_array_equal(frame.depth, stored[round(frame.time, 4)].depth)
        assert frame.camera == stored[1].camera
    with pytest.raises(BonecastError, match="offers 640x480 at 30"):
        open_depth("realsense", rate=90)


def test_kinect1_through_fakenect(tmp_path):
    (dump := tmp_path / "dump").mkdir()
    stored = {round(f.time, 4): f for f in open_depth(freenect_dump(dump, [71.2, 71.5, 71.8]))}
    command = [sys.executable, "-m", "bonecast", "record", "kinect1", "-o", tmp_path / "clip"]
    run = subprocess.run(
        [shutil.which("fakenect"), dump, *command], capture_output=True, text=True, timeout=60
    )
    assert run.returncode == 1 and "unplugged or stopped" in run.stderr
    frames = list(open_depth(tmp_path / "clip"))
    assert frames[-1].time == pytest.approx(71.8)  # past the clock's wrap
    for frame in frames:
        np.testing.assert_array_equal(frame.depth, stored[round(frame.time, 4)].depth)
    command[-1:] = tmp_path / "coloured", "--color"
    run = subprocess.run(
        [shutil.which("fakenect"), dump, *command], capture_output=True, text=True, timeout=60
    )
    assert run.returncode == 1 and "no calibration for colour" in run.stderr


@pytest.mark.parametrize("others", [9, 17])
def test_libfreenect2s_way_to_start_depth_alone_is_found_in_a_cpp_class(others, tmp_path):
    """No package has libfreenect2, so this class stands in for its device, old and new."""
    fillers = "".join(f"virtual int other{n}() {{ return {n}; }}" for n in range(others))
    (source := tmp_path / "device.cpp").write_text(f"""
        struct Device {{
            virtual ~Device() {{}}
            {fillers}
            virtual bool start() {{ return startStreams(true, true); }}
            virtual bool startStreams(bool rgb, bool depth) {{ return streams = 10 * rgb + depth; }}
            virtual bool stop() {{ return false; }}
            virtual bool close() {{ return true; }}
            int streams = 0;
        }};
        extern "C" __attribute__((visibility("default"))) Device *make() {{ return new Device; }}
    """)
    flags = ["-O2", "-shared", "-fPIC", "-fvisibility=hidden"]
    subprocess.run(["g++", *flags, source, "-o", tmp_path / "device.so"], check=True)
    (make := ctypes.CDLL(tmp_path / "device.so").make).restype = ctypes.c_void_p
    binding = MagicMock(**{"ffi.cast.return_value": (address := make())})
    kinect2._start_depth_alone(binding, MagicMock(), print)
    assert ctypes.c_int.from_address(address + ctypes.sizeof(ctypes.c_void_p)).value == 1


def test_openni_through_its_dummy_device():
    for _ in range(2):  # the second time shows that the first let go
        with open_depth("openni", serial="Dummy", camera="kinect1") as recording:
            frames = list(islice(recording, 3))
        assert depths(frames).shape == (3, 240, 320) and frames[0].depth.any()
        steps = np.diff([(frame.time / 0.033, frame.index) for frame in frames], axis=0)
        np.testing.assert_allclose(steps[:, 0], steps[:, 0].round())  # on the device's clock
        assert (steps > 0.5).all()
    assert "offers 320x240 at 30" in read_until_error("openni", serial="Dummy", rate=60)[1]
    with pytest.raises(BonecastError, match="no calibration for colour"):
        open_depth("openni", serial="Dummy", camera="kinect1", color=True)
    with closing(openni.stream(Settings(serial="Dummy", color=True))) as grabs:
        picture = next(grab for grab in islice(grabs, 50) if grab and grab.color).color()
    assert picture.shape == (240, 320, 3) and picture.any()


@pytest.mark.parametrize("size", MODES)
def test_azure_points_are_within_a_millimetre_of_microsofts_sdk(real_data, size):
    import av

    with av.open(real_data / "formats/azure_mkv/recording.mkv") as container:
        raw = container.streams.attachments[0].data + b"\0"
    sdk, calibration = azure.load_sdk(), ctypes.create_string_buffer(4096)
    length = ctypes.c_size_t(len(raw))
    assert not sdk.k4a_calibration_get_from_raw(raw, length, MODES[size].number, 0, calibration)
    camera = depth_camera(raw, size)
    pixels = camera.pixel_grid()[::13, ::13].reshape(-1, 2)
    theirs = np.full((len(pixels), 3), np.nan)
    for pixel, row in zip(pixels, theirs, strict=True):
        point, valid, depth = (ctypes.c_float * 3)(), ctypes.c_int(), ctypes.c_float(4000)
        place = (ctypes.c_float * 2)(*pixel)
        sdk.k4a_calibration_2d_to_3d(calibration, place, depth, 0, 0, point, ctypes.byref(valid))
        row[:] = point if valid else np.nan
    ours = camera.rays(pixels) * 4000
    is_theirs, is_ours = np.isfinite(theirs[:, 0]), np.isfinite(ours[:, 0])
    assert is_theirs.mean() > 0.7 and (is_ours == is_theirs).mean() > 0.995
    assert np.nanmax(np.linalg.norm(ours - theirs, axis=1)) < 1


def test_the_mock_of_kinect_next_has_the_real_names():
    import kinect_next

    mock = mock_cameras.kinect_next(mock_cameras.Device())
    for name in ("KinectError", "KinectTimeoutError", "KinectNotAvailableError"):
        assert issubclass(getattr(kinect_next, name), kinect_next.KinectError)
    assert all(kinect_next.StreamType[name] == bit for name, bit in vars(mock.StreamType).items())
    for ours, theirs in [
        (mock.KinectSensor, kinect_next.KinectSensor),
        (type(mock.KinectSensor.mapper), kinect_next.CoordinateMapper),
    ]:
        assert {name for name in vars(ours) if name[0] != "_"} <= set(dir(theirs))
    frames = kinect_next.FrameSet(depth=kinect_next.DepthFrame(data=None, relative_time_ns=7))
    assert frames.depth.relative_time_ns == 7


def test_kinect_next_reports_that_microsofts_sdk_is_missing(monkeypatch):
    monkeypatch.setattr(kinect2, "_use_sdk", lambda: True)
    with pytest.raises(BonecastError, match=r"missing \(Kinect20.dll\); install Microsoft's"):
        open_depth("kinect2", reconnect=True)


def test_the_mock_of_record3d_has_the_real_names():
    import record3d

    session = mock_cameras.record3d(mock_cameras.Device()).Record3DStream()
    for ours, theirs in [
        (type(session), record3d.Record3DStream),
        (session.get_camera_pose(), record3d.CameraPose),
        (session.get_intrinsic_mat(), record3d.IntrinsicMatrixCoeffs),
        (session.get_connected_devices()[0], record3d.DeviceInfo),
    ]:
        assert {name for name in vars(ours) if name[0] != "_"} <= set(dir(theirs))


def readings(frame):
    """Some pixels of a frame, their depths, and where we put them in colour."""
    pixels = frame.camera.pixel_grid()[frame.depth > 0][::97]
    metres = frame.depth[pixels[:, 1], pixels[:, 0]] / 1000
    return pixels, metres, frame.color_view.pixels_of(frame.camera.back_project(pixels, metres))


@pytest.mark.parametrize(("mode", "size"), list(enumerate(AZURE_COLOR, 1)))
def test_azure_colour_is_registered_as_by_microsofts_sdk(real_data, mode, size):
    import av

    with av.open(path := real_data / "formats/azure_mkv/recording.mkv") as container:
        raw = container.streams.attachments[0].data + b"\0"
    sdk, calibration = azure.load_sdk(), ctypes.create_string_buffer(4096)
    assert not sdk.k4a_calibration_get_from_raw(
        raw, ctypes.c_size_t(len(raw)), 2, mode, calibration
    )
    (frame,) = open_depth(path)
    if mode > 1:  # the first is the recording's own
        frame.color_view = color_camera(raw, size)
    misses = []
    for pixel, metres, ours in zip(*readings(frame), strict=True):
        theirs, valid = (ctypes.c_float * 2)(), ctypes.c_int()
        place, depth = (ctypes.c_float * 2)(*pixel), ctypes.c_float(1000 * metres)
        sdk.k4a_calibration_2d_to_2d(calibration, place, depth, 0, 1, theirs, ctypes.byref(valid))
        misses += [np.linalg.norm(ours - theirs)] * valid.value
    assert len(misses) > 2000 and np.max(misses) < 0.01


@pytest.mark.parametrize("file", [D435_BAG, "formats/realsense_db3/converted.db3"])
def test_realsense_colour_is_registered_as_by_its_sdk(real_data, file):
    import pyrealsense2 as rs

    device = rs.context(realsense._NO_NETWORK).load_device(str(real_data / file))
    depth, color = (s.get_stream_profiles()[0].as_video_stream_profile() for s in device.sensors)
    pixels, metres, ours = readings(next(iter(open_depth(real_data / file))))
    for pixel, z, place in zip(pixels.tolist(), metres, ours, strict=True):
        point = rs.rs2_deproject_pixel_to_point(depth.get_intrinsics(), pixel, z)
        point = rs.rs2_transform_point_to_point(depth.get_extrinsics_to(color), point)
        theirs = rs.rs2_project_point_to_pixel(color.get_intrinsics(), point)
        assert np.linalg.norm(place - theirs) < 0.01


@pytest.mark.parametrize("model", ["inverse_brown_conrady", "modified_brown_conrady"])
def test_realsenses_other_colour_lenses(model):
    import pyrealsense2 as rs

    lens = rs.intrinsics()
    lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy = 1280, 720, 640, 641, 645, 362
    lens.model, lens.coeffs = getattr(rs.distortion, model), [-0.056, 0.067, -7e-4, 8e-4, -0.021]
    camera = realsense._camera(mock_cameras.answering(get_intrinsics=lens), realsense_color_model)
    points = camera.rays(pixels := camera.pixel_grid()[::71, ::71].reshape(-1, 2))
    theirs = [rs.rs2_project_point_to_pixel(lens, point) for point in points.tolist()]
    assert np.abs(theirs - pixels).max() < 0.1


def test_realsenses_live_colour_through_its_own_playback(real_data, monkeypatch):
    import pyrealsense2 as rs

    def played():
        """The bag has a frame or two of each kind, and the colour can come after the last depth."""
        context = real_context(realsense._NO_NETWORK)
        _player = context.load_device(str(real_data / D435_BAG))  # listed only while it is held
        monkeypatch.setattr(rs, "context", lambda settings: context)
        with closing(realsense.stream(Settings(color=True))) as grabs:
            return next((grab for grab in islice(grabs, 10) if grab and grab.color), None)

    real_context, stored = rs.context, next(iter(open_depth(real_data / D435_BAG)))
    grab = next(filter(None, (played() for _ in range(20))))
    np.testing.assert_array_equal(grab.color(), stored.color)
    np.testing.assert_allclose(grab.color_view.pose, stored.color_pose, atol=1e-6)
    assert grab.color_view.camera == stored.color_camera
