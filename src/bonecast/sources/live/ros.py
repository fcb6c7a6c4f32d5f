"""A ROS 2 topic of depth images as a camera, with its CameraInfo, its colour and its pose."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from posixpath import commonpath

import numpy as np

from bonecast.scene.registration import PlacedCamera
from bonecast.scene.timestamps import has_repeats, measure_rate
from bonecast.sources.color import Load
from bonecast.sources.live.driver import WAIT_MS, Grab, Grabs, Settings
from bonecast.sources.live.feed import LiveCamera
from bonecast.sources.reader import Frames, one_line
from bonecast.sources.ros import dds
from bonecast.sources.ros.depth import ROS_UNITS
from bonecast.sources.ros.messages import DEPTH_TYPES, Cursor, ImageMessage, parse_camera_info
from bonecast.sources.ros.storage import DAMAGE
from bonecast.sources.ros.tf import Chain, held_between, links_above, transforms
from bonecast.sources.ros.topics import TRANSPORT, fits, info_topic, may_be_color, to_camera
from bonecast.sources.trajectory import to_pose
from bonecast.system.errors import BonecastError

_TF = "tf2_msgs/msg/TFMessage"
_INFO = "sensor_msgs/msg/CameraInfo"
_IMAGE, _COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
_COLOR_NAME = re.compile("colou?r|rgb", re.IGNORECASE)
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
    images = node.reader(topic, _COMPRESSED if is_compressed else _IMAGE, "sensor", 1)
    infos = node.reader(info_topic(topic), _INFO, "sensor", 1)
    color: _LiveColor | None = None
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
        if settings.color and not color:
            color = _LiveColor(node, topic, image.frame_id)
            continue  # that took a while
        size = pixels.shape[1], pixels.shape[0]
        camera = to_camera(info, topic, size) if info and fits(info, size) else None
        header = image.header._replace(stamp=image.header.stamp or time.time_ns())
        unit = ROS_UNITS.get(image.encoding)
        grab = Grab(pixels, header.stamp / 1e9, camera, unit, fps, header=header)
        yield grab._replace(color_view=color.view, color=color.newest()) if color else grab


class _LiveColor:
    """The colour topic whose name is nearest a depth topic's. No other is subscribed to.

    Args:
        depth, frame: The depth's topic, and its optical frame.
    """

    def __init__(self, node: dds.Node, depth: str, frame: str) -> None:
        static = node.reader("/tf_static", _TF, "latched", 100)
        time.sleep(_DISCOVERY)
        kinds = node.published()
        self._topic = topic = _color_topic(kinds, depth)
        self._is_compressed = kinds[topic] == _COMPRESSED
        self._images = node.reader(topic, kinds[topic], "sensor", 1)
        infos = node.reader(info_topic(topic), _INFO, "sensor", 1)
        parents, held = dict[str, str](), dict[str, np.ndarray | None]()
        image = info = pose = None
        deadline = time.monotonic() + _PATIENCE
        while not (image and info and pose is not None) and time.monotonic() < deadline:
            time.sleep(0.05)
            image = self._take() or image
            for data in infos.take():
                with suppress(*DAMAGE):
                    info = parse_camera_info(Cursor(data, False))
            for parent, child, _, row in _transforms_in(static):
                parents[child], held[child] = parent, to_pose(row)
            pose = image and held_between(image.frame_id, frame, parents, held)
        if not image:
            raise BonecastError(f"{topic} sends no colour pictures; check its driver")
        if not (info and fits(info, size := image.size(topic))):
            raise BonecastError(f"{topic} has no camera_info of its size; publish that too")
        if pose is None:
            raise BonecastError(
                f"no transform on /tf_static leads from the colour's frame '{image.frame_id}' to "
                f"the depth's '{frame}'; publish one, or depth that is aligned to colour"
            )
        self.view = PlacedCamera(to_camera(info, topic, size), pose)

    def newest(self) -> Load | None:
        """The picture that has come since the last call, if any."""
        image = self._take()
        return partial(image.color, f"a picture on {self._topic}") if image else None

    def _take(self) -> ImageMessage | None:
        for data in self._images.take():
            with suppress(*DAMAGE):
                if (image := ImageMessage(Cursor(data, False), self._is_compressed)).is_color:
                    return image
        return None


def _color_topic(kinds: dict[str, str], depth: str) -> str:
    """It is compressed if the depth is, which suggests a slow link."""
    wanted = _COMPRESSED if TRANSPORT.search(depth) else _IMAGE
    topics = [
        name
        for name, kind in sorted(kinds.items())
        if kind in (_IMAGE, _COMPRESSED) and name != depth and may_be_color(name)
        if not name.endswith("compressedDepth")
    ]
    if not topics:
        raise BonecastError(
            f"no topic has colour to go with {depth}; publish it, or use depth alone"
        )
    return max(
        topics,
        key=lambda name: (
            len(commonpath([name, depth])),
            bool(_COLOR_NAME.search(name)),
            kinds[name] == wanted,
        ),
    )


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
