"""RealSense cameras, through `pyrealsense2`."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.scene.registration import PlacedCamera
from bonecast.sources.intrinsics import from_matrix
from bonecast.sources.lenses import placed, realsense_color_model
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
from bonecast.system.errors import BonecastError

_INSTALL = 'pip install "pyrealsense2>=2.56", which on ARM Linux needs Python 3.12'
_CLOCK_PERIOD = 2**32 / 1e6  # the sensor counts microseconds in 32 bits
_NO_NETWORK = '{"dds": {"enabled": false}}'


def stream(settings: Settings) -> Grabs:
    rs = import_package("pyrealsense2", _INSTALL)
    with lost_on(RuntimeError), ExitStack() as cleanup:
        context = rs.context(_NO_NETWORK)
        device = _find(rs, context, settings)
        sensor = device.first_depth_sensor()
        profile = _choose_profile(_offered(sensor, rs.format.z16), settings)
        camera, view = _camera(profile), None
        unit = float(f"{sensor.get_depth_scale():.6g}")  # as typed, before it became a float32
        streams = [(sensor, [profile])]
        if settings.color:
            view = _add_color(rs, device, streams)
        queue = rs.syncer() if view else rs.frame_queue(1)
        for one, profiles in streams:
            host_time = rs.option.global_time_enabled
            if one.supports(host_time) and not one.is_option_read_only(host_time):
                one.set_option(host_time, 0)
            one.open(profiles)
            cleanup.callback(_release, one)
            one.start(queue)
        wait = queue.try_wait_for_frames if view else queue.try_wait_for_frame
        color = None  # one that comes alone goes with the next depth
        while True:
            arrived, frame = wait(WAIT_MS)
            if arrived and view:
                frame, picture = frame.get_depth_frame(), frame.get_color_frame()
                color = np.array(picture.get_data()).copy if picture else color
            if not (arrived and frame):
                yield None
                continue
            pixels, time = np.array(frame.get_data()), frame.get_timestamp() / 1000
            grab = Grab(pixels, time, camera, unit, profile.fps(), clock_period=_CLOCK_PERIOD)
            yield grab._replace(color_view=view, color=color)
            color = None


def _add_color(rs: Any, device: Any, streams: list[tuple[Any, list[Any]]]) -> PlacedCamera:
    """Add its profile to those of the depth's sensor, as on a D405, or of its own."""
    depth_sensor, (depth,) = streams[0]
    for sensor in device.query_sensors():
        offered = [
            p for p in _offered(sensor, rs.format.rgb8) if p.stream_type() == rs.stream.color
        ]
        if not offered:
            continue
        if sensor.is_depth_sensor():
            mode = Settings(resolution=(depth.width(), depth.height()), rate=depth.fps())
            color = _choose_profile(offered, mode)
            streams[0] = depth_sensor, [depth, color]
        else:
            streams.append((sensor, [color := _choose_profile(offered, Settings())]))
        extrinsics = depth.get_extrinsics_to(color)
        rotation = np.reshape(extrinsics.rotation, (3, 3)).T  # it is listed by columns
        return placed(_camera(color, realsense_color_model), rotation, extrinsics.translation)
    raise BonecastError("this RealSense has no colour camera; use depth alone")


def _camera(profile: Any, model: Callable[[str], str] = str) -> Camera:
    lens = profile.get_intrinsics()
    return from_matrix(
        (lens.width, lens.height),
        (lens.fx, 0, lens.ppx, 0, lens.fy, lens.ppy, 0, 0, 1),
        model(lens.model.name.replace("_", " ")),
        lens.coeffs,
    )


def _find(rs: Any, context: Any, settings: Settings) -> Any:
    for device in context.query_devices():
        if settings.serial and settings.serial != device.get_info(rs.camera_info.serial_number):
            continue
        if any(sensor.is_depth_sensor() for sensor in device.query_sensors()):
            return device
    raise not_found(settings)


def _offered(sensor: Any, pixel_format: Any) -> list[Any]:
    """Its video profiles, with the maker's default first."""
    offered = [p for p in sensor.get_stream_profiles() if p.format() == pixel_format]
    offered.sort(key=lambda profile: not profile.is_default())
    return [profile.as_video_stream_profile() for profile in offered]


def _choose_profile(videos: list[Any], settings: Settings) -> Any:
    modes = [(video.width(), video.height(), video.fps()) for video in videos]
    return videos[modes.index(choose_mode(settings, modes))]


def _release(sensor: Any) -> None:
    for step in (sensor.stop, sensor.close):
        with suppress(RuntimeError):  # unplugged already
            step()
