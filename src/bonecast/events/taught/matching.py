"""Subsequence dynamic time warping of a person's limbs against templates, a tick at a time.

A tick is 1 / `RATE` seconds. Its cues are `(4, 12)`: for the left arm, the right arm, the left leg
and the right leg, the limb's shape and then that shape's velocity. A shape is the place of the
elbow or knee and of the wrist or ankle, as if every limb were 1 long. The axes are the person's
own left, up and forward, so neither their size nor the camera's place shows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bonecast.events.gestures.flags import MIN_CONFIDENCE
from bonecast.events.gestures.vectors import Vector, between, cross, dot, length, plus, unit
from bonecast.jit import kernel
from bonecast.scene.skeleton import CHEST, JOINTS, both

RATE = 30
LIMB_NAMES = ("left arm", "right arm", "left leg", "right leg")
LIMBS = np.array([both("shoulder") + both("hip"), both("elbow") + both("knee")]).T
LIMBS = np.column_stack([LIMBS, both("wrist") + both("ankle")])
"""`(4, 3)`: each limb's joints, from the trunk outwards."""
SHAPE = 6
"""How many of a limb's cues are its shape."""

_MIDDLE = 0.25  # the elbow's distance in a shape. Under a half, since elbows differ most by person
_SIZES = np.array([1, 1, 1.5, 1.5])  # legs swing less than arms, so they count for more
HANGING = np.outer(_SIZES, [0, -_MIDDLE, 0, 0, -1, 0])
"""`(4, 6)`: the shapes of somebody who just stands."""

_LAG = 3  # ticks over which a velocity is taken
_BRISK, _VELOCITY = 1.8, 2.5
"""Velocities level off from so many limbs a second, at this size. Direction then counts for more
than speed, and movement for more than place: people differ most in pace and in place."""
_SMOOTHING = 0.5  # the share of a new shape that is taken
_UP, _LEFT = 1 / 16, 1 / 4  # the same for the axes, which lag so that bows and turns show
_REMEMBERED = 9  # ticks for which a hidden limb is taken to be where it was last seen
_SLOWEST = 3  # times as long as a template's own step
_PACE_COST = 0.1  # for each squared log of a change of pace

MOST_KEYS, LONGEST_STEP = 32, 5
_DEPTH = _SLOWEST * LONGEST_STEP + 2  # ticks of costs that are remembered
_NEVER = 1e9
_PELVIS, _NECK = JOINTS.index("pelvis"), JOINTS.index("neck")
_ENDS = np.arange(len(JOINTS))
_ENDS[LIMBS[:, 1]] = LIMBS[:, 2]
_IN_LIMB = np.isin(np.arange(len(JOINTS)), LIMBS[:, 1:])


@dataclass(frozen=True, eq=False)
class Template:
    """One example of a gesture, as `n` keys.

    Attributes:
        keys: `(n, 4, 12)` cues.
        weights: `(n, 4, 2)` on the squared errors of each limb's shape and velocity.
        allowed: `(n,)`, the most that the keys up to each may cost in a match.
        step: Ticks from one key to the next.
    """

    keys: np.ndarray
    weights: np.ndarray
    allowed: np.ndarray
    step: float


