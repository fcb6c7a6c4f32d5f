"""Readers that turn recordings and live cameras into `DepthFrame`s."""

import os

from bonecast.scene.units import parse_unit
from bonecast.sources.folder import find_clips
from bonecast.sources.formats import open_reader
from bonecast.sources.intrinsics import CameraChoice, check_rate
from bonecast.sources.labels import read_joint_labels, read_people_counts
from bonecast.sources.live.driver import Settings
from bonecast.sources.orientation import Orientation
from bonecast.sources.recording import Recording, checked_end
from bonecast.sources.saving import ClipWriter
from bonecast.system.errors import BonecastError

__all__ = [
    "ClipWriter",
    "Recording",
    "find_clips",
    "open_depth",
    "read_joint_labels",
    "read_people_counts",
]


def open_depth(
    source: str | os.PathLike[str],
    *,
    camera: CameraChoice | None = None,
    topic: str | None = None,
    rotate: int = 0,
    mirror: bool = False,
    depth_scale: float | str | None = None,
    start: float = 0.0,
    end: float | None = None,
    rate: float | None = None,
    serial: str | None = None,
    resolution: tuple[int, int] | None = None,
    reconnect: bool = False,
    poses: str | os.PathLike[str] | None = None,
    min_confidence: int = 0,
    color: bool = False,
) -> Recording:
    """Open a recording or a live camera.

    Args:
        source: A file or folder, or one of the strings `realsense`, `kinect1`, `kinect2`,
            `openni`, `azure`, `orbbec`, `oak` and `record3d`, or `ros:` and a ROS 2 topic.
        camera: Intrinsics of the images as stored, in place of the source's own: a `Camera`,
            a preset's name, a file, a 3x3 matrix, or `(fx, fy, cx, cy)`.
        topic: Which stream to read, where a bag, `.npz` or `.h5` holds several.
        rotate: The clockwise turn, in degrees, that makes the image upright.
        mirror: Flip left and right, for a source that is mirrored and does not say so.
        depth_scale: Metres per stored value, or "disparity" for the Kinect v1's raw values.
        start, end: Seconds from the first frame. A frame exactly at `end` is left out.
        rate: Frames a second, of a camera or of files that have no times.
        serial: Which camera, of several.
        resolution: A camera's width and height.
        reconnect: Wait for a camera that is absent or unplugged, instead of failing.
        poses: Where a moving camera is, in place of the source's own poses: a TUM trajectory
            file, the fixed frame of a bag's `/tf`, or "none".
        min_confidence: Drop the readings of which Record3D's LiDAR is less sure: 1 or 2.
        color: Switch on a live camera's colour, and refuse a source that has none. A recording's
            frames have their `color` without this.

    Raises:
        BonecastError: The source cannot be read, or leaves its unit or intrinsics open. A fault
            in one frame is raised when iteration reaches it, after all the good ones before it.
    """
    orientation = Orientation(rotate, bool(mirror))
    unit = None if depth_scale is None else parse_unit(depth_scale)
    end = checked_end(start, end)
    if min_confidence not in (0, 1, 2):
        raise BonecastError(f"`min_confidence` is {min_confidence!r}; give 0, 1 or 2")
    if rate is not None:
        rate = check_rate("`rate`", rate)
    settings = Settings(serial, resolution, rate or None, reconnect, color)
    reader = open_reader(source, topic, settings)
    try:
        return Recording(
            reader,
            camera=camera,
            unit=unit,
            rate=rate,
            orientation=orientation,
            start=start,
            end=end,
            poses=poses,
            min_confidence=min_confidence,
            color=color,
        )
    except BaseException:
        reader.close()
        raise
