"""Keep a live body's bones from spinning, from the frames so far."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from bonecast.geometry import rotations as q
from bonecast.scene.body import Body
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, PARENTS, REST_DIRECTIONS, both

# Each group of bones, after those that it hangs from.
_UPPER, _LOWER = both("elbow") + both("knee"), both("wrist") + both("ankle")
_ENDS = [*both("hand"), *both("foot"), JOINTS.index("head")]

_MAX_STEP = 0.35  # seconds between frames, after which it starts again
_TWIST_TIME = 0.05  # seconds that a limb's twist takes to follow what its bend shows
_TWIST_SPEED, _SWING_SPEED = np.radians([450, 750])  # a second, at most
_DOUBTED = 0.7  # the confidence below which a limb's swing is limited. Higher delays real ones too


class TwistFilter:
    """Gives one person's bodies orientations that carry on from the last. Give them in order.

    Positions say little about the twist of a limb that is nearly straight, and noise can turn
    short bones right round. So limbs twist, and hands, feet and the head turn, no faster than a
    person's do. Limbs still point exactly at their joints, unless a doubted joint leaps.
    """

    def __init__(self) -> None:
        self._time = -np.inf
        self._turns = np.full((JOINT_COUNT, 4), np.nan)
        self._is_unsure = np.zeros(JOINT_COUNT, bool)  # doubted, or still catching up

    def update(self, body: Body, time: float) -> Body:
        """The body with steady `bone_orientations`. One with fitted ones comes back as it is."""
        if body.fitted_orientations is not None:
            return body
        wanted, last, step = body.bone_orientations, self._turns, time - self._time
        turns, is_unsure = wanted.copy(), body.confidence < _DOUBTED
        if 0 < step <= _MAX_STEP:

            def carried(bones: list[int]) -> np.ndarray:
                """The bones' last rotations, turned as their parents have since."""
                parents = [PARENTS[bone] for bone in bones]
                moved = q.multiply(turns[parents], q.inverse(last[parents]))
                return _or(q.multiply(moved, last[bones]), wanted[bones])

            def limb(bones: list[int], twist: np.ndarray, share: float) -> np.ndarray:
                """The bones swung to their joints, then twisted a `share` of the way to `twist`."""
                start = carried(bones)
                goal = _aimed(bones, start, wanted[bones])
                is_held = (is_unsure | self._is_unsure)[bones, None]
                swung = _towards(start, goal, 1, np.where(is_held, _SWING_SPEED * step, np.pi))
                is_unsure[bones] |= np.abs(np.vecdot(swung, goal)) < 1 - 1e-9
                return _towards(swung, _aimed(bones, twist, swung), share, _TWIST_SPEED * step)

            turns[_UPPER] = limb(_UPPER, wanted[_UPPER], -np.expm1(-step / _TWIST_TIME))
            turns[_LOWER] = limb(_LOWER, turns[_UPPER], 1)
            ends = _aimed(_ENDS, turns[[PARENTS[bone] for bone in _ENDS]], wanted[_ENDS])
            turns[_ENDS] = _towards(carried(_ENDS), ends, 1, _SWING_SPEED * step)
            turns = _or(turns, wanted)
            turns *= np.where(q.dot(turns, last) < 0, -1, 1)
        self._turns, self._is_unsure, self._time = turns, is_unsure, time
        return replace(body, fitted_orientations=turns.copy())


def _aimed(bones: list[int], start: np.ndarray, like: np.ndarray) -> np.ndarray:
    """The rotations `start`, swung by as little as makes the bones point as `like` does."""
    rest = REST_DIRECTIONS[bones]
    return q.multiply(q.between(q.rotate(start, rest), q.rotate(like, rest)), start)


def _or(turns: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(turns), others, turns)


def _towards(start: np.ndarray, end: np.ndarray, share: float, most: ArrayLike) -> np.ndarray:
    """`start`, turned a `share` of the short way to `end`, but by at `most` so many radians."""
    turn = q.multiply(end, q.inverse(start))
    turn *= np.where(turn[:, :1] < 0, -1, 1)
    angle = 2 * np.arctan2(np.linalg.norm(turn[:, 1:], axis=1, keepdims=True), turn[:, :1])
    return q.unit(q.multiply(q.about(q.unit(turn[:, 1:]), np.minimum(share * angle, most)), start))
