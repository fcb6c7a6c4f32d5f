"""A bag's image topics: the CameraInfo that belongs to each, and which one has the colour."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.scene.registration import PlacedCamera
from bonecast.sources.color import ColorTrack, Pictures
from bonecast.sources.intrinsics import from_matrix
from bonecast.sources.reader import Size, one_line
from bonecast.sources.ros.bag import Bag
from bonecast.sources.ros.makers import OrbbecMetadata, RealSenseMetadata
from bonecast.sources.ros.messages import CameraInfo, ImageMessage, parse_camera_info
from bonecast.sources.ros.storage import DAMAGE
from bonecast.sources.ros.tf import Tf
from bonecast.system.errors import BonecastError

TRANSPORT = re.compile("/(compressed|compressedDepth|zstd)$")
_RECTIFIED = re.compile("(?<![a-z])rect(ified)?(?![a-z])")

_NOT_COLOR = re.compile(r"(?<![a-z])(depth|ir|infra(red)?\d?)(?![a-z])", re.IGNORECASE)
_SAME_CLOCK = 1.0  # seconds by which two streams' delays may differ if they share a clock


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


def find_color(
    bag: Bag, depth: str, maker: RealSenseMetadata | OrbbecMetadata | None, tf: Callable[[], Tf]
) -> tuple[str, PlacedCamera] | None:
    """The colour topic that goes with a depth topic, and its camera."""
    if maker:
        topic = maker.color_topic()
        return (topic, maker.color_camera(topic)) if topic else None
    own, parts = first_image(bag, depth).frame_id, set(depth.split("/"))
    images = {
        name: first_image(bag, name)
        for name, topic in sorted(bag.topics.items())
        if topic.type.endswith("Image") and may_be_color(name)
    }
    topics = sorted(
        (name for name, image in images.items() if image.is_color),
        key=lambda name: (
            images[name].frame_id != own,
            -len(parts & set(TRANSPORT.sub("", name).split("/"))),
        ),
    )
    if not topics:
        return None
    topic, image = topics[0], images[topics[0]]
    if not (camera := find_camera(bag, topic, image.size(topic))):
        raise BonecastError(f"{topic} has no camera_info; record that too")
    pose = np.eye(4) if own and image.frame_id == own else tf().between(image.frame_id, own)
    if pose is None:
        raise BonecastError(
            f"no fixed transform leads from the colour's frame '{image.frame_id}' to the depth's "
            f"'{own}'; record /tf_static too, or depth that is aligned to colour"
        )
    return topic, PlacedCamera(camera, pose)


def may_be_color(topic: str) -> bool:
    """Whether an image topic's name leaves that open."""
    return not _NOT_COLOR.search(topic.replace("depth_cam", ""))


class BagColor:
    """Pairs pictures with depth by their stamps or, if the clocks differ, by the recorder's.

    Args:
        first: The first depth frame's time and when it was recorded, in seconds.
    """

    def __init__(
        self, bag: Bag, path: Path, topic: str, first: tuple[float, float], fps: float | None
    ) -> None:
        self._bag, self._path, self._topic = bag, path, topic
        self._realsense = RealSenseMetadata.of(bag, topic)
        stamp, recorded, _ = next(self._images(0))
        self._is_stamped = abs((stamp - recorded) - (first[0] - first[1])) < _SAME_CLOCK
        self.track = ColorTrack(self._seek, fps)

    def at(self, time: float, recorded: float) -> np.ndarray | None:
        return self.track.at(time if self._is_stamped else recorded)

    def _images(self, position: int) -> Iterator[tuple[float, float, ImageMessage]]:
        is_compressed = self._bag.topics[self._topic].type == "CompressedImage"
        times = self._realsense.sensor_times(position) if self._realsense else None
        for recorded, cursor in self._bag.messages(self._topic, position):
            image = ImageMessage(cursor, is_compressed)
            yield next(times, image.stamp) if times else image.stamp, recorded / 1e9, image

    def _seek(self, time: float) -> Pictures:
        def pictures(position: int) -> Pictures:
            for stamp, recorded, image in self._images(position):
                name = f"a picture on {self._topic} in {self._path}"
                yield stamp if self._is_stamped else recorded, partial(image.color, name)

        try:
            positions = range(self._bag.count(self._topic))
            yield from pictures(bisect_left(positions, time, key=lambda at: next(pictures(at))[0]))
        except DAMAGE as error:
            raise BonecastError(
                f"the colour in {self._path} is damaged ({one_line(error)}); copy it again"
            ) from None
