"""RealSense cameras, through `pyrealsense2`."""

from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from bonecast.sources.intrinsics import from_matrix
from bonecast.sources.live.driver import (
    WAIT_MS,
    Grab,
    Grabs,
    Settings,
    choose_mode,
    import_package,
    lost_on,
    not_found,
)

_INSTALL = 'pip install "pyrealsense2>=2.56", which on ARM Linux needs Python 3.12'
_CLOCK_PERIOD = 2**32 / 1e6  # the sensor counts microseconds in 32 bits
_NO_NETWORK = '{"dds": {"enabled": false}}'


def stream(settings: Settings) -> Grabs:
    rs = import_package("pyrealsense2", _INSTALL)
    with lost_on(RuntimeError), ExitStack() as cleanup:
        context = rs.context(_NO_NETWORK)
        sensor = _find(rs, context, settings).first_depth_sensor()
        profile = _choose_profile(rs, sensor, settings)
        lens = profile.get_intrinsics()
        camera = from_matrix(
            (lens.width, lens.height),
            (lens.fx, 0, lens.ppx, 0, lens.fy, lens.ppy, 0, 0, 1),
            lens.model.name.replace("_", " "),
            lens.coeffs,
        )
        host_time = rs.option.global_time_enabled
        if sensor.supports(host_time) and not sensor.is_option_read_only(host_time):
            sensor.set_option(host_time, 0)
        unit = float(f"{sensor.get_depth_scale():.6g}")  # as typed, before it became a float32
        queue = rs.frame_queue(1)
        sensor.open(profile)
        cleanup.callback(_release, sensor)
        sensor.start(queue)
        while True:
            arrived, frame = queue.try_wait_for_frame(WAIT_MS)
            if not arrived:
                yield None
                continue
            pixels, time = np.array(frame.get_data()), frame.get_timestamp() / 1000
            yield Grab(pixels, time, camera, unit, profile.fps(), clock_period=_CLOCK_PERIOD)


def _find(rs: Any, context: Any, settings: Settings) -> Any:
    for device in context.query_devices():
        if settings.serial and settings.serial != device.get_info(rs.camera_info.serial_number):
            continue
        if any(sensor.is_depth_sensor() for sensor in device.query_sensors()):
            return device
    raise not_found(settings)


def _choose_profile(rs: Any, sensor: Any, settings: Settings) -> Any:
    offered = [p for p in sensor.get_stream_profiles() if p.format() == rs.format.z16]
    offered.sort(key=lambda profile: not profile.is_default())
    videos = [profile.as_video_stream_profile() for profile in offered]
    modes = [(video.width(), video.height(), video.fps()) for video in videos]
    return videos[modes.index(choose_mode(settings, modes))]


def _release(sensor: Any) -> None:
    for step in (sensor.stop, sensor.close):
        with suppress(RuntimeError):  # unplugged already
            step()
