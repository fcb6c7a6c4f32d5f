"""Predict where joints go, from any tracker's output."""

import math
import os
from dataclasses import fields
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bonecast.forecast.filters import FILTERS, Filter, Filtered, check_option
from bonecast.forecast.forecaster import Forecaster
from bonecast.forecast.history import History
from bonecast.forecast.levelled import Levelled
from bonecast.scene import anatomy
from bonecast.scene.body import MotionEstimate, TransformedMotion
from bonecast.scene.levelling import is_same_turn
from bonecast.scene.motion import (
    Forecast,
    Motion,
    checked_horizon,
    checked_joints,
    checked_skeleton,
    elapsed,
)
from bonecast.system.errors import BonecastError


class SkeletonInput:
    """Checks one stream of poses, and turns it to right-handed axes with y down.

    The first pose that has a trunk settles the axes: y is up if that body stands upright along it.

    Attributes:
        signs: `(3,)`, 1 or -1: times these, the stream's axes become the model's, and back.
    """

    def __init__(self) -> None:
        self.signs, self._is_settled = np.ones(3), False

    def convert(self, positions: ArrayLike) -> np.ndarray:
        """`(20, 3)` in the model's axes, with NaN for joints that were lost and given as zeros."""
        if not self._is_settled:
            anatomy.check_skeletons(checked_joints(positions))
        joints = checked_skeleton(positions)
        joints[anatomy.lost_joints(joints)] = np.nan
        if not self._is_settled and anatomy.leg_length(joints) > 0:
            self._is_settled = True
            is_y_up = anatomy.is_upright_along(joints, (0, 1, 0))
            if is_y_up and anatomy.has_human_proportions(joints):
                self.signs = np.array([1.0, -1.0, 1.0 if anatomy.is_mirror_image(joints) else -1.0])
        return joints * self.signs


METHODS = ("learned", *FILTERS)


class Predictor:
    """Follows one person: `update` with each frame's joints, then `predict`.

    Args:
        method: `learned` needs the 20 `JOINTS`, in metres, with y roughly down or up. `ewma`,
            `damped`, `holt`, `one_euro`, `kalman` and `still` take any number of joints.
        model: For `learned`, a file from `bonecast train-forecaster`, instead of the shipped one.
        options: The method's own settings, such as `decay` or `half_life` for `ewma`.
    """

    def __init__(
        self,
        method: str = "learned",
        *,
        model: str | os.PathLike[str] | None = None,
        **options: float,
    ) -> None:
        if method not in METHODS:
            raise BonecastError(f"no method is called {method!r}; give one of {', '.join(METHODS)}")
        if method == "learned" and options:
            raise BonecastError(
                f"the method 'learned' has no option `{next(iter(options))}`; "
                "choose a method that has it, such as `method='ewma'` for `decay`"
            )
        if method != "learned" and model is not None:
            raise BonecastError(f"the method {method!r} takes no `model`; leave one of the two out")
        self.method = method
        self._filter = None if method == "learned" else _make_filter(method, options)
        self._forecaster = None if model is None else Forecaster.load(Path(model))
        self.reset()

    def reset(self) -> None:
        """Forget every observation."""
        self._motion: Motion | None = None
        self._time, self._joint_count = -math.inf, 0
        self._input = SkeletonInput()

    def update(self, positions: ArrayLike, time: float) -> None:
        """Observe `(joints, 3)` positions at `time` seconds. A missing joint is NaN.

        A repeated time replaces the observation before it. A refused one changes nothing.
        """
        joints = checked_joints(positions) if self._filter else self._input.convert(positions)
        if self._motion and len(joints) != self._joint_count:
            raise BonecastError(
                f"got {len(joints)} joints after {self._joint_count}; give NaN for a missing "
                "joint, or call reset() before another skeleton"
            )
        if elapsed(self._time, time):
            self._time = float(time)
        self._motion = self.advance(self._motion, joints, self._time)
        self._joint_count = len(joints)

    def advance(
        self,
        motion: Motion | None,
        positions: np.ndarray,
        time: float,
        levelling: np.ndarray | None = None,
    ) -> Motion:
        """The state that follows `motion`, or a first one, for callers that keep their own.

        Nobody may change `positions` afterwards. `levelling` `(3, 3)` turns their axes into ones
        whose y is down, unless it is already. Another turn than before starts afresh.
        """
        earlier = motion.levelling if isinstance(motion, Levelled) else None
        if motion is not None and is_same_turn(levelling, earlier):
            return motion.after(positions, time)
        if levelling is not None:
            return Levelled(self.advance(None, positions @ levelling.T, time), levelling)
        if self._filter is not None:
            return Filtered.start(self._filter, positions, time)
        return History((time,), (positions,), self._forecaster)

    @property
    def velocities(self) -> np.ndarray:
        """`(joints, 3)` in metres a second."""
        return self._current().velocities

    def predict(self, seconds: float) -> np.ndarray:
        """Where the joints will be `seconds` after the last observation, from 0 to 5."""
        return self._current().predict(checked_horizon(seconds))

    def forecast(self, seconds: float) -> Forecast:
        """The same with its uncertainty. Only `learned` gives one."""
        return self._current().forecast(checked_horizon(seconds))

    def _current(self) -> MotionEstimate:
        if self._motion is None:
            raise BonecastError("the predictor has seen nothing yet; call update() first")
        if (signs := self._input.signs)[1] < 0:
            return TransformedMotion(self._motion, np.diag(signs), np.zeros(3))
        return self._motion


def _make_filter(method: str, options: dict[str, float]) -> Filter:
    names = [option.name for option in fields(FILTERS[method])]
    names += ["half_life"] * ("decay" in names)
    for name in options.keys() - names:
        known = f"give `{'` or `'.join(names)}`" if names else "it takes none"
        raise BonecastError(f"the method {method!r} has no option `{name}`; {known}")
    if "half_life" in options:
        if "decay" in options:
            raise BonecastError("`decay` and `half_life` set the same thing; give one of them")
        check_option("`half_life`", options["half_life"], 1e-5, 1e5)
        options["decay"] = math.log(2) / options.pop("half_life")
    return FILTERS[method](**options)
