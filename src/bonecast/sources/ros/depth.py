"""The depth frames of a bag."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.scene.timestamps import has_repeats
from bonecast.scene.units import MILLIMETRE, parse_unit
from bonecast.sources.reader import Frames, Reader, Size, Stored, broken
from bonecast.sources.ros import orbbec
from bonecast.sources.ros.bag import Bag
from bonecast.sources.ros.messages import ImageMessage
from bonecast.sources.ros.realsense import RealSenseMetadata
from bonecast.sources.ros.storage import DAMAGE
from bonecast.sources.ros.topics import choose_topic, find_camera, first_image
from bonecast.system.errors import BonecastError
from bonecast.system.files import is_among

_ROS_UNITS = {"16UC1": MILLIMETRE, "32FC1": 1.0}


class BagReader(Reader):
    """One image topic, timed by the sensor's timestamps or, failing those, by the recorder's."""

    def __init__(self, path: Path, topic: str | None) -> None:
        self.path = path
        self._is_stamped = True
        self._bag = bag = Bag(path)
        with self._reporting(0):
            self._topic = choose_topic(bag, path, topic)
            self._realsense = RealSenseMetadata.of(bag, self._topic)
            is_orbbec = self._topic == orbbec.DEPTH_TOPIC
            self._maker = orbbec.OrbbecMetadata(bag) if is_orbbec else self._realsense
            self.kind = f"{self._maker.kind if self._maker else 'ROS bag'}, {self._topic}"
            self.count = bag.count(self._topic)
            if not self._maker:
                self.unit = _ROS_UNITS.get(first_image(bag, self._topic).encoding)
            elif unit := self._maker.unit():
                self.unit = parse_unit(unit, f"the depth unit in {path}")

    def choose_rate(self, rate: float | None, stated: float | None) -> float | None:
        if has_repeats(self.first_times()):  # a driver that does not stamp its images properly
            self._is_stamped = False
        return super().choose_rate(rate, stated)

    def find_camera(self, size: Size) -> Camera | None:
        try:
            if self._maker:
                return self._maker.camera()
            return find_camera(self._bag, self._topic, size)
        except BonecastError as error:
            raise BonecastError(f"{self.path}: {error}") from None
        except DAMAGE:
            return None

    def frames(self, position: int = 0) -> Frames:
        is_compressed = self._bag.topics[self._topic].type == "CompressedImage"
        messages = self._bag.messages(self._topic, position)
        sensor_times = self._realsense.sensor_times(position) if self._realsense else None
        for number in range(position, self.count or 0):
            with self._reporting(number):
                recorded, cursor = next(messages)
                image = ImageMessage(cursor, is_compressed)
                stamp = image.stamp if self._is_stamped else 0
                time = next(sensor_times, None) if sensor_times else stamp or recorded / 1e9
                if time is None:
                    raise ValueError("a frame has no sensor time")
            yield Stored(number, time, partial(self._load, image, number))
        if self._bag.damage:
            raise broken(self.path, self.count or 0, self._bag.damage)

    def owns(self, path: Path) -> bool:
        return is_among(path, self._bag.files)

    def _load(self, image: ImageMessage, number: int) -> np.ndarray:
        with self._reporting(number):
            return image.pixels(f"frame {number} of {self.path}")

    @contextmanager
    def _reporting(self, number: int) -> Iterator[None]:
        try:
            yield
        except BonecastError:
            raise
        except DAMAGE as error:
            raise broken(self.path, number, error) from None
