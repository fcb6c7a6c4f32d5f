"""The Kinect v2: Microsoft's SDK and `kinect-next` on Windows, and libfreenect2 elsewhere."""

import ctypes.util
import logging
import os
import platform
from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.scene.units import MILLIMETRE
from bonecast.sources.live.color_map import DISTANCES, ColorMap, sampled_pixels
from bonecast.sources.live.driver import (
    WAIT_MS,
    CameraLost,
    Grab,
    Grabs,
    Settings,
    choose_mode,
    import_package,
    lost_on,
    not_found,
)
from bonecast.system.errors import BonecastError

_WIDTH, _HEIGHT = 512, 424
_COLOR_SIZE = (1920, 1080)

_INSTALL_FREENECT2 = "pip install freenect2, after building github.com/OpenKinect/libfreenect2"
_CLOCK_RATE = 8000  # ticks a second
_CLOCK_PERIOD = 2**32 / _CLOCK_RATE
_DEPTH_STEP, _COLOR_STEP = 0.01, 0.002199  # a pixel of each, in the calibration's polynomials
_METHOD_COUNTS = (15, 22, 23)  # a device's virtual methods, in libfreenect2 0.2.0 and since

_INSTALL_SDK = 'pip install "kinect-next>=3,<4", and Microsoft\'s Kinect for Windows SDK 2.0'
_FIT_STRIDE = 8  # pixels between the rays that intrinsics are fitted to


def stream(settings: Settings) -> Grabs:
    *_, fps = choose_mode(settings, [(_WIDTH, _HEIGHT, 30)])
    if settings.serial:
        raise BonecastError("this camera's driver opens only the first camera; leave out `serial`")
    return (_through_sdk if _use_sdk() else _through_freenect2)(fps, settings.color)


def _use_sdk() -> bool:
    """True on Windows, unless the SDK's set-up is incomplete and `freenect2` is installed."""
    if platform.system() != "Windows":
        return False
    is_complete = find_spec("kinect_next") and ctypes.util.find_library("Kinect20")
    return bool(is_complete) or not find_spec("freenect2")


def _through_freenect2(fps: int, with_color: bool) -> Grabs:
    # libfreenect2 prefers OpenGL, which ends the process without a display, and on macOS off the
    # main thread. It also falls back on OpenGL if it was built without the pipeline named.
    system = platform.system()
    if system == "Darwin" or not (system == "Windows" or os.environ.get("DISPLAY")):
        os.environ.setdefault("LIBFREENECT2_PIPELINE", "cpu")
    freenect2 = import_package("freenect2", _INSTALL_FREENECT2)
    newest: SimpleQueue = SimpleQueue()
    pictures: deque = deque(maxlen=1)

    # The default listener queues colour and infrared too, and crashes the process when it is full.
    def keep_newest(kind: Any, frame: Any) -> None:
        if kind is freenect2.FrameType.Depth:
            with suppress(Empty):
                newest.get_nowait()
            newest.put((frame.to_array().copy(), frame.timestamp / _CLOCK_RATE))
        elif with_color and kind is freenect2.FrameType.Color:
            order = [0, 1, 2] if frame.format is freenect2.FrameFormat.RGBX else [2, 1, 0]
            pictures.append(partial(frame.to_array().copy().take, order, axis=2))

    # The binding looks for cameras only once, and so would miss one that is plugged in again.
    freenect2.lib.freenect2_enumerate_devices(freenect2._get_freenect2())
    with ExitStack() as cleanup:
        try:
            device = freenect2.Device()
        except freenect2.NoDeviceError:
            raise not_found(Settings()) from None
        cleanup.callback(device.close)
        if with_color:
            device.start(keep_newest)
        else:
            _start_depth_alone(freenect2, device, keep_newest)
        cleanup.callback(device.stop)
        lens = freenect2.lib.freenect2_device_get_ir_camera_params(device._c_object)
        if not lens.fx > 0:  # the binding's only sign of a failed start
            raise CameraLost("its depth stream does not start")
        camera = _camera(lens)
        view = _color_map(camera, device.color_camera_params) if with_color else None
        while True:
            try:
                pixels, time = newest.get(timeout=WAIT_MS / 1000)
            except Empty:
                yield None
                continue
            grab = Grab(
                pixels, time, camera, MILLIMETRE, fps, mirrored=True, clock_period=_CLOCK_PERIOD
            )
            yield grab._replace(color_view=view, color=pictures.pop() if pictures else None)


def _start_depth_alone(freenect2: Any, device: Any, listener: Any) -> None:
    """Call the C++ device's `startStreams(rgb=false, depth=true)`.

    The binding can only start both streams, and the library exports no symbol for this method.
    In every version it is the third from last of the virtual ones, before `stop` and `close`.
    """
    address = int(freenect2.ffi.cast("uintptr_t", device._c_object))
    if len(methods := _virtual_methods(address)) in _METHOD_COUNTS:
        device.ir_and_depth_frame_listener = listener
        flag = ctypes.c_bool
        ctypes.CFUNCTYPE(flag, ctypes.c_void_p, flag, flag)(methods[-3])(address, False, True)
        return
    logging.getLogger("bonecast").warning(
        "This build of libfreenect2 starts only with its colour stream, which is dropped on arrival"
    )
    device.start(listener)


