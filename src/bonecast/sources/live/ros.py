"""A ROS 2 topic of depth images as a camera, with its CameraInfo, and its pose from TF."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from bonecast.scene.timestamps import has_repeats, measure_rate
from bonecast.sources.live.driver import WAIT_MS, Grab, Grabs, Settings
from bonecast.sources.live.feed import LiveCamera
from bonecast.sources.reader import Frames, one_line
from bonecast.sources.ros import dds
from bonecast.sources.ros.depth import ROS_UNITS
from bonecast.sources.ros.messages import DEPTH_TYPES, Cursor, ImageMessage, parse_camera_info
from bonecast.sources.ros.storage import DAMAGE
from bonecast.sources.ros.tf import Chain, links_above, transforms
from bonecast.sources.ros.topics import TRANSPORT, fits, info_topic, to_camera
from bonecast.sources.trajectory import to_pose
from bonecast.system.errors import BonecastError

_TF = "tf2_msgs/msg/TFMessage"
_TIMED_IMAGES = 6  # from which the rate is measured, before the first frame is given
_PATIENCE = 3.0  # seconds for CameraInfo, and for TF to lead from the camera to a fixed frame
_DISCOVERY = 0.5  # seconds within which the publishers of TF are found, if there are any
_TF_LAG = 0.1  # seconds by which a transform may come after its image
_TF_ALIVE = 0.5  # seconds behind an image, beyond which TF is not waited for
_ADVICE = (
    "check its name, ROS_DOMAIN_ID and, if it is on another machine, "
    "ROS_AUTOMATIC_DISCOVERY_RANGE: see docs/ros.md"
)


class RosCamera(LiveCamera):
    """Frames keep their images' headers, whatever happens to the clock that stamps them."""

    def __init__(self, topic: str, settings: Settings) -> None:
        if settings.serial or settings.resolution:
            raise BonecastError("a ROS topic has no `serial` or `resolution`; leave those out")
        topic, node = dds.checked_topic(topic), dds.Node.shared()
        self._tf: _LiveTf | None = _LiveTf(node)  # at once, so that it gathers while images do
        super().__init__(f"ros:{topic}", settings, partial(_stream, topic), _ADVICE)
        self.kind = "ROS topic"

    def choose_poses(self, name: str | None) -> None:
        header = self.first().header
        assert self._tf and header
        if fixed := self._tf.survey(header.frame_id, name):
            self.poses = f"/tf, in {fixed}"
        else:
            self._tf = None

    def frames(self, position: int = 0) -> Frames:
        for stored in super().frames(position):
            if self._tf and self.poses and stored.header:
                stored = stored._replace(pose=partial(self._tf.pose, stored.header.stamp / 1e9))
            yield stored

    def close(self) -> None:
        self._tf = None
        super().close()


def _stream(topic: str, settings: Settings) -> Grabs:
    node, is_compressed = dds.Node.shared(), bool(TRANSPORT.search(topic))
    kind = "sensor_msgs/msg/CompressedImage" if is_compressed else "sensor_msgs/msg/Image"
    images = node.reader(topic, kind, "sensor", 1)
    infos = node.reader(info_topic(topic), "sensor_msgs/msg/CameraInfo", "sensor", 1)
    waiter, info, fps = node.waiter(images), None, settings.rate
    stamps, arrivals = list[float](), list[float]()
    while True:
        waiter.wait(WAIT_MS * 10**6)
        if not (taken := images.take()):
            yield None
            continue
        try:
            image = ImageMessage(Cursor(taken[-1], False), is_compressed)
            if image.encoding not in DEPTH_TYPES:
                raise BonecastError(
                    f"{topic} is {image.encoding or 'in a lossy format'}, which holds no "
                    "distances; give a topic of 16UC1 or 32FC1, raw or with compressedDepth"
                )
            pixels = image.pixels(topic)
            info = next((parse_camera_info(Cursor(data, False)) for data in infos.take()), info)
        except BonecastError:
            raise
        except DAMAGE as error:
            raise BonecastError(
                f"{topic} sent a message that cannot be read ({one_line(error)}); check its driver"
            ) from None
        if len(arrivals) < _TIMED_IMAGES:
            stamps.append(image.stamp)
            arrivals.append(time.monotonic())
        is_patient = time.monotonic() < arrivals[0] + _PATIENCE
        if len(arrivals) < 2 or (is_patient and (len(arrivals) < _TIMED_IMAGES or not info)):
            yield None
            continue
        fps = fps or measure_rate(arrivals if has_repeats(stamps) else stamps) or 30.0
        size = pixels.shape[1], pixels.shape[0]
        camera = to_camera(info, topic, size) if info and fits(info, size) else None
        header = image.header._replace(stamp=image.header.stamp or time.time_ns())
        unit = ROS_UNITS.get(image.encoding)
        yield Grab(pixels, header.stamp / 1e9, camera, unit, fps, header=header)


class _LiveTf:
    """Transforms wait in their readers, and are read only when a pose is wanted."""

    def __init__(self, node: dds.Node) -> None:
        self._moving = node.reader("/tf", _TF, "sensor", 1000)
        self._static = node.reader("/tf_static", _TF, "latched", 100)
        self._waiter, self._start = node.waiter(self._moving), time.monotonic()
        self._chain, self._last = Chain([], {}), 0.0

    def survey(self, camera: str, wanted: str | None) -> str | None:
        """Find the way from the camera's frame up to a fixed one, and give that one's name."""
        parents, static, seen = dict[str, str](), dict[str, np.ndarray | None](), []
        while True:
            waited = time.monotonic() - self._start
            for parent, child, _, row in _transforms_in(self._static):
                parents[child], static[child] = parent, to_pose(row)
            seen += (moving := list(_transforms_in(self._moving)))
            for parent, child, _, _ in moving:
                parents[child] = parent
                static.pop(child, None)
            has_tf = self._moving.has_publishers or self._static.has_publishers
            is_over = waited > (_PATIENCE if has_tf or wanted else _DISCOVERY)
            try:
                fixed, links = links_above(camera, parents, wanted)
            except BonecastError:
                if is_over:
                    raise
            else:
                if fixed or is_over:
                    self._chain = Chain(links, static)
                    self._chain.add(seen)
                    return fixed
            time.sleep(0.05)

    def pose(self, stamp: float) -> np.ndarray | None:
        chain, deadline = self._chain, time.monotonic() + _TF_LAG
        if stamp < self._last:  # a bag that is played in a loop, or a simulation that was reset
            self._chain = chain = Chain(chain.links, chain.static)
        self._last = stamp
        for _, child, _, row in _transforms_in(self._static):
            if child in chain.static:
                chain.static[child] = to_pose(row)
        while True:
            chain.add(_transforms_in(self._moving))
            left = deadline - time.monotonic()
            if left <= 0 or chain.reaches(stamp) or not chain.reaches(stamp - _TF_ALIVE):
                return chain.pose(stamp)
            self._waiter.wait(round(left * 1e9))


def _transforms_in(reader: dds.Reader) -> Iterator[tuple[str, str, float, tuple[float, ...]]]:
    for data in reader.take():
        with suppress(*DAMAGE):  # any node may publish there
            yield from transforms(Cursor(data, False))
