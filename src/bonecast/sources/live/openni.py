"""PrimeSense, Xtion, Structure and early Astra cameras, through OpenNI 2's C interface."""

import ctypes
import os
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from ctypes import POINTER, Structure, byref, c_char, c_float, c_int, c_uint16, c_uint64, c_void_p
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from time import sleep
from typing import Any

import numpy as np

from bonecast.sources.color import Load
from bonecast.sources.lenses import PIXEL_UNITS, from_field_of_view
from bonecast.sources.live.color_map import DISTANCES, ColorMap, sampled_pixels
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
    no_color,
    not_found,
)
from bonecast.sources.reader import one_line

_INSTALL = "sudo apt install libopenni2-0, or OpenNI 2's installer on Windows"
_FILES = ("libOpenNI2.so.0", "libOpenNI2.so")
_API_VERSION, _DEPTH_SENSOR, _MILLIMETRES, _TIMED_OUT = 2002, 3, 100, 102
_COLOR_SENSOR, _RGB = 2, 200
_SERIAL = 3  # a property of devices
_ANGLES, _MODE, _MIRRORING = (1, 2), 3, 7  # properties of streams
_TEST_DEVICE = "Dummy"
_STOP_DELAY = 0.3  # seconds; a driver's thread can outlive its stream, and crashes if unloaded


class _Mode(Structure):
    _fields_ = (("format", c_int), ("width", c_int), ("height", c_int), ("fps", c_int))


class _Sensor(Structure):
    _fields_ = (("type", c_int), ("count", c_int), ("modes", POINTER(_Mode)))


class _DeviceInfo(Structure):
    _fields_ = (("uri", c_char * 256), ("names", c_char * 512), ("usb", c_uint16 * 2))


class _Frame(Structure):
    _fields_ = (
        ("bytes", c_int),
        ("address", c_void_p),
        ("sensor", c_int),
        ("microseconds", c_uint64),
        ("number", c_int),
        ("width", c_int),
        ("height", c_int),
        ("mode", _Mode),
        ("cropping", c_int * 3),
        ("stride", c_int),
    )


class _LastingThread:
    """One that never ends, for all calls into OpenNI.

    When a new thread first calls it, OpenNI signals each that has called before, to see which are
    left. That crashes on one that has ended, once its memory is gone.
    """

    def __init__(self) -> None:
        self._jobs = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]()
        Thread(target=self._serve, name="openni", daemon=True).start()

    def run(self, job: Callable[[], Any]) -> Any:
        self._jobs.put((job, outcome := Future[Any]()))
        return outcome.result()

    def _serve(self) -> None:
        while True:
            job, outcome = self._jobs.get()
            try:
                outcome.set_result(job())
            except Exception as error:
                outcome.set_exception(error)


_idle_threads = SimpleQueue[_LastingThread]()


def stream(settings: Settings) -> Grabs:
    try:
        thread = _idle_threads.get_nowait()
    except Empty:
        thread = _LastingThread()
    grabs = _stream(settings)
    try:
        while True:
            yield thread.run(grabs.__next__)
    finally:
        thread.run(grabs.close)
        _idle_threads.put(thread)


def _stream(settings: Settings) -> Grabs:
    folder = os.environ.get("OPENNI2_REDIST64")  # set by the installer for Windows
    installed = [Path(folder, "OpenNI2.dll")] if folder else []
    library = load_library("OpenNI2", [*_FILES, *installed], _INSTALL)
    library.oniGetExtendedError.restype = ctypes.c_char_p
    library.oniStreamGetSensorInfo.restype = POINTER(_Sensor)

    def check(status: int) -> None:
        if status:
            cause = one_line(library.oniGetExtendedError().decode(errors="replace"))
            raise CameraLost(cause or f"OpenNI error {status}")

    with ExitStack() as cleanup:
        check(library.oniInitialize(_API_VERSION))
        cleanup.callback(library.oniShutdown)
        device, depth = _open_device(library, settings), c_void_p()
        cleanup.callback(library.oniDeviceClose, device)
        check(library.oniDeviceCreateStream(device, _DEPTH_SENSOR, byref(depth)))
        cleanup.callback(library.oniStreamDestroy, depth)

        mode = _Mode(_MILLIMETRES, *choose_mode(settings, _modes(library, depth, _MILLIMETRES)))
        check(_set(library, depth, _MODE, mode))
        angles = tuple(_get(library, depth, angle, c_float()).value for angle in _ANGLES)
        camera = from_field_of_view((mode.width, mode.height), angles)
        mirrored = bool(_get(library, depth, _MIRRORING, c_int()))
        check(library.oniStreamStart(depth))
        cleanup.callback(sleep, _STOP_DELAY)
        cleanup.callback(library.oniStreamStop, depth)
        color, view = c_void_p(), None
        if settings.color:
            if library.oniDeviceCreateStream(device, _COLOR_SENSOR, byref(color)):
                raise no_color()  # as on a Structure, or an Astra Pro, whose colour is a webcam
            cleanup.callback(library.oniStreamDestroy, color)
            if not (offered := _modes(library, color, _RGB)):
                raise no_color()
            width, height, rate = choose_mode(Settings(), offered)
            check(_set(library, color, _MODE, _Mode(_RGB, width, height, rate)))
            check(_set(library, color, _MIRRORING, c_int(mirrored)))
            pixels = sampled_pixels(mode.width, mode.height)
            view = ColorMap((width, height), pixels, _places(library, depth, color, pixels))
            check(library.oniStreamStart(color))
            cleanup.callback(sleep, _STOP_DELAY)
            cleanup.callback(library.oniStreamStop, color)

        while True:
            status = library.oniWaitForAnyStream(byref(depth), 1, byref(c_int()), WAIT_MS)
            if status == _TIMED_OUT:
                yield None
                continue
            pointer = POINTER(_Frame)()
            check(status or library.oniStreamReadFrame(depth, byref(pointer)))
            frame = pointer.contents
            pixels = copy_pixels(frame.address, frame.width, frame.height, frame.stride)
            time = frame.microseconds / 1e6
            library.oniFrameRelease(pointer)
            grab = Grab(pixels, time, camera, PIXEL_UNITS[_MILLIMETRES], mode.fps, mirrored)
            yield grab._replace(color_view=view, color=_picture(library, color)) if view else grab


