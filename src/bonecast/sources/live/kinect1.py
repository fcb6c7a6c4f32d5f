"""The first Kinect, through libfreenect's C interface."""

import ctypes
from collections import deque
from contextlib import ExitStack
from ctypes import POINTER, Structure, byref, c_int8, c_int16, c_int32, c_long, c_uint32, c_void_p

import numpy as np

from bonecast.sources.freenect_dump import KINECT1_PERIOD, KINECT1_RATE
from bonecast.sources.live.color_map import DISTANCES, ColorMap, no_calibration, sampled_pixels
from bonecast.sources.live.driver import (
    WAIT_MS,
    CameraLost,
    Grab,
    Grabs,
    Settings,
    choose_mode,
    copy_picture,
    copy_pixels,
    load_library,
    not_found,
)

_INSTALL = "sudo apt install libfreenect0.5, or brew install libfreenect"
_FILES = ("libfreenect.so.0.5", "libfreenect.so.0", "/opt/homebrew/lib/libfreenect.dylib")
_CAMERA_ONLY, _MEDIUM_RESOLUTION, _ELEVEN_BITS, _RGB = 2, 1, 0, 0
_SIZE = (640, 480)  # of both images
_STEPS = 256  # to a pixel, in the registration's columns

_OnImage = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_uint32)


class _Mode(Structure):
    _fields_ = (("ids", c_int32 * 4), ("size", c_int16 * 2), ("details", c_int8 * 4))


class _Timeout(Structure):
    _fields_ = (("seconds", c_long), ("microseconds", c_long))


class _Registration(Structure):
    _fields_ = (
        ("polynomials", c_int32 * 29),
        ("padding_rows", ctypes.c_uint16 * 3),
        ("zero_plane", ctypes.c_float * 4),
        ("offset", ctypes.c_double),
        ("millimetres", c_void_p),
        ("shifts", POINTER(c_int32)),  # of a column, at each millimetre
        ("places", POINTER(c_int32)),  # each depth pixel's column and row in colour
    )


def stream(settings: Settings) -> Grabs:
    library = load_library("freenect", _FILES, _INSTALL)
    library.freenect_find_depth_mode.restype = library.freenect_find_video_mode.restype = _Mode
    width, height, fps = choose_mode(settings, [(*_SIZE, 30)])
    arrived: deque = deque(maxlen=1)
    pictures: deque = deque(maxlen=1)

    @_OnImage
    def on_color(device: int, address: int, ticks: int) -> None:
        pictures.append(copy_picture(address, width, height, 3 * width))

    @_OnImage
    def on_depth(device: int, address: int, ticks: int) -> None:
        arrived.append((copy_pixels(address, width, height, 2 * width), ticks / KINECT1_RATE))

    context, device = c_void_p(), c_void_p()
    with ExitStack() as cleanup:
        if library.freenect_init(byref(context), None) < 0:
            raise CameraLost("USB is unavailable")
        cleanup.callback(library.freenect_shutdown, context)
        library.freenect_select_subdevices(context, _CAMERA_ONLY)
        if settings.serial:
            opener, which = library.freenect_open_device_by_camera_serial, settings.serial.encode()
            status = opener(context, byref(device), which)
        else:
            status = library.freenect_open_device(context, byref(device), 0)
        if status < 0:
            raise not_found(settings)
        cleanup.callback(library.freenect_close_device, device)
        mode = library.freenect_find_depth_mode(_MEDIUM_RESOLUTION, _ELEVEN_BITS)
        library.freenect_set_depth_mode(device, mode)
        library.freenect_set_depth_callback(device, on_depth)
        if library.freenect_start_depth(device) < 0:
            raise CameraLost("its depth stream does not start")
        cleanup.callback(library.freenect_stop_depth, device)
        if view := _color_map(library, device) if settings.color else None:
            mode = library.freenect_find_video_mode(_MEDIUM_RESOLUTION, _RGB)
            library.freenect_set_video_mode(device, mode)
            library.freenect_set_video_callback(device, on_color)
            if library.freenect_start_video(device) < 0:
                raise CameraLost("its colour stream does not start")
            cleanup.callback(library.freenect_stop_video, device)

        wait = library.freenect_process_events_timeout
        while (status := wait(context, byref(_Timeout(0, WAIT_MS * 1000)))) >= 0:
            if not arrived:
                yield None
                continue
            pixels, time = arrived.pop()
            grab = Grab(pixels, time, None, "disparity", fps, clock_period=KINECT1_PERIOD)
            yield grab._replace(color_view=view, color=pictures.pop() if pictures else None)
        raise CameraLost(f"USB error {status}")


def _color_map(library: ctypes.CDLL, device: c_void_p) -> ColorMap:
    if not hasattr(library, "freenect_copy_registration"):  # as under fakenect
        raise no_calibration()
    library.freenect_copy_registration.restype = _Registration
    tables, pixels = library.freenect_copy_registration(device), sampled_pixels(*_SIZE)
    table = np.ctypeslib.as_array(tables.places, (_SIZE[1], _SIZE[0], 2))
    shifts = [[(tables.shifts[distance], 0)] for distance in DISTANCES]
    places = (table[pixels[:, 1], pixels[:, 0]] + shifts) / (_STEPS, 1)
    library.freenect_destroy_registration(byref(tables))
    if not all(tables.zero_plane):
        raise no_calibration()
    return ColorMap(_SIZE, pixels, places - (0.5, tables.padding_rows[0]))  # columns round down
