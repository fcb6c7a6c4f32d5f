"""What is known of one body's motion at one moment."""

import math
from numbers import Real
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bonecast.errors import BonecastError

if TYPE_CHECKING:
    from bonecast.motion.forecast import Forecast

MAX_AHEAD = 5.0
"""The longest horizon, in seconds."""
LONG_GAP = 1.25
"""After more seconds than this without an observation, earlier motion says nothing."""
SAME_TIME = 1e-6
"""Times nearer than this are one moment."""


class Motion(Protocol):
    """Never changes: each observation makes a new one, so a `Body` can keep its own."""

    @property
    def velocities(self) -> np.ndarray: ...

    def after(self, positions: np.ndarray, time: float) -> "Motion":
        """The state after a later observation. Nobody may change `positions` afterwards."""

    def predict(self, seconds: float) -> np.ndarray: ...

    def forecast(self, seconds: float) -> "Forecast": ...


def checked_horizon(seconds: float) -> float:
    if not isinstance(seconds, Real) or not 0 <= seconds <= MAX_AHEAD:
        raise BonecastError(f"cannot look {seconds!r} ahead; give seconds from 0 to {MAX_AHEAD:g}")
    return float(seconds)


def elapsed(earlier: float, time: float) -> float:
    """Seconds from `earlier` to `time`, exactly 0 for a repeated timestamp."""
    if not isinstance(time, float | Real) or not math.isfinite(time):
        raise BonecastError(f"the time is {time!r}; give a finite number of seconds")
    step = float(time) - earlier
    if step < -SAME_TIME:
        raise BonecastError(
            f"time runs backwards, from {earlier:.6f} s to {time:.6f} s; "
            "give frames in order, and call reset() before another recording"
        )
    return step if step > SAME_TIME else 0.0
