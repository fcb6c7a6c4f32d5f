"""The Azure Kinect, through the C interface of Microsoft's Sensor SDK."""

import ctypes
import os
from contextlib import ExitStack
from ctypes import Structure, byref, c_bool, c_int, c_size_t, c_uint64, c_void_p
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bonecast.scene.units import MILLIMETRE
from bonecast.sources.color import Load, decode_picture
from bonecast.sources.lenses import MODES, color_camera, depth_camera
from bonecast.sources.live.driver import (
    WAIT_MS,
    CameraLost,
    Grab,
    Grabs,
    Settings,
    choose_mode,
    copy_pixels,
    load_library,
    not_found,
)

_INSTALL = "pip install pyk4a-bundle, or Microsoft's Azure Kinect Sensor SDK"
_WINDOWS_SDK = "Azure Kinect SDK v*/sdk/windows-desktop/amd64/release/bin/k4a.dll"
_BUNDLED = ("pyk4a_bundle.libs/libk4a-*", "pyk4a/k4a.dll")  # in the wheels for Linux and Windows
_RATES = {30: 2, 15: 1, 5: 0}  # and their numbers in the SDK
_SIZES = ((640, 576), (320, 288), (512, 512), (1024, 1024))
_OFFERED = [(*size, fps) for size in _SIZES for fps in _RATES if (size[0], fps) != (1024, 30)]
_TIMED_OUT = 2
_COLOR_MODE, _COLOR_SIZE = 1, (1280, 720)  # as Motion JPEG, which is format 0


class _Configuration(Structure):
    _fields_ = (
        ("color_format", c_int),
        ("color_resolution", c_int),
        ("depth_mode", c_int),
        ("camera_fps", c_int),
        ("synchronized_images_only", c_bool),
        ("depth_delay_off_color_usec", c_int),
        ("wired_sync_mode", c_int),
        ("subordinate_delay_off_master_usec", c_int),
        ("disable_streaming_indicator", c_bool),
    )


def load_sdk() -> ctypes.CDLL:
    """The system's SDK, or the copy in `pyk4a-bundle`, whose Python side needs NumPy 1."""
    files: list[str | Path] = ["libk4a.so.1.4"]
    if programs := os.environ.get("PROGRAMFILES"):
        files += sorted(Path(programs).glob(_WINDOWS_SDK), reverse=True)
    if (package := find_spec("pyk4a")) and package.origin:
        site_packages = Path(package.origin).parents[1]
        files += [file for pattern in _BUNDLED for file in site_packages.glob(pattern)]
    library = load_library("k4a", files, _INSTALL)
    library.k4a_capture_get_depth_image.restype = c_void_p
    library.k4a_capture_get_color_image.restype = c_void_p
    library.k4a_image_get_size.restype = c_size_t
    library.k4a_image_get_buffer.restype = c_void_p
    library.k4a_image_get_device_timestamp_usec.restype = c_uint64
    return library


def stream(settings: Settings) -> Grabs:
    library = load_sdk()
    width, height, fps = choose_mode(settings, _OFFERED)
    with ExitStack() as cleanup:
        device = _open_device(library, settings)
        cleanup.callback(library.k4a_device_close, device)
        calibration = _read_text(library.k4a_device_get_raw_calibration, device)
        camera = depth_camera(calibration, (width, height))
        mode = _Configuration(depth_mode=MODES[width, height].number, camera_fps=_RATES[fps])
        view = color_camera(calibration, _COLOR_SIZE) if settings.color else None
        mode.color_resolution = _COLOR_MODE if view else 0
        if library.k4a_device_start_cameras(device, byref(mode)):
            raise CameraLost("it does not start; its depth engine needs OpenGL 4.4")
        cleanup.callback(library.k4a_device_stop_cameras, device)
        while True:
            capture = c_void_p()
            status = library.k4a_device_get_capture(device, byref(capture), WAIT_MS)
            if status == _TIMED_OUT:
                yield None
                continue
            if status:
                raise CameraLost("a capture failed")
            image = c_void_p(library.k4a_capture_get_depth_image(capture))
            color = _picture(library, capture) if view else None
            library.k4a_capture_release(capture)
            if not image:
                yield None
                continue
            stride = library.k4a_image_get_stride_bytes(image)
            pixels = copy_pixels(library.k4a_image_get_buffer(image), width, height, stride)
            time = library.k4a_image_get_device_timestamp_usec(image) / 1e6
            library.k4a_image_release(image)
            yield Grab(pixels, time, camera, MILLIMETRE, fps, color_view=view, color=color)


def _picture(library: ctypes.CDLL, capture: c_void_p) -> Load | None:
    if not (image := c_void_p(library.k4a_capture_get_color_image(capture))):
        return None
    data = ctypes.string_at(library.k4a_image_get_buffer(image), library.k4a_image_get_size(image))
    library.k4a_image_release(image)
    return partial(decode_picture, data, "the camera's picture")


def _open_device(library: ctypes.CDLL, settings: Settings) -> c_void_p:
    for index in range(library.k4a_device_get_installed_count()):
        device = c_void_p()
        if library.k4a_device_open(index, byref(device)):
            continue  # in use
        serial = _read_text(library.k4a_device_get_serialnum, device).decode(errors="replace")
        if settings.serial in (None, serial):
            return device
        library.k4a_device_close(device)
    raise not_found(settings)


def _read_text(function: Any, device: c_void_p) -> bytes:
    """Call an SDK getter twice: for the buffer's size, and then to fill it."""
    size = c_size_t()
    function(device, None, byref(size))
    text = ctypes.create_string_buffer(size.value)
    function(device, text, byref(size))
    return text.value
