"""A predictor's state for a camera that is not upright."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bonecast.scene.body import TransformedMotion
from bonecast.scene.motion import Forecast, Motion


@dataclass(frozen=True, eq=False)
class Levelled:
    """A `Motion` that takes and gives the camera's axes, and keeps `level` in ones with y down.

    `levelling` `(3, 3)` leads from the first to the second.
    """

    level: Motion
    levelling: np.ndarray

    def after(self, positions: np.ndarray, time: float) -> "Levelled":
        return Levelled(self.level.after(positions @ self.levelling.T, time), self.levelling)

    @property
    def velocities(self) -> np.ndarray:
        return self._turned_back.velocities

    def predict(self, seconds: float) -> np.ndarray:
        return self._turned_back.predict(seconds)

    def forecast(self, seconds: float) -> Forecast:
        return self._turned_back.forecast(seconds)

    @cached_property
    def _turned_back(self) -> TransformedMotion:
        return TransformedMotion(self.level, self.levelling.T, np.zeros(3))
