"""Each driver against a mock of its maker's library."""

import ctypes
import os
import platform
import sys
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import DEFAULT, MagicMock

import numpy as np
import pytest

from bonecast.sources import open_depth
from bonecast.sources.lenses import depth_camera
from bonecast.sources.live import azure, driver, kinect2
from bonecast.sources.live.color_map import ColorMap, sampled_pixels
from bonecast.system.errors import BonecastError
from tests.helpers import mock_cameras
from tests.helpers.depth_files import CALIBRATION
from tests.helpers.mock_cameras import FRAME, KINECT2_FRAME, KINECT2_LENS, install

MICROSECONDS = 2**32 / 1e6

# Each library's camera, the options that suit its mock, and the seconds after which its 32-bit
# clock wraps. The others promise 64 bits, but a wrap in their firmware must be survived too.
SETUPS = {
    "pyrealsense2": ("realsense", {}, MICROSECONDS),
    "freenect": ("kinect1", {}, 2**32 / 60e6),
    "freenect2": ("kinect2", {}, 2**32 / 8000),
    "kinect_next": ("kinect2", {}, None),
    "OpenNI2": ("openni", {}, None),
    "k4a": ("azure", {"resolution": (320, 288)}, None),
    "pyorbbecsdk": ("orbbec", {"resolution": (320, 288)}, None),
    "depthai": ("oak", {}, None),
}
every_library = pytest.mark.parametrize("library", SETUPS)
with_and_without_reconnect = pytest.mark.parametrize("reconnect", [False, True])


def times_of(library, monkeypatch, frames, reconnect):
    """Seconds from the first frame, of frames given as (timestamp, seconds since the last)."""
    device, _ = install(library, monkeypatch)
    name, options, _ = SETUPS[library]
    device.send(*frames[0])
    with open_depth(name, reconnect=reconnect, **options) as recording:
        stream = iter(recording)
        times = [next(stream).time]
        for timestamp, after in frames[1:]:
            if timestamp is None:
                device.unplug(after)
                continue
            device.send(timestamp, after)
            times.append(next(stream).time)
    assert times[0] == pytest.approx(frames[0][0], abs=2e-4)
    return np.array(times) - times[0]


def only_frame(device, name, **options):
    """One frame, after which the camera is unplugged."""
    device.send(2.5)
    with open_depth(name, **options) as recording:
        frames = iter(recording)
        frame = next(frames)
        device.unplug()
        with pytest.raises(BonecastError, match=r"unplugged or stopped.*`reconnect=True`"):
            next(frames)
    assert frame.time == 2.5
    return frame


def test_every_camera_has_a_mock():
    assert {name for name, _, _ in SETUPS.values()} | {"record3d"} == set(driver.CAMERAS)


@every_library
@with_and_without_reconnect
def test_time_runs_on_over_a_wrap(library, reconnect, monkeypatch):
    period = SETUPS[library][2]
    true = np.arange(5) / 30
    timestamps = (true - 0.05) % (period or MICROSECONDS)
    delays = [0, 0.033, 0.06, 0.01, 0.03]  # the frame after the wrap arrives a frame late
    times = times_of(library, monkeypatch, list(zip(timestamps, delays, strict=True)), reconnect)
    np.testing.assert_allclose(times, true, atol=2e-4 if period else 0.034)
    assert (np.diff(times) > 0.033).all()


@every_library
@with_and_without_reconnect
@pytest.mark.parametrize("stamp", [0, 50], ids=["to zero", "forwards"])
def test_time_runs_on_over_a_reset(library, reconnect, stamp, monkeypatch):
    frames = [(40, 0), (40.1, 0.1), (stamp, 0.5), (stamp + 0.1, 0.12)]
    times = times_of(library, monkeypatch, frames, reconnect)
    np.testing.assert_allclose(times, [0, 0.1, 0.6, 0.7], atol=2e-4)


