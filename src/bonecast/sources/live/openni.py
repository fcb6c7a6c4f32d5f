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

from bonecast.sources.lenses import PIXEL_UNITS, from_field_of_view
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
from bonecast.sources.reader import one_line

_INSTALL = "sudo apt install libopenni2-0, or OpenNI 2's installer on Windows"
_FILES = ("libOpenNI2.so.0", "libOpenNI2.so")
_API_VERSION, _DEPTH_SENSOR, _MILLIMETRES, _TIMED_OUT = 2002, 3, 100, 102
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

        sensor = library.oniStreamGetSensorInfo(depth).contents
        offered = [
            (mode.width, mode.height, mode.fps)
            for mode in sensor.modes[: sensor.count]
            if mode.format == _MILLIMETRES
        ]
        offered.sort(key=lambda mode: abs(mode[0] - 640))
        mode = _Mode(_MILLIMETRES, *choose_mode(settings, offered))
        if bytes(mode) != bytes(_get(library, depth, _MODE, _Mode())):
            check(library.oniStreamSetProperty(depth, _MODE, byref(mode), ctypes.sizeof(mode)))
        angles = tuple(_get(library, depth, angle, c_float()).value for angle in _ANGLES)
        camera = from_field_of_view((mode.width, mode.height), angles)
        mirrored = bool(_get(library, depth, _MIRRORING, c_int()))
        check(library.oniStreamStart(depth))
        cleanup.callback(sleep, _STOP_DELAY)
        cleanup.callback(library.oniStreamStop, depth)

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
            yield Grab(pixels, time, camera, PIXEL_UNITS[_MILLIMETRES], mode.fps, mirrored)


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


def _get(library: ctypes.CDLL, depth: c_void_p, name: int, value: Any) -> Any:
    """`value` filled with a stream's property, or left at zero if the driver has none."""
    library.oniStreamGetProperty(depth, name, byref(value), byref(c_int(ctypes.sizeof(value))))
    return value
