"""Luxonis OAK-D cameras on USB, through `depthai` 3."""

import os
import sys
from contextlib import ExitStack
from datetime import timedelta
from typing import Any

from bonecast.scene.camera import Camera
from bonecast.scene.units import MILLIMETRE
from bonecast.sources.intrinsics import from_matrix
from bonecast.sources.live.driver import (
    WAIT_MS,
    Grab,
    Grabs,
    Settings,
    import_package,
    lost_on,
    not_found,
)
from bonecast.system.errors import BonecastError

_INSTALL = 'pip install "depthai>=3,<4"'
_DOTS = 0.6  # of the projector's full power
_OFFLINE = {
    "DEPTHAI_PROTOCOL": "usb",
    "DEPTHAI_TELEMETRY": "0",
    "DEPTHAI_DISABLE_CRASHDUMP_COLLECTION": "1",
    "DEPTHAI_DISABLE_FEEDBACK": "1",
    "DEPTHAI_DISABLE_STARTUP_NOTIFICATIONS": "1",
    "DEPTHAI_AUTOCALIBRATION": "OFF",  # it would rewrite the camera's calibration
}


def stream(settings: Settings) -> Grabs:
    if "depthai" in sys.modules and not _OFFLINE.items() <= os.environ.items():
        raise BonecastError(
            "depthai was imported with its telemetry and network discovery on; "
            "open the camera before importing it"
        )
    os.environ.update(_OFFLINE)  # read once, when the library loads
    dai = import_package("depthai", _INSTALL)
    size, fps = settings.resolution or (640, 400), settings.rate or 30.0
    with lost_on(RuntimeError), ExitStack() as cleanup:
        found = dai.Device.getAllAvailableDevices()
        found = [info for info in found if settings.serial in (None, info.getDeviceId())]
        if not found:
            raise not_found(settings)
        device = dai.Device(found[0])
        cleanup.callback(device.close)
        pipeline = dai.Pipeline(device)
        stereo = pipeline.create(dai.node.StereoDepth)
        sockets = dai.CameraBoardSocket
        for socket, side in ((sockets.CAM_B, stereo.left), (sockets.CAM_C, stereo.right)):
            pipeline.create(dai.node.Camera).build(socket).requestOutput(size, fps=fps).link(side)
        stereo.setLeftRightCheck(True)
        stereo.setSubpixel(True)
        queue = stereo.depth.createOutputQueue(maxSize=1, blocking=False)
        pipeline.start()
        cleanup.callback(pipeline.stop)
        if device.getIrDrivers():  # a Pro model, which without its dots misses plain clothes
            device.setIrLaserDotProjectorIntensity(_DOTS)
        while pipeline.isRunning():
            try:
                frame = queue.get(timedelta(milliseconds=WAIT_MS))
            except dai.MessageQueue.QueueException:  # closed, because the device is gone
                return
            if frame is None:
                yield None
                continue
            time = frame.getTimestampDevice().total_seconds()
            yield Grab(frame.getFrame().copy(), time, _camera(frame), MILLIMETRE, fps)


def _camera(frame: Any) -> Camera:
    """Stereo depth is rectified, so it has no distortion."""
    matrix = [value for row in frame.getTransformation().getIntrinsicMatrix() for value in row]
    return from_matrix((frame.getWidth(), frame.getHeight()), (*matrix[:6], 0, 0, 1))