@every_library
@pytest.mark.parametrize("stamp", [0.5, 3], ids=["earlier", "later"])
def test_time_counts_the_seconds_that_a_camera_was_away(library, stamp, monkeypatch):
    frames = [(1, 0), (None, 6), (stamp, 2), (stamp + 0.1, 0.12)]
    times = times_of(library, monkeypatch, frames, reconnect=True)
    np.testing.assert_allclose(times, [0, 8, 8.1], atol=2e-4)


@every_library
def test_unplugging_ends_the_run(library, monkeypatch):
    name, options, _ = SETUPS[library]
    assert only_frame(install(library, monkeypatch)[0], name, **options).depth.any()


@pytest.mark.parametrize("system", ["Linux", "Windows"])
@pytest.mark.parametrize("name", driver.CAMERAS)
def test_a_missing_driver_gives_the_install_command(name, system, monkeypatch):
    monkeypatch.setattr(driver, "import_module", MagicMock(side_effect=ImportError("absent")))
    monkeypatch.setattr(ctypes, "CDLL", MagicMock(side_effect=OSError))
    monkeypatch.setattr(ctypes.util, "find_library", lambda name: None)
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    with pytest.raises(BonecastError, match=r"driver is missing .*(pip|apt) install \S"):
        open_depth(name, reconnect=True)


def test_a_library_that_is_there_but_does_not_load_says_why(tmp_path):
    (file := tmp_path / "libbroken.so").write_text("not a library")
    with pytest.raises(BonecastError, match=r"missing \(.*libbroken\.so"):
        driver.load_library("broken", [file], "")


def test_azure(monkeypatch):
    device, sdk = install("k4a", monkeypatch)
    frame = only_frame(device, "azure", serial="22", resolution=(320, 288), rate=5)
    np.testing.assert_array_equal(frame.depth, FRAME)
    assert frame.camera == depth_camera(CALIBRATION, (320, 288))
    assert sdk.modes == [(2, 0, 0, 1, 0, 0, 0, 0, 0, 0), "stopped"]
    assert (sdk.open, sdk.held) == (set(), 0)
    with pytest.raises(BonecastError, match="none with serial 33"):
        open_depth("azure", serial="33")
    with pytest.raises(BonecastError, match=r"offers .*1024x1024 at 5/15$"):
        open_depth("azure", resolution=(1024, 1024), rate=30)


@pytest.mark.parametrize(
    "file",
    [
        "site/pyk4a/k4a.dll",
        "site/pyk4a_bundle.libs/libk4a-f64cb9eb.so.1.4.2",
        "Program Files/Azure Kinect SDK v1.4.2/sdk/windows-desktop/amd64/release/bin/k4a.dll",
    ],
)
def test_azure_finds_its_library_wherever_it_is_installed(file, tmp_path, monkeypatch):
    def load(path):
        if not Path(path).is_file():
            raise OSError
        return MagicMock(path=Path(path))

    for name in (file, "site/pyk4a/__init__.py", "site/pyk4a/k4arecord.dll"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path / "Program Files"))
    monkeypatch.setattr(ctypes, "CDLL", load)
    assert azure.load_sdk().path == tmp_path / file


@pytest.mark.parametrize("library", ["freenect2", "kinect_next"])
def test_kinect2_is_unmirrored_and_has_its_own_lens(library, monkeypatch):
    device, module = install(library, monkeypatch)
    frame = only_frame(device, "kinect2")
    np.testing.assert_array_equal(frame.depth, KINECT2_FRAME)
    for name in ("fx", "fy", "cx", "cy", "distortion"):
        assert getattr(frame.camera, name) == pytest.approx(getattr(KINECT2_LENS, name), abs=1e-3)
    assert module.Device().close.call_count == 1 if library == "freenect2" else module.open == 0
    with pytest.raises(BonecastError, match="leave out `serial`"):
        open_depth("kinect2", serial="11")


def test_freenect2_keeps_only_the_newest_depth(monkeypatch):
    _, module = install("freenect2", monkeypatch)
    with closing(kinect2.stream(driver.Settings())) as grabs:
        assert next(grabs) is None
        for ticks in range(1, 101):
            for kind in (module.FrameType.Depth, module.FrameType.Ir, module.FrameType.Color):
                stamp = ticks * 8000 if kind is module.FrameType.Depth else 0
                module.listener(kind, SimpleNamespace(timestamp=stamp, to_array=KINECT2_FRAME.view))
        assert (next(grabs).time, next(grabs)) == (100, None)


