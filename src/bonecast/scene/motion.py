"""What a predictor keeps for one body, the forecasts that it gives, and the checks on its input."""

import math
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import ArrayLike

from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.system.errors import BonecastError

RADIUS_90 = 2.5003
"""A normal distribution in three dimensions has 90% of its mass within this Mahalanobis radius."""
_MAX_SAMPLES = 1_000_000


@dataclass(frozen=True, eq=False)
class Forecast:
    """A normal distribution over the whole body at one future moment.

    Attributes:
        positions: `(20, 3)`, its centre, which is what `predict` gives.
        covariances: `(20, 3, 3)` in square metres.
    """

    positions: np.ndarray
    covariances: np.ndarray
    _coupling: np.ndarray = field(repr=False)  # (20, 3, 60): independent to whitened errors

    def contains(self, positions: ArrayLike) -> np.ndarray:
        """For each joint of `(..., 20, 3)` positions, whether it lies in its 90% region."""
        errors = np.asarray(positions) - self.positions
        squared = np.einsum("...i,...ij,...j->...", errors, np.linalg.inv(self.covariances), errors)
        return squared <= RADIUS_90**2

    def sample(self, count: int, seed: int | np.random.Generator | None = None) -> np.ndarray:
        """`(count, 20, 3)` possible bodies. Joints that tend to move together do so in each."""
        if not isinstance(count, Integral) or not 0 <= count <= _MAX_SAMPLES:
            raise BonecastError(f"cannot draw {count!r} samples; give 0 to {_MAX_SAMPLES}")
        coupling = matrix_power(self._coupling @ self._coupling.swapaxes(1, 2), -0.5)
        factors = matrix_power(self.covariances, 0.5) @ coupling @ self._coupling
        draws = np.random.default_rng(seed).standard_normal((count, factors.shape[2]))
        return self.positions + np.tensordot(draws, factors, axes=(1, 2))


def matrix_power(matrices: np.ndarray, power: float) -> np.ndarray:
    """The symmetric power of positive definite `(..., n, n)` matrices."""
    values, vectors = np.linalg.eigh(matrices)
    return vectors * values.clip(1e-18)[..., None, :] ** power @ vectors.swapaxes(-1, -2)


def covariances_of(deviations: np.ndarray, stretches: np.ndarray) -> np.ndarray:
    """`diag(deviations²) + outer(stretches, stretches)`, from two `(..., 3)` arrays."""
    return deviations[..., None] ** 2 * np.eye(3) + stretches[..., None] * stretches[..., None, :]


if TYPE_CHECKING:
    from bonecast.scene.motion import Forecast

MAX_AHEAD = 5.0
"""The longest horizon, in seconds."""
SMOOTHING, MAX_SMOOTHING = 0.3, 2.0
"""The default and the longest smoothing, in seconds."""
LONG_GAP = 1.25
"""After more seconds than this without an observation, earlier motion says nothing."""
MAX_HIDDEN = 1.5
"""Seconds for which a hidden person's course is predicted. Higher hands more ids to strangers."""
SAME_TIME = 1e-6
"""Times nearer than this are one moment."""
Y_DOWN = {"camera": np.ones(3), "world": np.array([1.0, -1.0, -1.0])}
"""For each space, the half turn, if any, to axes with y down and back again."""
_FARTHEST = 1e9
_WIDEST_BODY = 30.0  # metres


class Motion(Protocol):
    """A predictor's state. It is immutable, so a `Body` can keep its own."""

    @property
    def velocities(self) -> np.ndarray:
        """`(joints, 3)` in metres a second."""

    def after(self, positions: np.ndarray, time: float) -> "Motion":
        """The state after a later observation. Nobody may change `positions` afterwards."""

    def predict(self, seconds: float) -> np.ndarray:
        """`(joints, 3)`, `seconds` after the last observation."""

    def forecast(self, seconds: float) -> "Forecast":
        """The same with its uncertainty, or `BonecastError` if the method has none."""


def checked_horizon(seconds: float) -> float:
    if not isinstance(seconds, Real) or not 0 <= seconds <= MAX_AHEAD:
        raise BonecastError(f"cannot look {seconds!r} ahead; give seconds from 0 to {MAX_AHEAD:g}")
    return float(seconds)


def elapsed(earlier: float, time: float) -> float:
    """Seconds from `earlier` to `time`, exactly 0 for a repeated timestamp."""
    if not isinstance(time, Real) or not math.isfinite(time):
        raise BonecastError(f"the time is {time!r}; give a finite number of seconds")
    step = float(time) - earlier
    if step < -SAME_TIME:
        raise BonecastError(
            f"time runs backwards, from {earlier:.6f} s to {time:.6f} s; "
            "give frames in order, and call reset() before another recording"
        )
    return step if step > SAME_TIME else 0.0


def checked_joints(positions: ArrayLike) -> np.ndarray:
    """A `(joints, 3)` copy in which a joint with any unusable number is all NaN."""
    try:
        joints = np.array(positions, dtype=float)
    except (TypeError, ValueError):
        raise BonecastError("the positions are not an array of numbers; give (joints, 3)") from None
    if joints.ndim != 2 or joints.shape[1] != 3 or not len(joints):
        raise BonecastError(f"the positions have shape {joints.shape}; give (joints, 3)")
    if not np.abs(joints).max() < _FARTHEST:
        joints[~(np.abs(joints) < _FARTHEST).all(axis=1)] = np.nan
    return joints


def checked_skeleton(positions: ArrayLike) -> np.ndarray:
    """The same for a learned model, which knows only whole bodies in metres."""
    joints = checked_joints(positions)
    if len(joints) != JOINT_COUNT:
        raise BonecastError(
            f"got {len(joints)} joints, and a learned model needs the 20 of bonecast.JOINTS; "
            "give NaN for missing ones, or use a classic method such as 'damped'"
        )
    gaps = np.abs(joints[1:] - joints[:-1])
    if np.count_nonzero(gaps > _WIDEST_BODY) > JOINT_COUNT // 2:
        raise BonecastError(f"the joints lie up to {np.nanmax(gaps):.0f} apart; give metres")
    return joints
