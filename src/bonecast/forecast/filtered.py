"""A classic filter's state for one body, with missing joints and repeated times handled."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bonecast.forecast.filters import Ewma, Filter
from bonecast.scene.motion import LONG_GAP, SAME_TIME, Forecast
from bonecast.system.errors import BonecastError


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
