"""Hold a live body's feet still on the floor, from the frames so far.

Points are plain tuples, since NumPy takes several times as long over so few numbers.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bonecast.geometry.components import Vector, direction, dot
from bonecast.scene.body import Body
from bonecast.scene.contacts import FEET, STANDING_HEIGHTS, contacts_now
from bonecast.scene.skeleton import both

_LEGS = np.column_stack([both("hip"), both("knee"), *FEET])  # a row for each side

_MAX_STEP = 0.35  # seconds between frames, after which it starts again
_SPEED_TIME = 0.05  # seconds over which a foot's velocity is averaged
_LIFT_SPEED = 0.4  # metres a second that free a planted foot. Higher holds better, and frees later
_REACH = 0.06  # metres that a planted foot may be from where it is seen, before it is freed
_FADE_TIME = 0.05  # seconds in which a freed foot's offset falls to a third


class FootPlanter:
    """Plants one person's feet. Give it their bodies in order, in world space.

    A foot that is slow and near the floor stays where it landed, until it is seen to move quickly
    or far. Everything else keeps this frame's own position, so nothing lags, except that the body
    is lowered by as much as a planted foot seems to have risen.
    """

    def __init__(self) -> None:
        self._time = -np.inf
        self._feet: list[_Foot] = []

    def update(self, body: Body, time: float) -> Body:
        """The body with planted feet, and their `foot_contacts`.

        One from the offline fit, or with a joint of the legs missing, comes back as it is.
        """
        legs, step = body.positions.take(_LEGS, axis=0), time - self._time
        if body.fitted_contacts is not None or not math.isfinite(legs.sum()):
            return body
        points, self._time = legs.tolist(), time
        if 0 < step <= _MAX_STEP:
            for foot, leg in zip(self._feet, points, strict=True):
                foot.follow(leg[2:], step)
        else:
            self._feet = [_Foot(leg[2:], STANDING_HEIGHTS[:, n]) for n, leg in enumerate(points)]
        rises = [foot.shown[0][1] - foot.seen[0][1] for foot in self._feet]
        lowering = 0, min(*rises, 0), 0
        positions = body.positions + lowering
        positions[_LEGS[:, 1:]] = [
            _reach(*(_plus(point, lowering) for point in leg[:3]), *foot.shown)
            for foot, leg in zip(self._feet, points, strict=True)
        ]
        contacts = np.array([foot.is_planted for foot in self._feet])
        return replace(
            body, positions=positions, fitted_orientations=None, fitted_contacts=contacts
        )


class _Foot:
    """Each list has the ankle's entry, and then the toes'. `seen` is before, and `shown` after."""

    def __init__(self, seen: list[Vector], standing_heights: np.ndarray) -> None:
        self._standing = standing_heights.tolist()
        self._velocities: list[Vector] = [(0, 0, 0)] * 2
        self.seen, self.shown, self.is_planted = seen, self._above_floor(seen), False

    def follow(self, seen: list[Vector], step: float) -> None:
        kept, fade = math.exp(-step / _SPEED_TIME), math.exp(-step / _FADE_TIME)
        speeds: list[Any] = []
        heights: list[Any] = []
        free, offset = [], (0, 0, 0)
        for n, (now, before, shown) in enumerate(zip(seen, self.seen, self.shown, strict=True)):
            moved, last = _plus(now, before, -1), self._velocities[n]
            self._velocities[n] = _plus(_plus(last, last, kept - 1), moved, (1 - kept) / step)
            speeds.append(math.hypot(*self._velocities[n]))
            heights.append(now[1] - self._standing[n])
            free.append(_plus(now, _plus(shown, before, -1), fade))
            offset = _plus(offset, _plus(shown, now, -1), 0.5)
        stays = self.is_planted and math.hypot(*offset) < _REACH and min(speeds) < _LIFT_SPEED
        self.seen, self.shown = seen, self._above_floor(self.shown if stays else free)
        self.is_planted = stays or bool(contacts_now(max(speeds), max(heights)))

    def _above_floor(self, points: list[Vector]) -> list[Vector]:
        sunk = self._standing[1] - points[1][1]
        return [_plus(point, (0, sunk, 0)) for point in points] if sunk > 0 else points


def _reach(
    hip: Vector, knee: Vector, ankle: Vector, goal: Vector, toes: Vector
) -> tuple[Vector, Vector, Vector]:
    """Two-bone inverse kinematics: the knee, ankle and toes of a leg that reaches for `goal`.

    A knee keeps its direction, and one that has none bends towards its toes.
    """
    thigh, shin, wanted = math.dist(knee, hip), math.dist(ankle, knee), math.dist(goal, hip)
    distance = min(max(wanted, abs(thigh - shin) + 1e-6), thigh + shin + 1e-6)
    along, was_along = direction(_plus(goal, hip, -1)), direction(_plus(ankle, hip, -1))
    to_knee, foot = _plus(knee, hip, -1), _plus(toes, goal, -1)
    outward = _plus(_plus(to_knee, was_along, -dot(to_knee, was_along)), foot, 0.2)
    outward = direction(_plus(outward, along, -dot(outward, along)))
    down = (thigh**2 - shin**2 + distance**2) / (2 * distance)
    out, end = math.sqrt(max(thigh**2 - down**2, 0)), _plus(hip, along, distance)
    return _plus(_plus(hip, along, down), outward, out), end, _plus(end, foot)


def _plus(a: Vector, b: Vector, times: float = 1) -> Vector:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]
