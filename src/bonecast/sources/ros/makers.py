"""What librealsense and version 2 of Orbbec's SDK record beside a depth topic."""

import re
import struct
from collections.abc import Callable, Iterator

import numpy as np

from bonecast.geometry import rigid
from bonecast.scene.camera import Camera
from bonecast.scene.registration import PlacedCamera
from bonecast.sources.intrinsics import from_matrix
from bonecast.sources.lenses import placed, realsense_color_model
from bonecast.sources.ros.bag import Bag
from bonecast.sources.ros.messages import Cursor, parse_camera_info
from bonecast.sources.trajectory import to_pose
from bonecast.system.errors import BonecastError

_REALSENSE_TOPIC = re.compile(r"((/device_\d+/sensor_\d+)/(?:Depth|Color)_\d+)/image/data.*")

ORBBEC_TOPIC = "/cam/sensor_3/frameType_3"

_COLOR_TOPIC, _COLOR_PROFILE = "/cam/sensor_2/frameType_2", "/cam/streamProfileType_2"
_PROFILE_TOPIC, _PROPERTY_TOPIC = "/cam/streamProfileType_3", "/cam/property"
_PRECISION_LEVEL, _HARDWARE_DEPTH, _DEPTH_UNIT = 75, 85, 176  # the SDK's property ids
_PRECISIONS = (1, 0.8, 0.4, 0.1, 0.2, 0.5, 0.05)  # millimetres per value, by precision level
_KANNALA_BRANDT = 5


class RealSenseMetadata:
    """The unit, intrinsics and sensor times of one stream."""

    kind = "RealSense recording"

    def __init__(self, bag: Bag, stream: str, sensor: str) -> None:
        self._bag, self._stream, self._sensor = bag, stream, sensor

    @classmethod
    def of(cls, bag: Bag, topic: str) -> "RealSenseMetadata | None":
        match = _REALSENSE_TOPIC.fullmatch(topic)
        return cls(bag, *match.groups()) if match else None

    def unit(self) -> float | None:
        if cursor := self._first(f"{self._sensor}/option/Depth Units/value"):
            return float(f"{cursor.numbers('f')[0]:.6g}")  # as typed, before it became a float32
        if cursor := self._first(f"{self._sensor}/option/Depth_Units/value"):
            return float(cursor.text())
        cursor = self._first(f"{self._stream}/image/metadata")
        return float(_pairs(cursor).get("depth_units", 0)) or None if cursor else None

    def camera(self, model: Callable[[str], str] = str) -> Camera | None:
        """`model` renames the lens model."""
        if cursor := self._first(f"{self._stream}/info/camera_info"):
            info = parse_camera_info(cursor)
            matrix = (*info.matrix[:6], 0, 0, 1)
            return from_matrix(info.size, matrix, model(info.model), info.distortion)
        if not (cursor := self._first(f"{self._stream}/camera_info")):
            return None
        pairs = _pairs(cursor)
        fx, fy, cx, cy = (float(pairs[key]) for key in ("fx", "fy", "ppx", "ppy"))
        return from_matrix(
            (int(pairs["width"]), int(pairs["height"])),
            (fx, 0, cx, 0, fy, cy, 0, 0, 1),
            model(pairs["model"]),
            [float(term) for term in pairs["coeffs"].split(",")],
        )

    def color_topic(self) -> str | None:
        device = self._sensor.rpartition("/")[0]
        pattern = re.compile(rf"{device}/sensor_\d+/Color_\d+/image/data.*")
        return min(filter(pattern.fullmatch, self._bag.topics), default=None)

    def color_camera(self, topic: str) -> PlacedCamera:
        color = self.of(self._bag, topic)
        assert color
        camera, ours, theirs = color.camera(realsense_color_model), self._place(), color._place()
        if camera is None or ours is None or theirs is None:
            raise BonecastError("it has no calibration; record it again")
        extrinsics = theirs @ rigid.invert(ours)
        return placed(camera, extrinsics[:3, :3], extrinsics[:3, 3])

    def _place(self) -> np.ndarray | None:
        """From the axes of the device's reference stream to this one's."""
        topic = next((t for t in self._bag.topics if t.startswith(f"{self._stream}/tf/")), None)
        if topic is None:
            return None
        if self._bag.topics[topic].type == "Transform":
            return to_pose(self._bag.first(topic).numbers("d", 7))
        pairs = _pairs(self._bag.first(topic))
        columns, offset = (
            np.array(pairs[k].split(","), float) for k in ("rotation", "translation")
        )
        return rigid.compose(columns.reshape(3, 3).T, offset)

    def sensor_times(self, position: int) -> Iterator[float] | None:
        """Each frame's seconds, for a `.db3`, whose images carry the recorder's time instead."""
        topic = f"{self._stream}/image/metadata"
        if topic not in self._bag.topics:
            return None
        messages = self._bag.messages(topic, position)
        return (float(_pairs(cursor)["timestamp"]) / 1000 for _, cursor in messages)

    def _first(self, topic: str) -> Cursor | None:
        return self._bag.first(topic) if topic in self._bag.topics else None


