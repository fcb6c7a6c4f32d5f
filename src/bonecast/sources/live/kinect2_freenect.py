"""The Kinect v2, through libfreenect2 and its `freenect2` binding."""

import os
import platform
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from typing import Any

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
    not_found,
    refuse_serial,
)

_INSTALL = "pip install freenect2, after building github.com/OpenKinect/libfreenect2"
_CLOCK_RATE = 8000  # ticks a second
_CLOCK_PERIOD = 2**32 / _CLOCK_RATE


def stream(settings: Settings) -> Grabs:
    # libfreenect2 prefers OpenGL, which ends the process without a display, and on macOS off the
    # main thread. It also falls back on OpenGL if it was built without the pipeline named.
    system = platform.system()
    if system == "Darwin" or not (system == "Windows" or os.environ.get("DISPLAY")):
        os.environ.setdefault("LIBFREENECT2_PIPELINE", "cpu")
    freenect2 = import_package("freenect2", _INSTALL)
    width, height, fps = choose_mode(settings, [(512, 424, 30)])
    refuse_serial(settings)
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
            raise not_found(settings) from None
        cleanup.callback(device.close)
        device.start(keep_depth)
        cleanup.callback(device.stop)
        if not device.ir_camera_params.fx > 0:  # the binding's only sign of a failed start
            raise CameraLost("its depth stream does not start")
        camera = _camera(device.ir_camera_params, width, height)
        while True:
            try:
                pixels, time = newest.get(timeout=WAIT_MS / 1000)
            except Empty:
                yield None
                continue
            yield Grab(
                pixels, time, camera, MILLIMETRE, fps, mirrored=True, clock_period=_CLOCK_PERIOD
            )


def _camera(lens: Any, width: int, height: int) -> Camera:
    """libfreenect2 puts pixel centres at halves."""
    return Camera(
        width=width,
        height=height,
        fx=lens.fx,
        fy=lens.fy,
        cx=lens.cx - 0.5,
        cy=lens.cy - 0.5,
        distortion=(lens.k1, lens.k2, lens.p1, lens.p2, lens.k3),
    )
