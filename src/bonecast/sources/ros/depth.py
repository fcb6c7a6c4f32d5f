"""The depth frames of a bag, and which topic has them."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.scene.registration import PlacedCamera
from bonecast.scene.timestamps import has_repeats
from bonecast.scene.units import MILLIMETRE, parse_unit
from bonecast.sources.reader import Frames, Reader, Size, Stored, breaking, broken
from bonecast.sources.ros.bag import Bag
from bonecast.sources.ros.makers import ORBBEC_TOPIC, OrbbecMetadata, RealSenseMetadata
from bonecast.sources.ros.messages import DEPTH_TYPES, ImageMessage, packed
from bonecast.sources.ros.storage import DAMAGE
from bonecast.sources.ros.tf import Follower, Tf
from bonecast.sources.ros.topics import TRANSPORT, BagColor, find_camera, find_color, first_image
from bonecast.system.errors import BonecastError
from bonecast.system.files import is_among

ROS_UNITS = {"16UC1": MILLIMETRE, "32FC1": 1.0}

_NOT_DEPTH = re.compile(
    r"(?<![a-z])(ir|infra(red)?|amplitude|intensity|confidence|disparity|thermal)(?![a-z])"
    r"|/frameType_(?!3$)",  # Orbbec numbers its streams
    re.IGNORECASE,
)


class BagReader(Reader):
    """One image topic, timed by the sensor's timestamps or, failing those, by the recorder's."""

    def __init__(self, path: Path, topic: str | None) -> None:
        self.path = path
        self._is_stamped = True
        self._tf: Tf | None = None
        self._tree: Tf | None = None  # even if it leads to no fixed frame
        self._color: BagColor | None = None
        self._bag = bag = Bag(path)
        with breaking(self.path, 0, DAMAGE):
            self._topic = choose_topic(bag, path, topic)
            self._realsense = RealSenseMetadata.of(bag, self._topic)
            is_orbbec = self._topic == ORBBEC_TOPIC
            self._maker = OrbbecMetadata(bag) if is_orbbec else self._realsense
            self.kind = f"{self._maker.kind if self._maker else 'ROS bag'}, {self._topic}"
            self.count = bag.count(self._topic)
            if not self._maker:
                self.unit = ROS_UNITS.get(first_image(bag, self._topic).encoding)
            elif unit := self._maker.unit():
                self.unit = parse_unit(unit, f"the depth unit in {path}")

    def choose_rate(self, rate: float | None, stated: float | None) -> float | None:
        if has_repeats(self.first_times()):  # a driver that does not stamp its images properly
            self._is_stamped = False
        return super().choose_rate(rate, stated)

    def choose_poses(self, name: str | None) -> None:
        with breaking(self.path, 0, DAMAGE):
            self._tree = tf = Tf(self._bag, first_image(self._bag, self._topic).frame_id, name)
        if tf.fixed:
            self._tf, self.poses = tf, f"/tf, in {tf.fixed}"

    def find_camera(self, size: Size) -> Camera | None:
        try:
            if self._maker:
                return self._maker.camera()
            return find_camera(self._bag, self._topic, size)
        except BonecastError as error:
            raise BonecastError(f"{self.path}: {error}") from None
        except DAMAGE:
            return None

    def find_color(self, depth: Camera, fps: float) -> PlacedCamera | None:
        bag = self._bag
        with breaking(self.path, 0, DAMAGE):
            found = find_color(
                bag, self._topic, self._maker, lambda: self._tree or Tf(bag, "", None)
            )
            if found is None:
                return None
            first = self.first().time, next(bag.messages(self._topic))[0] / 1e9
            self._color = BagColor(bag, self.path, found[0], first, fps)
        return found[1]

    def close(self) -> None:
        if self._color:
            self._color.track.close()

    def frames(self, position: int = 0) -> Frames:
        is_compressed = self._bag.topics[self._topic].type == "CompressedImage"
        messages = self._bag.messages(self._topic, position)
        sensor_times = self._realsense.sensor_times(position) if self._realsense else None
        follower = Follower(self._tf) if self._tf else None
        for number in range(position, self.count or 0):
            with breaking(self.path, number, DAMAGE):
                recorded, cursor = next(messages)
                image = ImageMessage(cursor, is_compressed)
                stamp = image.stamp if self._is_stamped else 0
                time = next(sensor_times, None) if sensor_times else stamp or recorded / 1e9
                if time is None:
                    raise ValueError("a frame has no sensor time")
            pose = partial(self._pose, follower, time, recorded, number)
            header = image.header if stamp else image.header._replace(stamp=recorded)
            color = partial(self._color.at, time, recorded / 1e9) if self._color else None
            stored = Stored(
                number, time, partial(self._load, image, number), pose=pose, color=color
            )
            yield stored if self._maker else stored._replace(header=header)
        if self._bag.damage:
            raise broken(self.path, self.count or 0, self._bag.damage)

    def owns(self, path: Path) -> bool:
        return is_among(path, self._bag.files)

    def _load(self, image: ImageMessage, number: int) -> np.ndarray:
        with breaking(self.path, number, DAMAGE):
            return image.pixels(f"frame {number} of {self.path}")

    def _pose(
        self, follower: Follower | None, time: float, recorded: int, number: int
    ) -> np.ndarray | None:
        with breaking(self.path, number, DAMAGE):
            return follower.pose(time, recorded) if follower else None


def choose_topic(bag: Bag, path: Path, wanted: str | None) -> str:
    encodings = {
        name: first_image(bag, name).encoding
        for name, topic in sorted(bag.topics.items())
        if topic.type.endswith("Image")
    }
    usable = [name for name, encoding in encodings.items() if encoding in DEPTH_TYPES]
    if (packing := encodings.get(ORBBEC_TOPIC)) and packing not in DEPTH_TYPES:
        raise packed(path, packing)
    candidates = [name for name in usable if not _NOT_DEPTH.search(name)]
    unusable = [name for name in encodings if name not in usable and "depth" in name.lower()]
    if wanted is None and not candidates and unusable and not bag.damage:
        encoding = encodings[unusable[0]] or "a lossy format"
        raise BonecastError(
            f"{path} has {unusable[0]} as {encoding}, which holds no distances; "
            "record it as 16UC1 or 32FC1, raw or with compressedDepth"
        )
    if not usable:
        if bag.damage:
            raise broken(path, 0, bag.damage)
        raise BonecastError(
            f"{path} has no 16UC1, mono16 or 32FC1 images; record the camera's depth topic too"
        )
    if wanted is not None:
        for name in usable:
            if name.lstrip("/") == wanted.lstrip("/"):
                return name
        raise BonecastError(
            f"{path} has no depth on {wanted}; give `topic` one of: {', '.join(usable)}"
        )
    if ORBBEC_TOPIC in usable:
        return ORBBEC_TOPIC
    likely = [
        name
        for name in candidates
        if (encodings[name] != "mono16" or "depth" in name.lower())
        and (not TRANSPORT.search(name) or TRANSPORT.sub("", name) not in usable)
    ]
    if not candidates:
        raise BonecastError(
            f"{path} has only infrared or the like, on {', '.join(usable)}; "
            "record the camera's depth too"
        )
    if len(likely) != 1:
        cause = "several depth topics" if likely else "no topic that is plainly depth"
        raise BonecastError(
            f"{path} has {cause}; choose one with `topic`: {', '.join(likely or candidates)}"
        )
    return likely[0]