def _pairs(cursor: Cursor) -> dict[str, str]:
    return dict(pair.partition("=")[::2] for pair in cursor.text().split(";"))


class OrbbecMetadata:
    """The unit and intrinsics of the depth stream.

    Frames are recorded before the SDK mirrors or turns them, so those settings do not matter.
    """

    kind = "Orbbec recording"

    def __init__(self, bag: Bag) -> None:
        self._bag = bag

    def unit(self) -> float:
        """Metres per value. Time-of-flight cameras state none, and give millimetres."""
        properties = {}
        for _, cursor in self._bag.messages(_PROPERTY_TOPIC):
            cursor.header()
            (number,) = cursor.numbers("I")
            properties[number] = bytes(cursor.block())
        if not any(properties.get(_HARDWARE_DEPTH, b"\1")):
            raise BonecastError(
                f"{self._bag.files[0]} holds raw disparity, which only Orbbec's SDK can turn into "
                "depth; record it again with disparity-to-depth set to hardware"
            )
        if _DEPTH_UNIT in properties:
            return float(f"{struct.unpack('<f', properties[_DEPTH_UNIT])[0] / 1000:.6g}")
        return _PRECISIONS[int.from_bytes(properties.get(_PRECISION_LEVEL, b""), "little")] / 1000

    def camera(self) -> Camera | None:
        # Profiles are written last, when recording stops.
        return self._profile(_PROFILE_TOPIC)[0] if _PROFILE_TOPIC in self._bag.topics else None

    def color_topic(self) -> str | None:
        return _COLOR_TOPIC if _COLOR_TOPIC in self._bag.topics else None

    def color_camera(self, topic: str) -> PlacedCamera:
        if not {_PROFILE_TOPIC, _COLOR_PROFILE} <= self._bag.topics.keys():
            raise BonecastError("it has no calibration; record it again")
        extrinsics = np.array(self._profile(_PROFILE_TOPIC)[1])
        return placed(self._profile(_COLOR_PROFILE)[0], extrinsics[:9], extrinsics[9:] / 1000)

    def _profile(self, topic: str) -> tuple[Camera, tuple[float, ...]]:
        """A stream's camera and, for depth, its rotation and millimetres to the colour camera."""
        cursor = self._bag.first(topic)
        cursor.header()
        cursor.numbers("B", 2)  # stream type and pixel format
        extrinsics = cursor.numbers("f", 12)
        width, height, _ = cursor.numbers("H", 3)
        fx, fy, cx, cy, k1, k2, k3, k4, k5, k6, p1, p2 = cursor.numbers("f", 12)
        matrix = fx, 0, cx, 0, fy, cy, 0, 0, 1
        if cursor.numbers("B") == (_KANNALA_BRANDT,):
            return from_matrix((width, height), matrix, "equidistant", (k1, k2, k3, k4)), extrinsics
        terms = k1, k2, p1, p2, k3, k4, k5, k6
        return from_matrix((width, height), matrix, "rational_polynomial", terms), extrinsics
