"""The Kinect v2: Microsoft's SDK and `kinect-next` on Windows, and libfreenect2 elsewhere."""

import ctypes.util
import os
import platform
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.scene.units import MILLIMETRE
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

_INSTALL_FREENECT2 = "pip install freenect2, after building github.com/OpenKinect/libfreenect2"
_CLOCK_RATE = 8000  # ticks a second
_CLOCK_PERIOD = 2**32 / _CLOCK_RATE

_INSTALL_SDK = 'pip install "kinect-next>=3,<4", and Microsoft\'s Kinect for Windows SDK 2.0'
_FIT_STRIDE = 8  # pixels between the rays that intrinsics are fitted to


def stream(settings: Settings) -> Grabs:
    *_, fps = choose_mode(settings, [(_WIDTH, _HEIGHT, 30)])
    if settings.serial:
        raise BonecastError("this camera's driver opens only the first camera; leave out `serial`")
    return (_through_sdk if _use_sdk() else _through_freenect2)(fps)


def _use_sdk() -> bool:
    """True on Windows, unless the SDK's set-up is incomplete and `freenect2` is installed."""
    if platform.system() != "Windows":
        return False
    is_complete = find_spec("kinect_next") and ctypes.util.find_library("Kinect20")
    return bool(is_complete) or not find_spec("freenect2")


def _through_freenect2(fps: int) -> Grabs:
    # libfreenect2 prefers OpenGL, which ends the process without a display, and on macOS off the
    # main thread. It also falls back on OpenGL if it was built without the pipeline named.
    system = platform.system()
    if system == "Darwin" or not (system == "Windows" or os.environ.get("DISPLAY")):
        os.environ.setdefault("LIBFREENECT2_PIPELINE", "cpu")
    freenect2 = import_package("freenect2", _INSTALL_FREENECT2)
    newest: SimpleQueue = SimpleQueue()

    # The default listener queues colour and infrared too, and crashes the process when it is full.
    def keep_depth(kind: Any, frame: Any) -> None:
        if kind is freenect2.FrameType.Depth:
            with suppress(Empty):
                newest.get_nowait()
            newest.put((frame.to_array().copy(), frame.timestamp / _CLOCK_RATE))

    # The binding looks for cameras only once, and so would miss one that is plugged in again.
    freenect2.lib.freenect2_enumerate_devices(freenect2._get_freenect2())
    with ExitStack() as cleanup:
        try:
            device = freenect2.Device()
        except freenect2.NoDeviceError:
            raise not_found(Settings()) from None
        cleanup.callback(device.close)
        device.start(keep_depth)
        cleanup.callback(device.stop)
        if not device.ir_camera_params.fx > 0:  # the binding's only sign of a failed start
            raise CameraLost("its depth stream does not start")
        camera = _camera(device.ir_camera_params)
        while True:
            try:
                pixels, time = newest.get(timeout=WAIT_MS / 1000)
            except Empty:
                yield None
                continue
            yield Grab(
                pixels, time, camera, MILLIMETRE, fps, mirrored=True, clock_period=_CLOCK_PERIOD
            )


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


def _through_sdk(fps: int) -> Grabs:
    kinect = import_package("kinect_next", _INSTALL_SDK)
    camera = None
    with lost_on(kinect.KinectError, OSError), _open_sensor(kinect) as sensor:
        while True:
            try:
                frame = sensor.wait_for_frames(WAIT_MS).depth
            except kinect.KinectTimeoutError:
                frame = None
            # The SDK has no calibration until frames arrive: its focal length is 0.
            if frame is not None and not camera and sensor.mapper.get_depth_camera_intrinsics()[0]:
                wall = np.full((_HEIGHT, _WIDTH), 1000, np.uint16)
                camera = _fit_camera(sensor.mapper.map_depth_frame_to_camera_space(wall))
            if frame is None or not camera:
                yield None
                continue
            time = frame.relative_time_ns / 1e9
            yield Grab(frame.data, time, camera, MILLIMETRE, fps, mirrored=True)


def _open_sensor(kinect: Any) -> Any:
    try:
        return kinect.KinectSensor(kinect.StreamType.DEPTH)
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