class Templates:
    """Several templates, packed for the kernels."""

    def __init__(self, templates: Sequence[Template]) -> None:
        self.bounds = np.cumsum([0, *(len(one.keys) for one in templates)])
        self.allowed = np.concatenate([one.allowed for one in templates])
        steps, gaps = np.array([[one.step] for one in templates]), np.arange(_DEPTH)
        # Two keys may fall on one tick only where they are too close for any quicker pace.
        is_possible = (gaps <= _SLOWEST * steps + 1) & ((gaps > 0) | (steps < 3))
        paces = _PACE_COST * np.log((gaps + 0.5) / (steps + 0.5)) ** 2
        paces /= np.diff(self.bounds)[:, None]
        self._arrays = (
            np.concatenate([one.keys for one in templates]).astype(np.float32),
            np.concatenate([one.weights for one in templates]).astype(np.float32),
            np.where(is_possible, paces, _NEVER).astype(np.float32),
            self.bounds,
        )

    def no_costs(self) -> np.ndarray:
        """`(keys, ticks)`: for each key, the least cost of a match that reached it so many ticks
        ago. At first there is none."""
        return np.full((self.bounds[-1], _DEPTH), _NEVER, np.float32)

    def forget(self, costs: np.ndarray, templates: slice) -> None:
        """Drop these templates' matches, so that their next must start afresh."""
        costs[self.bounds[templates.start] : self.bounds[templates.stop]] = _NEVER

    def advance(self, cues: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """Update `costs`. Returns `(ticks, templates)`, the cost of a match that ends then."""
        return _advance(cues, costs, *self._arrays)

    def least(self, cues: np.ndarray) -> np.ndarray:
        """`(templates,)`: the cost of the best match anywhere in the cues."""
        return self.advance(cues, self.no_costs()).min(axis=0)


@kernel
def _advance(
    cues: np.ndarray,
    costs: np.ndarray,
    keys: np.ndarray,
    weights: np.ndarray,
    paces: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    ends = np.empty((len(cues), len(paces)))
    for tick in range(len(cues)):
        for template in range(len(paces)):
            for key in range(bounds[template], bounds[template + 1]):
                cost = np.float32(0)
                if key > bounds[template]:
                    cost = np.float32(_NEVER)
                    for gap in range(_DEPTH):
                        way = costs[key - 1, gap] + paces[template, gap]
                        cost = way if way < cost else cost
                for limb in range(4):
                    for half in range(2):
                        if weights[key, limb, half] > 0:
                            squares = np.float32(0)
                            for n in range(SHAPE * half, SHAPE * half + SHAPE):
                                error = cues[tick, limb, n] - keys[key, limb, n]
                                squares += error * error
                            cost += weights[key, limb, half] * squares
                for gap in range(_DEPTH - 1, 0, -1):
                    costs[key, gap] = costs[key, gap - 1]
                costs[key, 0] = cost
            ends[tick, template] = costs[bounds[template + 1] - 1, 0]
    return ends


def without_guesses(positions: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """`(..., 20, 3)` with NaN for a limb's doubtful end, and its middle if that is too."""
    is_guess = (np.maximum(confidence, confidence.take(_ENDS, axis=-1)) < MIN_CONFIDENCE) & _IN_LIMB
    return np.where(is_guess[..., None], np.nan, positions)


def mirrored(cues: np.ndarray) -> np.ndarray:
    """The `(ticks, 4, 12)` of the same movement with left and right exchanged."""
    return cues[:, [1, 0, 3, 2]] * np.array([-1, 1, 1] * 4, np.float32)


class Limbs:
    """Turns one person's poses, one for each tick, into cues.

    A missing limb stays as it was for a moment, and then hangs. Neither that nor its return from
    there counts as movement.
    """

    def __init__(self) -> None:
        self._axes, self._shapes = np.zeros((2, 3)), np.full((_LAG + 1, 4, SHAPE), np.nan)
        self._missed = np.zeros((4, SHAPE), np.int64)  # ticks in a row

    def cues(self, poses: np.ndarray) -> np.ndarray:
        """`(ticks, 4, 12)` for the next `(ticks, 20, 3)`, in any right-handed axes."""
        return _cues(np.ascontiguousarray(poses, float), self._axes, self._shapes, self._missed)


@kernel
def _cues(
    poses: np.ndarray, axes: np.ndarray, shapes: np.ndarray, missed: np.ndarray
) -> np.ndarray:
    cues = np.empty((len(poses), 4, 2 * SHAPE), np.float32)
    for tick in range(len(poses)):
        pose = poses[tick]
        spine = between(pose, CHEST if np.isnan(pose[_PELVIS, 0]) else _PELVIS, _NECK)
        across, hips = (
            between(pose, LIMBS[1, 0], LIMBS[0, 0]),
            between(pose, LIMBS[3, 0], LIMBS[2, 0]),
        )
        up = _follow(axes[0], spine, _UP)
        left = _follow(axes[1], across if np.isnan(hips[0]) else plus(across, hips, 1.0), _LEFT)
        left = unit(plus(left, up, -dot(left, up)))
        forward = cross(left, up)
        for limb in range(4):
            upper = unit(between(pose, LIMBS[limb, 0], LIMBS[limb, 1]))
            whole = plus(upper, unit(between(pose, LIMBS[limb, 1], LIMBS[limb, 2])), 1.0)
            squares = 0.0
            for n in range(SHAPE):
                axis = left if n % 3 == 0 else up if n % 3 == 1 else forward
                new = _SIZES[limb] * (_MIDDLE * dot(upper, axis) if n < 3 else dot(whole, axis) / 2)
                missed[limb, n] = missed[limb, n] + 1 if np.isnan(new) else 0
                old = shapes[0, limb, n] if missed[limb, n] <= _REMEMBERED else np.nan
                if np.isnan(new):
                    new = old
                for ago in range(_LAG, 0, -1):
                    shapes[ago, limb, n] = new if np.isnan(old) else shapes[ago - 1, limb, n]
                if not np.isnan(old):
                    new = old + _SMOOTHING * (new - old)
                shapes[0, limb, n] = new
                speed = 0.0 if np.isnan(new) else (new - shapes[_LAG, limb, n]) * RATE / _LAG
                cues[tick, limb, n] = HANGING[limb, n] if np.isnan(new) else new
                cues[tick, limb, SHAPE + n] = speed
                squares += speed * speed
            for n in range(SHAPE, 2 * SHAPE):
                cues[tick, limb, n] *= _VELOCITY / np.sqrt(squares + _BRISK * _BRISK)
    return cues


@kernel
def _follow(axis: np.ndarray, towards: Vector, share: float) -> Vector:
    """Turn `axis` a share of the way, or all of it if it is still zero. Returns its direction."""
    if length(towards) > 0:
        share = share if length((axis[0], axis[1], axis[2])) > 0 else 1.0
        target = unit(towards)
        for n in range(3):
            axis[n] += share * (target[n] - axis[n])
    return unit((axis[0], axis[1], axis[2]))


def speeds(cues: np.ndarray) -> np.ndarray:
    """`(ticks, 4)`: each limb's, in limbs a second."""
    level = np.linalg.norm(cues[..., SHAPE:], axis=-1) / _VELOCITY
    return _BRISK * level / np.sqrt(np.maximum(1 - level**2, 1e-4))
