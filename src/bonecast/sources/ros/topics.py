"""Image topics, and the CameraInfo that belongs to each."""

import re
from dataclasses import replace

from bonecast.scene.camera import Camera
from bonecast.sources.intrinsics import from_matrix
from bonecast.sources.reader import Size
from bonecast.sources.ros.bag import Bag
from bonecast.sources.ros.messages import CameraInfo, ImageMessage, parse_camera_info

TRANSPORT = re.compile("/(compressed|compressedDepth|zstd)$")
_RECTIFIED = re.compile("(?<![a-z])rect(ified)?(?![a-z])")


def first_image(bag: Bag, topic: str) -> ImageMessage:
    return ImageMessage(bag.first(topic), bag.topics[topic].type == "CompressedImage")


def find_camera(bag: Bag, topic: str, size: Size) -> Camera | None:
    """The CameraInfo beside the topic, or else one for the same optical frame and size."""
    frame_id, base = first_image(bag, topic).frame_id, TRANSPORT.sub("", topic)
    infos = {
        name: parse_camera_info(bag.first(name))
        for name, about in bag.topics.items()
        if about.type == "CameraInfo"
    }
    infos = {name: info for name, info in infos.items() if fits(info, size)}
    if info := infos.get(info_topic(topic)):
        return to_camera(info, base, size)
    parts = set(base.split("/"))
    related = [name for name, info in infos.items() if frame_id and info.frame_id == frame_id]
    nearest = max(related, key=lambda name: len(parts & set(name.split("/"))), default=None)
    return to_camera(infos[nearest], base, size) if nearest else None


def info_topic(topic: str) -> str:
    """Where the CameraInfo of an image topic is, by convention."""
    return TRANSPORT.sub("", topic).rpartition("/")[0] + "/camera_info"


def fits(info: CameraInfo, size: Size) -> bool:
    (_, _, width, height), (across, down) = info.roi, info.binning
    return bool(info.matrix[0]) and size in (info.size, (width // across, height // down))


def to_camera(info: CameraInfo, topic: str, size: Size) -> Camera:
    """CameraInfo describes the whole sensor, before its region of interest and its binning."""
    if _RECTIFIED.search(topic):
        camera = from_matrix(info.size, info.rectified if info.rectified[0] else info.matrix)
    else:
        camera = from_matrix(info.size, info.matrix, info.model, info.distortion)
    if size == info.size:  # some drivers fill in binning and ROI, and have applied them already
        return camera
    # These are image_geometry's formulas, which keep each bin's first pixel.
    (left, top, _, _), (across, down) = info.roi, info.binning
    fx, fy = camera.fx / across, camera.fy / down
    cx, cy = (camera.cx - left) / across, (camera.cy - top) / down
    return replace(camera, width=size[0], height=size[1], fx=fx, fy=fy, cx=cx, cy=cy)
