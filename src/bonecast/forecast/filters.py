"""The classic filters. Each treats every joint on its own, at any frame rate.

A state is `(rows, joints, 3)`: positions, velocities, and then whatever the filter needs.
`step` is `(joints, 1)`, the seconds since each joint's last observation, and is never 0.
"""

import math
from dataclasses import dataclass, field, fields, replace
from numbers import Real

import numpy as np

from bonecast.forecast import kalman
from bonecast.scene.motion import LONG_GAP, SAME_TIME, Forecast
from bonecast.system.errors import BonecastError

_KINECT_FPS = 30
_LARGEST_OPTION = 1e6


@dataclass(frozen=True)
class Filter:
    """Its dataclass fields are `Predictor`'s options; `metadata["range"]` bounds one."""

    def __post_init__(self) -> None:
        for option in fields(self):
            limits = option.metadata.get("range", ())
            check_option(f"`{option.name}`", getattr(self, option.name), *limits)

    def start(self, positions: np.ndarray) -> np.ndarray:
        return np.stack([positions, np.zeros_like(positions)])

    def advance(self, state: np.ndarray, positions: np.ndarray, step: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def reach(self, seconds: np.ndarray) -> np.ndarray:
        """For how many seconds the velocity is followed, to look `seconds` ahead."""
        return seconds


@dataclass(frozen=True)
class Still(Filter):
    """Predicts no motion."""

    def advance(self, state: np.ndarray, positions: np.ndarray, step: np.ndarray) -> np.ndarray:
        return self.start(positions)


@dataclass(frozen=True)
class Ewma(Filter):
    """An exponentially weighted moving average of the velocity."""

    decay: float = 20.0  # per second

    def advance(self, state: np.ndarray, positions: np.ndarray, step: np.ndarray) -> np.ndarray:
        kept = np.exp(-self.decay * step)
        return np.stack([positions, kept * state[1] + (1 - kept) * (positions - state[0]) / step])


@dataclass(frozen=True)
class Damped(Ewma):
    """The same, with a velocity that dies away over the horizon."""

    decay: float = 40.0
    fade: float = 0.15  # seconds

    def reach(self, seconds: np.ndarray) -> np.ndarray:
        return -self.fade * np.expm1(-seconds / self.fade)


@dataclass(frozen=True)
class Holt(Filter):
    """The Kinect SDK's double exponential filter. Its weights hold for a thirtieth of a second."""

    smoothing: float = field(default=0.25, metadata={"range": (0, 0.99)})
    correction: float = field(default=0.25, metadata={"range": (0, 1)})
    jitter_radius: float = field(default=0.03, metadata={"range": (0,)})
    max_deviation: float = 0.05

    def advance(self, state: np.ndarray, positions: np.ndarray, step: np.ndarray) -> np.ndarray:
        level, trend = state
        frames = step * _KINECT_FPS
        inside = (1 - _lengths(positions - level) / (self.jitter_radius + 1e-12)).clip(0)
        steadied = positions + inside**frames * (level - positions)
        new = steadied + self.smoothing**frames * (level + trend * step - steadied)
        new = positions + (new - positions) / np.maximum(
            _lengths(new - positions) / self.max_deviation, 1
        )
        kept = (1 - self.correction) ** frames
        return np.stack([new, kept * trend + (1 - kept) * (new - level) / step])


@dataclass(frozen=True)
class OneEuro(Filter):
    """Casiez, Roussel and Vogel (2012): a low-pass filter whose cutoff rises with speed."""

    min_cutoff: float = 1.0
    beta: float = field(default=20.0, metadata={"range": (0,)})
    velocity_cutoff: float = 3.0

    def start(self, positions: np.ndarray) -> np.ndarray:
        return np.stack([positions, np.zeros_like(positions), positions])

    def advance(self, state: np.ndarray, positions: np.ndarray, step: np.ndarray) -> np.ndarray:
        level, velocity, previous = state
        change = (positions - previous) / step - velocity
        velocity = velocity + change / (1 + 1 / (math.tau * self.velocity_cutoff * step))
        cutoff = self.min_cutoff + self.beta * _lengths(velocity)
        level = level + (positions - level) / (1 + 1 / (math.tau * cutoff * step))
        return np.stack([level, velocity, positions])


@dataclass(frozen=True)
class Kalman(Filter):
    """Constant velocity, disturbed by white acceleration. Rows 2 to 4 hold the covariance."""

    noise: float = 0.01  # the measurement noise, in metres
    agility: float = 1.0  # the process noise: metres a second of drift in 1 s

    def start(self, positions: np.ndarray) -> np.ndarray:
        zeros = np.zeros_like(positions)
        return np.stack([positions, zeros, zeros + self.noise**2, zeros, zeros + 1])

    def advance(self, state: np.ndarray, positions: np.ndarray, step: np.ndarray) -> np.ndarray:
        level, velocity = state[0] + state[1] * step, state[1]
        predicted = kalman.predict(kalman.Covariance(*state[2:]), step, self.agility)
        position_gain, velocity_gain, covariance = kalman.update(predicted, self.noise**2)
        innovation = positions - level
        level, velocity = level + position_gain * innovation, velocity + velocity_gain * innovation
        return np.stack([level, velocity, *covariance])


FILTERS: dict[str, type[Filter]] = {
    "ewma": Ewma,
    "damped": Damped,
    "holt": Holt,
    "one_euro": OneEuro,
    "kalman": Kalman,
    "still": Still,
}


def check_option(
    name: str, value: object, least: float = 1 / _LARGEST_OPTION, most: float = _LARGEST_OPTION
) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise BonecastError(f"{name} is {value!r}; give a number from {least:g} to {most:g}")


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Filtered:
    """A `Motion`. A missing joint keeps its state until it is observed again."""

    filter: Filter
    state: np.ndarray
    ages: np.ndarray  # (joints, 1): seconds since each was observed; infinite if never
    time: float
    before: "Filtered | None"  # what a repeated time goes back to

    @classmethod
    def start(cls, filter: Filter, positions: np.ndarray, time: float) -> "Filtered":
        ages = np.where(np.isnan(positions[:, :1]), math.inf, 0.0)
        return cls(filter, filter.start(positions), ages, time, None)

    @property
    def velocities(self) -> np.ndarray:
        return np.where(self.ages > LONG_GAP, 0.0, self.state[1])

    def after(self, positions: np.ndarray, time: float) -> "Filtered":
        if time - self.time <= SAME_TIME:
            if self.before is None:
                return self.start(self.filter, positions, self.time)
            return self.before.after(positions, self.time)
        steps, missing = self.ages + (time - self.time), np.isnan(positions[:, :1])
        # An EWMA forgets across a gap by its own rule.
        is_new = np.isinf(steps) if isinstance(self.filter, Ewma) else steps > LONG_GAP
        state = self.filter.advance(self.state, positions, np.where(is_new, 1.0, steps))
        if is_new.any():
            state = np.where(is_new, self.filter.start(positions), state)
        state, ages = np.where(missing, self.state, state), np.where(missing, steps, 0.0)
        return Filtered(self.filter, state, ages, time, replace(self, before=None))

    def predict(self, seconds: float) -> np.ndarray:
        reach = self.filter.reach(self.ages.clip(0, LONG_GAP) + seconds)
        return self.state[0] + self.velocities * reach

    def forecast(self, seconds: float) -> Forecast:
        raise BonecastError("this method gives no uncertainty; use the default, 'learned'")
