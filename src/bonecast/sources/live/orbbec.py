"""Orbbec's Femto, Gemini and Astra 2 cameras, through `pyorbbecsdk2`."""

from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.sources.color import Load, decode_color
from bonecast.sources.intrinsics import from_matrix
from bonecast.sources.lenses import placed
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

_INSTALL = "pip install --no-deps pyorbbecsdk2"  # its pins serve only its examples
_CONFIG = Path(__file__).with_name("orbbec.xml")  # no network discovery, and no log folder


def stream(settings: Settings) -> Grabs:
    ob = import_package("pyorbbecsdk", _INSTALL)
    with lost_on(ob.OBError, RuntimeError), ExitStack() as cleanup:
        context = ob.Context(str(_CONFIG))
        devices = context.query_devices()
        if not devices.get_count():
            raise not_found(settings)
        if settings.serial:
            device = devices.get_device_by_serial_number(settings.serial)
        else:
            device = devices.get_device_by_index(0)
        _unmirror(ob, device, ob.OBPropertyID.OB_PROP_DEPTH_MIRROR_BOOL)

        pipeline, config = ob.Pipeline(device), ob.Config()
        profile = _choose_profile(ob, pipeline, settings)
        config.enable_stream(profile)
        view = None
        if settings.color:
            _unmirror(ob, device, ob.OBPropertyID.OB_PROP_COLOR_MIRROR_BOOL)
            listed = pipeline.get_stream_profile_list(ob.OBSensorType.COLOR_SENSOR)
            config.enable_stream(color := listed.get_default_video_stream_profile())
            pipeline.enable_frame_sync()
            extrinsics = profile.get_extrinsic_to(color)
            view = placed(_camera(color), extrinsics.rot, np.divide(extrinsics.transform, 1000))
        pipeline.start(config)
        cleanup.callback(_stop, ob, pipeline)
        camera = _camera(profile)
        while True:
            frames = pipeline.wait_for_frames(WAIT_MS)
            if frames is None or (frame := frames.get_depth_frame()) is None:
                yield None
                continue
            values = np.frombuffer(frame.get_data(), np.uint16)
            pixels = values.reshape(frame.get_height(), frame.get_width()).copy()
            unit = float(f"{frame.get_depth_scale() / 1000:.6g}")
            grab = Grab(pixels, frame.get_timestamp_us() / 1e6, camera, unit, profile.get_fps())
            yield grab._replace(color_view=view, color=_picture(frames)) if view else grab


def _unmirror(ob: Any, device: Any, mirror: Any) -> None:
    if device.is_property_supported(mirror, ob.OBPermissionType.PERMISSION_WRITE):
        device.set_bool_property(mirror, False)


def _picture(frames: Any) -> Load | None:
    if (frame := frames.get_color_frame()) is None:
        return None
    data, size = bytes(frame.get_data()), (frame.get_width(), frame.get_height())
    return partial(decode_color, data, frame.get_format().name, size, "the camera's picture")


def _choose_profile(ob: Any, pipeline: Any, settings: Settings) -> Any:
    listed = pipeline.get_stream_profile_list(ob.OBSensorType.DEPTH_SENSOR)
    profiles = [listed.get_default_video_stream_profile()]
    for index in range(listed.get_count()):
        profiles.append(listed.get_stream_profile_by_index(index).as_video_stream_profile())
    modes = [(p.get_width(), p.get_height(), p.get_fps()) for p in profiles]
    return profiles[modes.index(choose_mode(settings, modes))]


def _camera(profile: Any) -> Camera:
    lens, distortion = profile.get_intrinsic(), profile.get_distortion()
    return from_matrix(
        (profile.get_width(), profile.get_height()),
        (lens.fx, 0, lens.cx, 0, lens.fy, lens.cy, 0, 0, 1),
        distortion.model.name.removesuffix("_K6").replace("_", " "),
        [getattr(distortion, term) for term in ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")],
    )


def _stop(ob: Any, pipeline: Any) -> None:
    with suppress(ob.OBError, RuntimeError):  # unplugged already
        pipeline.stop()
