"""The Kinect v2, through Microsoft's Kinect for Windows SDK 2.0 and the `kinect-next` binding."""

from typing import Any

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.scene.units import MILLIMETRE
from bonecast.sources.live.driver import (
    WAIT_MS,
    Grab,
    Grabs,
    Settings,
    choose_mode,
    import_package,
    lost_on,
    refuse_serial,
)
from bonecast.system.errors import BonecastError

_INSTALL = 'pip install "kinect-next>=3,<4", and Microsoft\'s Kinect for Windows SDK 2.0'
_FIT_STRIDE = 8  # pixels between the rays that intrinsics are fitted to


def stream(settings: Settings) -> Grabs:
    kinect = import_package("kinect_next", _INSTALL)
    width, height, fps = choose_mode(settings, [(512, 424, 30)])
    refuse_serial(settings)
    camera = None
    with lost_on(kinect.KinectError, OSError), _open_sensor(kinect) as sensor:
        while True:
            try:
                frame = sensor.wait_for_frames(WAIT_MS).depth
            except kinect.KinectTimeoutError:
                frame = None
            # The SDK has no calibration until frames arrive: its focal length is 0.
            if frame is not None and not camera and sensor.mapper.get_depth_camera_intrinsics()[0]:
                wall = np.full((height, width), 1000, np.uint16)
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
