"""What librealsense records beside a depth topic."""

import re
from collections.abc import Iterator

from bonecast.scene.camera import Camera
from bonecast.sources.intrinsics import from_matrix
from bonecast.sources.ros.bag import Bag
from bonecast.sources.ros.messages import Cursor, parse_camera_info

_DEPTH_TOPIC = re.compile(r"((/device_\d+/sensor_\d+)/Depth_\d+)/image/data.*")


class RealSenseMetadata:
    """The unit, intrinsics and sensor times of one depth stream."""

    kind = "RealSense recording"

    def __init__(self, bag: Bag, stream: str, sensor: str) -> None:
        self._bag, self._stream, self._sensor = bag, stream, sensor

    @classmethod
    def of(cls, bag: Bag, topic: str) -> "RealSenseMetadata | None":
        match = _DEPTH_TOPIC.fullmatch(topic)
        return cls(bag, *match.groups()) if match else None

    def unit(self) -> float | None:
        if cursor := self._first(f"{self._sensor}/option/Depth Units/value"):
            return float(f"{cursor.numbers('f')[0]:.6g}")  # as typed, before it became a float32
        if cursor := self._first(f"{self._sensor}/option/Depth_Units/value"):
            return float(cursor.text())
        cursor = self._first(f"{self._stream}/image/metadata")
        return float(_pairs(cursor).get("depth_units", 0)) or None if cursor else None

    def camera(self) -> Camera | None:
        if cursor := self._first(f"{self._stream}/info/camera_info"):
            info = parse_camera_info(cursor)
            return from_matrix(info.size, (*info.matrix[:6], 0, 0, 1), info.model, info.distortion)
        if not (cursor := self._first(f"{self._stream}/camera_info")):
            return None
        pairs = _pairs(cursor)
        fx, fy, cx, cy = (float(pairs[key]) for key in ("fx", "fy", "ppx", "ppy"))
        return from_matrix(
            (int(pairs["width"]), int(pairs["height"])),
            (fx, 0, cx, 0, fy, cy, 0, 0, 1),
            pairs["model"],
            [float(term) for term in pairs["coeffs"].split(",")],
        )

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