def test_microsofts_sdk_is_waited_for_until_it_has_a_calibration(monkeypatch):
    device, module = install("kinect_next", monkeypatch)
    module.frames = -1
    device.send(1)
    device.send(2)
    with closing(kinect2.stream(driver.Settings())) as grabs:
        assert (next(grabs), next(grabs).time) == (None, 2)
    for unknown in (0, -np.inf):
        assert kinect2._fit_camera(np.full((424, 512, 3), (unknown, unknown, 1))) is None


@pytest.mark.parametrize(
    ("system", "installed", "use_sdk"),
    [
        ("Windows", {"kinect_next", "Kinect20"}, True),
        ("Windows", {"kinect_next", "Kinect20", "freenect2"}, True),
        ("Windows", set(), True),
        ("Windows", {"kinect_next", "freenect2"}, False),
        ("Windows", {"Kinect20", "freenect2"}, False),
        ("Linux", {"kinect_next"}, False),
    ],
)
def test_kinect2_chooses_its_library(system, installed, use_sdk, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(kinect2, "find_spec", installed.__contains__)
    monkeypatch.setattr(ctypes.util, "find_library", installed.__contains__)
    assert kinect2._use_sdk() is use_sdk


def test_orbbec(monkeypatch):
    device, module = install("pyorbbecsdk", monkeypatch)
    frame = only_frame(device, "orbbec", serial="22", resolution=(320, 288))
    np.testing.assert_array_equal(frame.depth, FRAME)
    assert frame.camera.distortion == pytest.approx(0.01 * np.array([1, 2, 7, 8, 3, 4, 5, 6]))
    assert module.settings.findtext("Device/EnumerateNetDevice") == "false"
    opener = module.context.query_devices().get_device_by_serial_number
    opener.assert_called_once_with("22")
    mirror = module.OBPropertyID.OB_PROP_DEPTH_MIRROR_BOOL
    opener.return_value.set_bool_property.assert_called_once_with(mirror, False)
    module.Pipeline.return_value.stop.assert_called_once()


def test_oak(monkeypatch):
    device, module = install("depthai", monkeypatch)
    os.environ["DEPTHAI_TELEMETRY"] = "1"
    with monkeypatch.context() as patch, pytest.raises(BonecastError, match="telemetry"):
        patch.setitem(sys.modules, "depthai", module)
        open_depth("oak")
    frame = only_frame(device, "oak", serial="22")
    np.testing.assert_array_equal(frame.depth, FRAME)
    assert (frame.camera.fy, frame.camera.cx) == (251, 160)
    assert module.environment["DEPTHAI_TELEMETRY"] == "0"
    assert module.environment["DEPTHAI_PROTOCOL"] == "usb"
    assert module.Device.call_args.args[0].getDeviceId() == "22"
    module.Device.return_value.close.assert_called_once()


@pytest.mark.parametrize("drivers", [[("LM3644", 2, 99)], []], ids=["Pro", "plain"])
def test_an_oaks_dot_projector_is_on_if_it_has_one(drivers, monkeypatch):
    device, module = install("depthai", monkeypatch)
    (oak := module.Device.return_value).getIrDrivers.return_value = drivers
    only_frame(device, "oak")
    powers = [call.args[0] for call in oak.setIrLaserDotProjectorIntensity.call_args_list]
    assert powers == [0.6] * len(drivers)


@pytest.mark.parametrize(
    ("system", "environment", "pipeline"),
    [
        ("Linux", {}, "cpu"),
        ("Darwin", {"DISPLAY": ":0"}, "cpu"),
        ("Linux", {"DISPLAY": ":0"}, None),
        ("Windows", {}, None),
        ("Linux", {"LIBFREENECT2_PIPELINE": "cuda"}, "cuda"),
    ],
)
def test_freenect2_avoids_opengl_where_it_would_die(system, environment, pipeline, monkeypatch):
    device, module = install("freenect2", monkeypatch)
    monkeypatch.setattr(os, "environ", dict(environment))
    monkeypatch.setattr(platform, "system", lambda: system)
    chosen = []
    module.Device.side_effect = lambda: (
        chosen.append(os.environ.get("LIBFREENECT2_PIPELINE")) or DEFAULT
    )
    only_frame(device, "kinect2")
    assert chosen == [pipeline]


USB2_D435 = [(640, 480, 15), (1280, 720, 6), (640, 480, 6), (480, 270, 60), (640, 480, 30)]
GEMINI_2_XL = [(1280, 800, 10), (1280, 800, 5), (640, 400, 10), (640, 400, 20), (640, 400, 15)]


@pytest.mark.parametrize(
    ("modes", "settings", "chosen"),
    [
        (USB2_D435, {}, (640, 480, 30)),
        (USB2_D435, {"rate": 6}, (640, 480, 6)),
        (GEMINI_2_XL, {}, (640, 400, 20)),
        (GEMINI_2_XL, {"resolution": (1280, 800)}, (1280, 800, 10)),
        ([(848, 480, 30), (848, 480, 90), (1280, 720, 30)], {}, (848, 480, 30)),
    ],
)
def test_the_default_mode_is_as_near_30_frames_a_second_as_it_can_be(modes, settings, chosen):
    assert driver.choose_mode(driver.Settings(**settings), modes) == chosen


@pytest.mark.parametrize("is_lidar", [True, False])
def test_record3d(is_lidar, monkeypatch):
    device, module = install("record3d", monkeypatch)
    module.kind = int(is_lidar)
    for _ in range(12):  # it is timed by arrivals, which give its rate
        device.send(0, after=1 / 60)
    with open_depth("record3d", serial="22", min_confidence=is_lidar) as recording:
        first = next(frames := iter(recording))
        device.send(0, after=1 / 60)
        assert next(frames).time - first.time == pytest.approx(1 / 60)
        assert (recording.fps, module.connected) == (60, ["22"])
        device.unplug()
        with pytest.raises(BonecastError, match="unplugged or stopped"):
            next(frames)
    assert not module.connected
    np.testing.assert_array_equal(first.depth, FRAME * (is_lidar <= FRAME % 3))
    assert (first.camera.fy, first.camera.cx) == (251, 160)
    if is_lidar:
        np.testing.assert_allclose(first.pose @ (0, 0, 1, 1), (-1, -0.1, -0.2, 1), atol=1e-12)
    else:
        assert first.pose is None
    module.is_streaming = False
    with pytest.raises(BonecastError, match="turn on USB streaming"):
        open_depth("record3d")


@every_library
def test_colour_is_off_unless_asked_for(library, monkeypatch):
    name, options, _ = SETUPS[library]
    device, module = install(library, monkeypatch)
    frame = only_frame(device, name, **options)
    assert frame.color is None and frame.color_camera is None
    assert {
        "freenect": lambda: not module.freenect_start_video.called,
        "freenect2": lambda: module.streams == (False, True),
        "kinect_next": lambda: module.streams == (False, True),
        "OpenNI2": lambda: module.oniDeviceCreateStream.call_count == 1,
        "depthai": lambda: module.Pipeline().create().build.call_count == 2,
    }.get(library, lambda: True)()


def coloured_frame(library, monkeypatch):
    frame = only_frame(install(library, monkeypatch)[0], SETUPS[library][0], color=True)
    lens = frame.color_camera
    np.testing.assert_array_equal(frame.color, mock_cameras.picture(lens.width, lens.height))
    return frame


@pytest.mark.parametrize(
    ("library", "truth"),
    [
        ("freenect", mock_cameras.COLOR_VIEW),
        ("OpenNI2", mock_cameras.COLOR_VIEW),
        ("kinect_next", mock_cameras.KINECT2_COLOR),
    ],
)
def test_a_colour_camera_is_fitted_to_the_factorys_mapping(library, truth, monkeypatch):
    frame = coloured_frame(library, monkeypatch)
    rays = frame.camera.rays(frame.camera.pixel_grid()[60:-60:7, 30:-30:7])
    for metres in (0.6, 2, 6):
        misses = frame.color_view.pixels_of(rays * metres) - truth.pixels_of(rays * metres)
        assert np.abs(misses).max() < 1
    assert frame.color_pose[:3, 3] == pytest.approx((0.025, 0, 0), abs=0.002)


def test_freenect2s_colour_is_placed_as_its_registration_does(monkeypatch):
    frame, misses = coloured_frame("freenect2", monkeypatch), []
    stored = replace(KINECT2_LENS, cx=260, cy=205)  # as `Registration` reads the lens
    for x, y, z in product(range(-220, 221, 20), range(-170, 171, 17), (1000, 3000)):
        wx, wy = sum(
            np.array(pair) * (x / 100) ** int(term[1]) * (y / 100) ** int(term[3])
            for term, pair in mock_cameras.KINECT2_CUBICS.items()
        )
        theirs = 959.5 - wx / 0.002199 - 1081.37 * 52 * (1 / z - 1 / 863), 539.5 + wy / 0.002199
        pixel = stored.project([x / 365, y / 366, 1]) * (-1, 1) + (511, 0)
        ours = frame.color_view.pixels_of(frame.camera.back_project(pixel, z / 1000))
        misses.append(np.linalg.norm(ours - theirs))
    assert np.max(misses) < 1


def test_a_libfreenect2_that_cannot_leave_colour_off_says_so(monkeypatch, caplog):
    device, _ = install("freenect2", monkeypatch)
    monkeypatch.setattr(kinect2, "_virtual_methods", lambda address: [])
    assert only_frame(device, "kinect2").color is None
    assert "starts only with its colour stream" in caplog.text


@pytest.mark.parametrize(
    ("places", "message"),
    [
        (np.full((3, 256, 2), -np.inf), "no calibration for colour"),
        (np.zeros((3, 256, 2)), "no calibration for colour"),
        (np.random.default_rng(0).uniform(0, 400, (3, 256, 2)), "no lens fits"),
    ],
)
def test_a_blank_or_damaged_mapping_is_refused(places, message):
    with pytest.raises(BonecastError, match=message):
        ColorMap((640, 480), sampled_pixels(512, 424), places).fit(KINECT2_LENS)


def test_an_oaks_colour(monkeypatch):
    frame = coloured_frame("depthai", monkeypatch)
    np.testing.assert_allclose(frame.color_pose, mock_cameras.COLOR_POSE, atol=1e-9)
    assert (frame.color_camera.fx, frame.color_camera.cy) == (525, 250)
    install("depthai", monkeypatch)[1].Device().getConnectedCameras.return_value = []
    with pytest.raises(BonecastError, match="has no colour"):
        open_depth("oak", color=True)


def test_azures_colour(monkeypatch):
    device, sdk = install("k4a", monkeypatch)
    frame = only_frame(device, "azure", resolution=(320, 288), color=True)
    assert frame.color.shape == (720, 1280, 3) and sdk.modes[0][1:3] == (0, 1) and not sdk.held
    assert frame.color_pose[0, 3] == pytest.approx(0.032)


def test_orbbecs_colour(monkeypatch):
    device, sdk = install("pyorbbecsdk", monkeypatch)
    frame = only_frame(device, "orbbec", resolution=(320, 288), color=True)
    assert frame.color[0, 0].tolist() == [3, 2, 1] and frame.color_camera.width == 640
    assert frame.color_pose[0, 3] == pytest.approx(0.032)
    assert sdk.Config.return_value.enable_stream.call_count == 2


@pytest.mark.parametrize("color", [False, True])
def test_a_phones_colour(color, monkeypatch):
    device, _ = install("record3d", monkeypatch)
    for _ in range(12):
        device.send(0)
    with open_depth("record3d", color=color) as recording:
        frame = next(iter(recording))
    assert (frame.color is not None) == color
    assert not color or (frame.color_camera.fx, frame.color_camera.cx) == (500, 320.5)
