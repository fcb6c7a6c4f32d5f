"""The learned method's state: the last second of poses, and a memory of earlier ones.

Forecasts are computed on demand, from poses alone, so none depends on which others were asked for.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bonecast.forecast.features import KNOTS, LAGS, RATE, extract_features
from bonecast.forecast.filters import Ewma
from bonecast.forecast.forecaster import Forecaster, NetworkOutput, shipped_forecaster
from bonecast.forecast.neighbours import find_neighbours, padded
from bonecast.jit import kernel
from bonecast.scene.motion import LONG_GAP, SAME_TIME, Forecast, covariances_of
from bonecast.scene.skeleton import JOINT_COUNT, TRUNK_JOINTS


class TimedPoses(NamedTuple):
    """Rising seconds, and `(joints, 3)` for each. Missing joints are NaN."""

    times: tuple[float, ...]
    poses: tuple[np.ndarray, ...]

    def filled(self) -> np.ndarray:
        """`(frames, joints, 3)`, in which only joints missing throughout are NaN."""
        poses = np.array(self.poses, float)
        if not math.isnan(poses.sum()):
            return poses
        times, missing = np.array(self.times), np.isnan(poses[..., 0])
        for joint in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
            known = ~missing[:, joint]
            for axis in range(3):
                poses[:, joint, axis] = np.interp(times, times[known], poses[known, joint, axis])
        return poses

    def at(self, moments: np.ndarray) -> np.ndarray:
        """`(moments, joints, 3)`, interpolated linearly. Beyond either end the body is still."""
        return _interpolate(np.array(self.times, float), self.filled(), moments)


@kernel
def _interpolate(times: np.ndarray, poses: np.ndarray, moments: np.ndarray) -> np.ndarray:
    result = np.empty((len(moments), poses.shape[1], 3))
    for n in range(len(moments)):
        older = len(times) - 1
        while older > 0 and times[older] > moments[n]:
            older -= 1
        newer, share = min(older + 1, len(times) - 1), 0.0
        if newer > older:
            share = max(moments[n] - times[older], 0.0) / (times[newer] - times[older])
        for joint in range(poses.shape[1]):
            for axis in range(3):
                start = poses[older, joint, axis]
                result[n, joint, axis] = start + share * (poses[newer, joint, axis] - start)
    return result


REMEMBERED = 30 * RATE
"""Frames. More finds rarer repeats, and costs time and memory in proportion."""
_NO_POSES = np.empty((0, JOINT_COUNT, 3))


@dataclass(frozen=True, eq=False)
class _Block:
    """About a second of poses. It is resampled only once a forecast needs it."""

    poses: TimedPoses
    moments: np.ndarray

    @cached_property
    def resampled(self) -> np.ndarray:
        return self.poses.at(self.moments)


@dataclass(frozen=True, eq=False)
class Memory:
    """What came before the last second, at `RATE` frames a second. It never changes.

    Attributes:
        due: The time of the first frame that it does not hold yet.
        origin: `(3,)`, a point near the person, so that float32 is precise enough.
    """

    due: float
    origin: np.ndarray
    _blocks: tuple[_Block, ...] = ()

    def extended(self, recent: TimedPoses) -> "Memory":
        """With the frames from `due` to the end of `recent`, and without the oldest."""
        if not len(moments := self.due + np.arange(self.lacks(recent.times[-1])) / RATE):
            return self
        blocks = (*self._blocks, _Block(recent, moments))
        while sum(len(block.moments) for block in blocks[1:]) >= REMEMBERED:
            blocks = blocks[1:]
        return Memory(self.due + len(moments) / RATE, self.origin, blocks)

    def lacks(self, now: float) -> int:
        """How many frames there are from `due` until `now`."""
        return max(math.floor((now - self.due) * RATE + 1.01), 0)

    @cached_property
    def frames(self) -> tuple[np.ndarray, np.ndarray]:
        """A finite origin, and from there its `(joints, 3, frames)` as float32."""
        origin = np.nan_to_num(self.origin).astype(float)
        poses = np.concatenate([_NO_POSES, *(block.resampled for block in self._blocks)]) - origin
        return origin, np.ascontiguousarray(poses.transpose(1, 2, 0), np.float32)


_LAG_SECONDS = LAGS / RATE
_WINDOW = float(_LAG_SECONDS[-1])
_KNOTS: list[float] = (KNOTS / RATE).tolist()
_FADE, _GROWTH = np.array([4, 0.5, 4]), np.array([1.5, 0.75, 1.5])
"""Beyond the last knot, for each axis: the seconds over which a body slows down, and the power of
the horizon by which errors grow. People keep walking, but they do not keep rising."""


class History:
    """A `Motion` whose `after` only stores the pose.

    Args:
        times, poses: Rising seconds, and `(joints, 3)` for each. Missing joints are NaN.
        forecaster: None stands for the shipped one, which is then loaded on first use.
        memory: What came before, if anything.
    """

    def __init__(
        self,
        times: tuple[float, ...],
        poses: tuple[np.ndarray, ...],
        forecaster: Forecaster | None = None,
        memory: Memory | None = None,
    ) -> None:
        self._times, self._poses, self._custom_forecaster = times, poses, forecaster
        self._memory = memory or Memory(times[0], poses[0][0])

    def after(self, positions: np.ndarray, time: float) -> "History":
        times, poses = self._times, self._poses
        forecaster, memory = self._custom_forecaster, self._memory
        if time - times[-1] <= SAME_TIME:
            kept = memory if len(times) > 1 else None
            return History(times, (*poses[:-1], positions), forecaster, kept)
        if time - times[-1] > LONG_GAP:
            return History((time,), (positions,), forecaster)
        if memory.due < time - _WINDOW:
            memory = memory.extended(self._recent)
        first = max(bisect_right(times, time - _WINDOW) - 1, 0)
        return History((*times[first:], time), (*poses[first:], positions), forecaster, memory)

    @property
    def velocities(self) -> np.ndarray:
        """The EWMA velocity over the kept poses, in closed form."""
        times = np.array(self._times)
        fading, poses = np.exp(Ewma.decay * (times - times[-1])), self._recent.filled()
        weights = (fading[1:] - fading[:-1]) / (times[1:] - times[:-1])
        velocities = np.einsum("n,nja->ja", weights, poses[1:] - poses[:-1])
        velocities[np.isnan(velocities)] = 0  # of joints that are missing throughout
        return velocities

    def window(self, lags: Sequence[float]) -> np.ndarray:
        """`(lags, joints, 3)`: the poses `lags` seconds ago, interpolated linearly.

        Before the first frame the body stood still. Only joints missing throughout are NaN.
        """
        return self._recent.at(self._times[-1] - np.array(lags))

    def predict(self, seconds: float) -> np.ndarray:
        positions, rotation, output = self._output
        move = _between_knots(output.moves, seconds)
        if seconds > _KNOTS[-1]:
            before, last = output.moves[-2:, :TRUNK_JOINTS].mean(axis=1)
            drift = (last - before) / (_KNOTS[-1] - _KNOTS[-2])
            drift[::2] = (drift + last / _KNOTS[-1])[::2] / 2  # the mean pace is steadier
            move = move - drift * _FADE * np.expm1((_KNOTS[-1] - seconds) / _FADE)
        return positions + move @ rotation

    def forecast(self, seconds: float) -> Forecast:
        _, rotation, output = self._output
        growth = max(seconds / _KNOTS[-1], 1) ** _GROWTH
        deviations = _between_knots(output.deviations, max(seconds, _KNOTS[0])) * growth
        stretches = _between_knots(np.abs(output.stretches), seconds) * growth
        stretches = np.copysign(stretches, _between_knots(output.moves, seconds))
        nearest = min(range(len(_KNOTS)), key=lambda knot: abs(_KNOTS[knot] - seconds))
        coupling = self._forecaster().coupling[nearest].reshape(JOINT_COUNT, 3, -1)
        covariances = rotation.T @ covariances_of(deviations, stretches) @ rotation
        return Forecast(self.predict(seconds), covariances, rotation.T @ coupling)

    @cached_property
    def _output(self) -> tuple[np.ndarray, np.ndarray, NetworkOutput]:
        """The last pose, the rotation into the body's axes, and the forecaster's output."""
        times, forecaster = self._times, self._forecaster()
        memory, poses = self._memory, self._recent.filled()
        origin, earlier = memory.frames if forecaster.gate else (np.zeros(3), _NO_POSES)
        positions, window, unknown, latest = _present(
            np.array(times, float), poses, float(memory.due), memory.lacks(times[-1]), origin
        )
        recent = min(len(times) - 1, 3)
        features = extract_features(
            window[None],
            np.array([(times[-1] - times[-1 - recent]) / max(recent, 1)]),
            np.array([times[-1] - times[0]]),
        )
        rotation, output = features.rotations[0], forecaster(features)
        if forecaster.gate:
            past = padded(earlier, latest)
            if neighbours := find_neighbours(past, window, rotation, unknown):
                forecaster.correct(output, past, neighbours)
        return positions, rotation.astype(float), output

    @property
    def _recent(self) -> TimedPoses:
        return TimedPoses(self._times, self._poses)

    def _forecaster(self) -> Forecaster:
        return self._custom_forecaster or shipped_forecaster()


@kernel
def _present(
    times: np.ndarray, poses: np.ndarray, due: float, count: int, origin: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """What the forecaster reads of the last second.

    Returns the last pose; the window about its pelvis, with unknown joints at the others' mean;
    which those are; and `count` frames from the time `due`, to follow `Memory.frames`.
    """
    moments = np.empty(len(LAGS) + count)
    for n in range(len(moments)):
        moments[n] = times[-1] - _LAG_SECONDS[n] if n < len(LAGS) else due + (n - len(LAGS)) / RATE
    poses = _interpolate(times, poses, moments)
    positions, unknown = np.empty((JOINT_COUNT, 3)), np.empty(JOINT_COUNT, np.bool_)
    window = np.empty((len(LAGS), JOINT_COUNT, 3), np.float32)
    latest, known = np.empty((JOINT_COUNT, 3, count), np.float32), 0
    for joint in range(JOINT_COUNT):
        unknown[joint] = np.isnan(poses[0, joint, 0])
        known += not unknown[joint]
        for axis in range(3):
            positions[joint, axis] = poses[0, joint, axis]
            for n in range(count):
                latest[joint, axis, n] = poses[len(LAGS) + n, joint, axis] - origin[axis]
    for lag in range(len(LAGS)):
        for axis in range(3):
            mean = 0.0
            for joint in range(JOINT_COUNT):
                mean += 0.0 if unknown[joint] else poses[lag, joint, axis] / known
            for joint in range(JOINT_COUNT):
                if unknown[joint]:
                    poses[lag, joint, axis] = mean
                window[lag, joint, axis] = poses[lag, joint, axis] - poses[0, 0, axis]
    return positions, window, unknown, latest


def _between_knots(values: np.ndarray, seconds: float) -> np.ndarray:
    """Linear interpolation from zero through each knot's value, constant after the last."""
    later = bisect_right(_KNOTS, seconds)
    if later == len(_KNOTS):
        return values[-1]
    if later == 0:
        return values[0] * (seconds / _KNOTS[0])
    share = (seconds - _KNOTS[later - 1]) / (_KNOTS[later] - _KNOTS[later - 1])
    return values[later - 1] + share * (values[later] - values[later - 1])
