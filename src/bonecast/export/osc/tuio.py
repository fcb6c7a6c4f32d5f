"""TUIO 1.1's cursors: people on a plan of the floor, or their hands on a wall."""

import math
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from bonecast.export.osc.joints import Dialect, Message
from bonecast.export.writer import measured_positions
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINTS, both
from bonecast.system.errors import BonecastError

_PROFILE = "/tuio/2Dcur"


class _Cursor(NamedTuple):
    session: int
    time: float
    place: np.ndarray
    speed: float


class Tuio(Dialect):
    """A cursor lives while its joint is within a rectangle, and is a new one each time it enters.

    Args:
        area: The rectangle as text, in metres: the least and greatest x of world space, then the
            least and greatest distance from the camera or, for `hands`, height.
    """

    space = "world"
    is_one_bundle = True

    def __init__(self, area: str, *, hands: bool) -> None:
        usual = "-1.5,1.5,1,2.2" if hands else "-2,2,1,5"
        try:
            left, right, low, high = map(float, (area or usual).split(","))
        except ValueError:
            left = right = low = high = math.nan
        if not (0 < right - left < math.inf and 0 < high - low < math.inf):
            raise BonecastError(
                f"TUIO's area is {area!r}; give two rising pairs of metres, like {usual}"
            )
        # The plan has the camera at its bottom, and the wall is like a mirror.
        self._joints, self._axes = (
            (both("hand"), [0, 1]) if hands else ([JOINTS.index("pelvis")], [0, 2])
        )
        self._zero, self._one = np.array(
            [(right, high), (left, low)] if hands else [(left, -high), (right, -low)]
        )
        self._hands = hands
        self._cursors: dict[tuple[int, int], _Cursor] = {}
        self._sessions, self._frames = count(), count(1)

    def messages(self, scene: Scene) -> Iterator[Message]:
        before, self._cursors, updates = self._cursors, {}, []
        for body in scene.bodies:
            points = measured_positions(body) if self._hands else body.positions
            for joint in self._joints:
                place = (points[joint, self._axes] - self._zero) / (self._one - self._zero)
                if not (np.abs(place - 0.5) <= 0.5).all():
                    continue
                last = before.get((body.id, joint)) or _Cursor(
                    next(self._sessions), scene.time, place, 0
                )
                rate = 1 / (scene.time - last.time) if scene.time > last.time else 0.0
                speed = math.hypot(*(velocity := (place - last.place) * rate))
                self._cursors[body.id, joint] = _Cursor(last.session, scene.time, place, speed)
                motion = *velocity.tolist(), (speed - last.speed) * rate
                updates.append((_PROFILE, "set", last.session, *place.tolist(), *motion))
        yield _PROFILE, "source", "bonecast"
        yield _PROFILE, "alive", *(cursor.session for cursor in self._cursors.values())
        yield from updates
        yield _PROFILE, "fseq", next(self._frames) % 2**31
