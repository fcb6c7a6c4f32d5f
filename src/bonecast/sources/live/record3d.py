"""An iPhone or iPad on USB, through the Record3D app and its maker's `record3d` package."""

from collections import deque
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import perf_counter, sleep
from typing import Any

from bonecast.scene.camera import Camera
from bonecast.scene.registration import PlacedCamera
from bonecast.sources.lenses import arkit_pose, from_color_camera
from bonecast.sources.live.driver import (
    WAIT_MS,
    CameraLost,
    Grab,
    Grabs,
    Settings,
    import_package,
    not_found,
)
from bonecast.system.errors import BonecastError

_INSTALL = 'pip install "record3d>=1.4"'
_LIDAR = 1  # the other kind of device is the front camera, which has no poses
_TIMED_FRAMES = 12
_STOP_DELAY = 0.2  # seconds in which a frame that is under way can still call back

_sessions: list[Any] = []  # the package's thread outlives a session, and crashes if that is freed


def stream(settings: Settings) -> Grabs:
    record3d = import_package("record3d", _INSTALL)
    if settings.resolution or settings.rate:
        raise BonecastError("the Record3D app sets the mode; leave out `resolution` and `rate`")
    found = record3d.Record3DStream.get_connected_devices()
    found = [device for device in found if settings.serial in (None, device.udid)]
    if not found:
        raise not_found(settings)
    session, newest = record3d.Record3DStream(), SimpleQueue[Grab]()
    arrivals: deque[float] = deque(maxlen=_TIMED_FRAMES)
    camera: Camera | None = None

    def on_frame() -> None:
        """The session's buffers hold still only during this call. The stream has no timestamps."""
        nonlocal camera
        arrivals.append(perf_counter())
        depth, confidence = session.get_depth_frame(), session.get_confidence_frame()
        if camera is None or depth.shape != (camera.height, camera.width):
            lens, color = session.get_intrinsic_mat(), session.get_rgb_frame().shape[1::-1]
            pinhole = lens.fx, lens.fy, lens.tx, lens.ty
            camera = from_color_camera(depth.shape[::-1], color, pinhole)
        if len(arrivals) < _TIMED_FRAMES:
            return
        fps = max(round((len(arrivals) - 1) / (arrivals[-1] - arrivals[0])), 1)
        grab = Grab(depth, arrivals[-1], camera, 1.0, fps)
        if settings.color:
            picture = session.get_rgb_frame().copy()
            view = PlacedCamera(camera.resized(picture.shape[1], picture.shape[0]))
            grab = grab._replace(color_view=view, color=picture.copy)
        if session.get_device_type() == _LIDAR:
            at = session.get_camera_pose()
            grab = grab._replace(pose=arkit_pose((at.tx, at.ty, at.tz, at.qx, at.qy, at.qz, at.qw)))
        with suppress(Empty):
            newest.get_nowait()
        newest.put(grab._replace(confidence=confidence) if confidence.size else grab)

    # With `on_stream_stopped` set, the package can deadlock. Silence shows a lost phone as well.
    session.on_new_frame = on_frame
    if not session.connect(found[0]):
        raise CameraLost("open Record3D on it, turn on USB streaming, and press the red button")
    _sessions.append(session)
    try:
        while True:
            try:
                yield newest.get(timeout=WAIT_MS / 1000)
            except Empty:
                yield None
    finally:
        session.disconnect()
        sleep(_STOP_DELAY)
