"""Luxonis OAK-D cameras on USB, through `depthai` 3."""

import os
import sys
from contextlib import ExitStack
from datetime import timedelta
from typing import Any

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.scene.registration import PlacedCamera
from bonecast.scene.units import MILLIMETRE
from bonecast.sources.intrinsics import from_matrix
from bonecast.sources.lenses import placed
from bonecast.sources.live.color_map import no_calibration
from bonecast.sources.live.driver import (
    WAIT_MS,
    Grab,
    Grabs,
    Settings,
    import_package,
    lost_on,
    no_color,
    not_found,
)
from bonecast.system.errors import BonecastError

_INSTALL = 'pip install "depthai>=3,<4"'
_UPGRADE = 'pip install "depthai>=3.12,<4"'
_DOTS = 0.6  # of the projector's full power
_COLOR_SIZE = (1280, 720)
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
        pictures = _color_queue(dai, device, pipeline, fps) if settings.color else None
        view = None
        pipeline.start()
        cleanup.callback(pipeline.stop)
        if device.getIrDrivers():  # a Pro model, which without its dots misses plain clothes
            device.setIrLaserDotProjectorIntensity(_DOTS)
        while pipeline.isRunning():
            try:
                frame = queue.get(timedelta(milliseconds=WAIT_MS))
                picture = None if pictures is None else pictures.tryGet()
            except dai.MessageQueue.QueueException:  # closed, because the device is gone
                return
            if not view and frame is not None and picture is not None:
                view = _color_view(dai, frame, picture)
            if frame is None or (settings.color and not view):
                yield None
                continue
            time = frame.getTimestampDevice().total_seconds()
            grab = Grab(frame.getFrame().copy(), time, _camera(frame), MILLIMETRE, fps)
            color = None if picture is None else picture.getFrame().copy().copy
            yield grab._replace(color_view=view, color=color)


def _color_queue(dai: Any, device: Any, pipeline: Any, fps: float) -> Any:
    socket = dai.CameraBoardSocket.CAM_A
    if socket not in device.getConnectedCameras():
        raise no_color()
    if not hasattr(dai.ImgTransformation, "getExtrinsicsTransformationMatrixTo"):
        raise BonecastError(f"this depthai does not say where the colour camera is; {_UPGRADE}")
    camera, rgb = pipeline.create(dai.node.Camera).build(socket), dai.ImgFrame.Type.RGB888i
    output = camera.requestOutput(_COLOR_SIZE, rgb, fps=fps, enableUndistortion=True)
    return output.createOutputQueue(maxSize=1, blocking=False)


def _color_view(dai: Any, depth: Any, picture: Any) -> PlacedCamera:
    between = depth.getTransformation().getExtrinsicsTransformationMatrixTo
    try:  # by the device's calibration, and not by its drawings
        extrinsics = np.array(between(picture.getTransformation(), False, dai.LengthUnit.METER))
    except RuntimeError:
        raise no_calibration() from None
    return placed(_camera(picture), extrinsics[:3, :3], extrinsics[:3, 3])


def _camera(frame: Any) -> Camera:
    """Stereo depth is rectified and colour is undistorted, so neither has distortion."""
    matrix = [value for row in frame.getTransformation().getIntrinsicMatrix() for value in row]
    return from_matrix((frame.getWidth(), frame.getHeight()), (*matrix[:6], 0, 0, 1))