def _virtual_methods(address: int) -> list[int]:
    """Those of a C++ object from GCC or Clang: its table, up to an entry outside its library."""
    if platform.system() == "Windows":
        return []
    table, methods = ctypes.POINTER(ctypes.c_size_t * 64).from_address(address).contents, []
    locate, place, home = ctypes.CDLL(None).dladdr, (ctypes.c_void_p * 4)(), None
    for method in table:
        if not locate(ctypes.c_void_p(method), place) or place[1] != (home := home or place[1]):
            break
        methods.append(method)
    return methods


def _color_map(depth: Camera, color: Any) -> ColorMap:
    """The factory's cubics in the undistorted pixel, and a shift that falls with distance."""
    pixels = sampled_pixels(_WIDTH, _HEIGHT)
    rays = replace(depth, cx=depth.cx + 0.5, cy=depth.cy + 0.5).rays(pixels)
    x, y = _DEPTH_STEP * depth.fx * rays[:, 0], _DEPTH_STEP * depth.fy * rays[:, 1]
    powers = [(i, j) for i in range(4) for j in range(4 - i)]
    cubics = [
        sum(getattr(color, f"m{axis}_x{i}y{j}") * x**i * y**j for i, j in powers) for axis in "xy"
    ]
    with np.errstate(all="ignore"):  # a blank calibration is refused when it is fitted
        shifts = color.fx * color.shift_m * (1 / np.array(DISTANCES) - np.divide(1, color.shift_d))
    places = np.column_stack(cubics) / _COLOR_STEP + (color.cx, color.cy)
    return ColorMap(_COLOR_SIZE, pixels, places + shifts[:, None, None] * (1, 0))


def _camera(lens: Any) -> Camera:
    """libfreenect2 puts pixel centres at halves."""
    return Camera(
        width=_WIDTH,
        height=_HEIGHT,
        fx=lens.fx,
        fy=lens.fy,
        cx=lens.cx - 0.5,
        cy=lens.cy - 0.5,
        distortion=(lens.k1, lens.k2, lens.p1, lens.p2, lens.k3),
    )


def _through_sdk(fps: int, with_color: bool) -> Grabs:
    kinect = import_package("kinect_next", _INSTALL_SDK)
    camera = view = None
    with lost_on(kinect.KinectError, OSError), _open_sensor(kinect, with_color) as sensor:
        while True:
            try:
                frame = (frames := sensor.wait_for_frames(WAIT_MS)).depth
            except kinect.KinectTimeoutError:
                frame = None
            # The SDK has no calibration until frames arrive: its focal length is 0.
            if frame is not None and not camera and sensor.mapper.get_depth_camera_intrinsics()[0]:
                wall = np.full((_HEIGHT, _WIDTH), 1000, np.uint16)
                camera = _fit_camera(sensor.mapper.map_depth_frame_to_camera_space(wall))
                view = _sdk_color_map(sensor.mapper) if with_color else None
            if frame is None or not camera:
                yield None
                continue
            time = frame.relative_time_ns / 1e9
            grab = Grab(frame.data, time, camera, MILLIMETRE, fps, mirrored=True, color_view=view)
            yield grab._replace(color=frames.color.as_rgb().copy) if view and frames.color else grab


def _sdk_color_map(mapper: Any) -> ColorMap:
    pixels = sampled_pixels(_WIDTH, _HEIGHT)
    walls = (np.full((_HEIGHT, _WIDTH), distance, np.uint16) for distance in DISTANCES)
    places = np.array([mapper.map_depth_frame_to_color_space(wall) for wall in walls], float)
    return ColorMap(_COLOR_SIZE, pixels, places[:, pixels[:, 1], pixels[:, 0]])


def _open_sensor(kinect: Any, with_color: bool) -> Any:
    kinds = kinect.StreamType
    try:
        return kinect.KinectSensor(kinds.DEPTH | kinds.COLOR if with_color else kinds.DEPTH)
    except kinect.KinectNotAvailableError:
        raise BonecastError(
            "the camera's driver is missing (Kinect20.dll); "
            "install Microsoft's Kinect for Windows SDK 2.0, or its Runtime 2.0"
        ) from None


def _fit_camera(points: np.ndarray) -> Camera | None:
    """The intrinsics of the SDK's mirrored image, or None if it maps too few pixels yet.

    They are fitted to the SDK's own mapping, since the binding leaves out the radial distortion
    and Microsoft does not say from where the principal point is measured.

    Args:
        points: (height, width, 3) metres, the point of each pixel in the SDK's camera space, whose
            x is to the right in this image and whose y is up. Unmapped pixels are -inf.
    """
    height, width = points.shape[:2]
    rows, columns = np.mgrid[0:height:_FIT_STRIDE, 0:width:_FIT_STRIDE]
    sampled = points[rows, columns].astype(np.float64)
    mapped = np.isfinite(sampled).all(axis=-1) & sampled[..., :2].any(axis=-1)
    if mapped.mean() < 0.5:
        return None
    right, up, forward = sampled[mapped].T
    x, y = right / forward, -up / forward
    radial = (x**2 + y**2)[:, None] ** np.arange(4)

    def fit(ray: np.ndarray, pixel: np.ndarray) -> list[float]:
        """pixel = c + ray (f + f k1 r^2 + f k2 r^4 + f k3 r^6), solved for c, f and each f k."""
        terms = np.column_stack([np.ones_like(ray), ray[:, None] * radial])
        return np.linalg.lstsq(terms, pixel)[0].tolist()

    cx, fx, *scaled = fit(x, columns[mapped])
    cy, fy, *_ = fit(y, rows[mapped])
    k1, k2, k3 = (term / fx for term in scaled)
    return Camera(
        width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy, distortion=(k1, k2, 0, 0, k3)
    )