def _modes(library: ctypes.CDLL, stream: c_void_p, form: int) -> list[tuple[int, int, int]]:
    """A stream's widths, heights and rates in one pixel format, the nearest to VGA first."""
    sensor = library.oniStreamGetSensorInfo(stream).contents
    modes = [(m.width, m.height, m.fps) for m in sensor.modes[: sensor.count] if m.format == form]
    return sorted(modes, key=lambda mode: abs(mode[0] - 640))


def _places(
    library: ctypes.CDLL, depth: c_void_p, color: c_void_p, pixels: np.ndarray
) -> np.ndarray:
    """`ColorMap.places`, of which a driver that has no calibration knows none."""
    places, column, row = np.full((len(DISTANCES), len(pixels), 2), np.nan), c_int(), c_int()
    for at, n in np.ndindex(places.shape[:2]):
        reading = *pixels[n].tolist(), c_uint16(DISTANCES[at])
        if not library.oniCoordinateConverterDepthToColor(
            depth, color, *reading, byref(column), byref(row)
        ):
            places[at, n] = column.value, row.value
    return places


def _picture(library: ctypes.CDLL, color: c_void_p) -> Load | None:
    """The picture that waits, if any does."""
    pointer = POINTER(_Frame)()
    status = library.oniWaitForAnyStream(byref(color), 1, byref(c_int()), 0)
    if status or library.oniStreamReadFrame(color, byref(pointer)):
        return None
    frame = pointer.contents
    picture = copy_picture(frame.address, frame.width, frame.height, frame.stride)
    library.oniFrameRelease(pointer)
    return picture


def _open_device(library: ctypes.CDLL, settings: Settings) -> c_void_p:
    """The first listed device, or the one whose serial number or address was given."""
    listed, count = POINTER(_DeviceInfo)(), c_int()
    library.oniGetDeviceList(byref(listed), byref(count))
    addresses = [listed[at].uri.decode() for at in range(count.value)]
    library.oniReleaseDeviceList(listed)
    for address in [_TEST_DEVICE] if settings.serial == _TEST_DEVICE else addresses:
        device, serial = c_void_p(), ctypes.create_string_buffer(256)
        if library.oniDeviceOpen(address.encode(), byref(device)):
            continue
        library.oniDeviceGetProperty(device, _SERIAL, serial, byref(c_int(len(serial))))
        if settings.serial in (None, address, serial.value.decode(errors="replace")):
            return device
        library.oniDeviceClose(device)
    raise not_found(settings)


def _set(library: ctypes.CDLL, stream: c_void_p, name: int, value: Any) -> int:
    """OpenNI's status. Some drivers refuse to set a property even to what it is."""
    if bytes(value) == bytes(_get(library, stream, name, type(value)())):
        return 0
    return library.oniStreamSetProperty(stream, name, byref(value), ctypes.sizeof(value))


def _get(library: ctypes.CDLL, stream: c_void_p, name: int, value: Any) -> Any:
    """`value` filled with a stream's property, or left at zero if the driver has none."""
    library.oniStreamGetProperty(stream, name, byref(value), byref(c_int(ctypes.sizeof(value))))
    return value
