"""Keep a live body's bones from spinning, from the frames so far."""

import math
from dataclasses import replace

import numpy as np

from bonecast.geometry import rotations as q
from bonecast.geometry.components import Quaternion, Vector, inverse, normalised, product
from bonecast.jit import inline, kernel
from bonecast.scene import compiled_rotations  # noqa: F401, which lets kernels call `components`
from bonecast.scene.body import Body
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, PARENTS, REST_DIRECTIONS, both

# Each group of bones, after those that it hangs from: upper limbs, lower limbs, and the ends.
_BONES = np.array(
    [
        *both("elbow"),
        *both("knee"),
        *both("wrist"),
        *both("ankle"),
        *both("hand"),
        *both("foot"),
        JOINTS.index("head"),
    ]
)
_FIRST_LOWER, _FIRST_END = 4, 8
_PARENTS = np.array(PARENTS)

_MAX_STEP = 0.35  # seconds between frames, after which it starts again
_TWIST_TIME = 0.05  # seconds that a limb's twist takes to follow what its bend shows
_TWIST_SPEED, _SWING_SPEED = math.radians(450), math.radians(750)  # a second, at most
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
        wanted, step = np.ascontiguousarray(body.bone_orientations, float), time - self._time
        turns, is_unsure = wanted.copy(), body.confidence < _DOUBTED
        if 0 < step <= _MAX_STEP:
            _carry_on(turns, is_unsure, wanted, self._turns, self._is_unsure, float(step))
            turns *= np.where(q.dot(turns, self._turns) < 0, -1, 1)
        self._turns, self._is_unsure, self._time = turns, is_unsure, time
        return replace(body, fitted_orientations=turns.copy())


@kernel
def _carry_on(
    turns: np.ndarray,
    is_unsure: np.ndarray,
    wanted: np.ndarray,
    last: np.ndarray,
    was_unsure: np.ndarray,
    step: float,
) -> None:
    """Change `turns`, which start as `wanted`, and `is_unsure`. Rotations are `(20, 4)`."""
    for place in range(len(_BONES)):
        bone = _BONES[place]
        rest = REST_DIRECTIONS[bone, 0], REST_DIRECTIONS[bone, 1], REST_DIRECTIONS[bone, 2]
        own, parent = _row(wanted, bone), _row(turns, _PARENTS[bone])
        # The bone's last rotation, turned as its parent has since.
        start = product(product(parent, inverse(_row(last, _PARENTS[bone]))), _row(last, bone))
        start = own if math.isnan(start[0]) else start
        if place >= _FIRST_END:
            turn = _towards(start, _aimed(rest, parent, own), 1.0, _SWING_SPEED * step)
        else:  # swung to its joint, and then twisted
            goal, is_held = _aimed(rest, start, own), is_unsure[bone] or was_unsure[bone]
            swung = _towards(start, goal, 1.0, _SWING_SPEED * step if is_held else math.pi)
            if abs(product(swung, inverse(goal))[0]) < 1 - 1e-9:
                is_unsure[bone] = True
            twist, share = parent, 1.0
            if place < _FIRST_LOWER:
                twist, share = own, -math.expm1(-step / _TWIST_TIME)
            turn = _towards(swung, _aimed(rest, twist, swung), share, _TWIST_SPEED * step)
        if not math.isnan(turn[0]):
            turns[bone, 0], turns[bone, 1], turns[bone, 2], turns[bone, 3] = turn


@inline
def _aimed(rest: Vector, start: Quaternion, like: Quaternion) -> Quaternion:
    """`start`, swung by as little as makes the direction `rest` point as it does under `like`."""
    x, y, z = rest
    w, i, j, k = product(inverse(start), like)
    # What is left of that rotation without its twist about `rest` is the swing.
    along = i * x + j * y + k * z
    if w * w + along * along < 1e-12:  # half a turn, about any axis
        return like
    return product(like, normalised((w, -along * x, -along * y, -along * z)))


@inline
def _towards(start: Quaternion, end: Quaternion, share: float, most: float) -> Quaternion:
    """`start`, turned a `share` of the short way to `end`, but by at `most` so many radians."""
    w, x, y, z = product(end, inverse(start))
    sine = math.sqrt(x * x + y * y + z * z + 1e-30)
    half = min(share * math.atan2(sine, abs(w)), most / 2)
    scale = math.copysign(math.sin(half), w) / sine
    return normalised(product((math.cos(half), scale * x, scale * y, scale * z), start))


@inline
def _row(turns: np.ndarray, bone: int) -> Quaternion:
    return turns[bone, 0], turns[bone, 1], turns[bone, 2], turns[bone, 3]
