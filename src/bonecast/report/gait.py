"""Find the steps of somebody who walks forwards over the floor."""

from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from bonecast.geometry.rotations import cross, unit
from bonecast.report.signals import averaged, runs, turning_points, windows
from bonecast.scene.skeleton import SIDES, UP, both

_HIPS, _KNEES, _ANKLES = both("hip"), both("knee"), both("ankle")
_LEVEL = np.array([1.0, 0, 1])
_DURATIONS = (0.2, 2.0)  # seconds a step
_SHORTEST = 0.15  # of the leg's length: a step, and the hips' travel during it
_FOOT_FLAT = (0.25, 0.65)  # when a foot rests, in steps after its strike
_HIGHEST = 0.15  # of the leg's length: how far the lower ankle rises. More is a jump or a stair
# Seconds of a running median, which leaves a foot's advance as it is, and drops a swap of the legs
# that lasts under half as long. Raising it blurs steps that turn.
_STEADYING = 0.36
_FEWEST_STEPS = 2  # in a row. A single one is a lunge, or a shift of stance


class Step(NamedTuple):
    """From one foot's strike to the next strike, which is by the foot on `side`.

    Attributes:
        start, end: Seconds.
        length: Metres between the two feet's resting places, along the way of walking.
        travel: Metres that the hips move over the floor.
    """

    side: str
    start: float
    end: float
    length: float
    travel: float

    @property
    def duration(self) -> float:
        return self.end - self.start


def find_steps(times: np.ndarray, positions: np.ndarray) -> list[Step]:
    """From `(n, 20, 3)` in world space, with NaN for joints that cannot be trusted."""
    legs = positions[:, [_HIPS, _KNEES, _ANKLES]]
    steps = []
    for run in runs(times, legs.sum(axis=(1, 2, 3))):
        for is_walking, group in groupby(_candidates(times[run], legs[run]), key=bool):
            if is_walking and len(bout := list(filter(None, group))) >= _FEWEST_STEPS:
                steps += bout
    return steps


def _candidates(times: np.ndarray, legs: np.ndarray) -> list[Step | None]:
    """What lies between each two strikes: a step, or None. `legs` is `(n, joint, side, 3)`.

    There is a strike each time that the other foot takes the lead, at the moment when that foot
    is farthest ahead of the hips.
    """
    hips, _, ankles = legs.swapaxes(0, 1) * _LEVEL
    ankles = np.median(windows(times, ankles, _STEADYING), axis=-1)
    leg = np.median(np.linalg.norm(np.diff(legs, axis=1), axis=3).sum(axis=1))
    shortest, lower_ankle = _SHORTEST * leg, averaged(times, legs[:, 2, :, 1].min(axis=1), 0.1)
    middle = hips.mean(axis=1)
    forward = unit(cross(averaged(times, hips[:, 0] - hips[:, 1], 0.5), UP))
    lead = averaged(times, np.vecdot(ankles[:, 0] - ankles[:, 1], forward), 0.1)
    reach = averaged(times, np.vecdot(ankles - middle[:, None], forward[:, None]), 0.1)
    moments = {}  # of the strikes, by the frames in which the feet are then farthest apart
    for before, peak in pairwise([0, *turning_points(lead, shortest)]):
        own = reach[:, int(lead[peak] < 0)]
        if 0 < (strike := before + int(own[before : peak + 2].argmax())) < len(times) - 1:
            moments[peak] = _peak_time(times, own, strike)

    def resting_place(strike: int, duration: float) -> np.ndarray:
        resting = moments[strike] + np.linspace(*_FOOT_FLAT, 5) * duration
        return np.median(_at(resting, times, ankles[:, int(lead[strike] < 0)]), axis=0)

    steps: list[Step | None] = []
    for first, second in pairwise(moments):
        start, end = moments[first], moments[second]
        stride = start + (end - start) * np.array([-0.5, 0, 1, 1.5])
        before, at_start, at_end, after = _at(stride, times, middle)
        way, ahead = at_end - at_start, unit(after - before)  # over two steps, sway cancels out
        apart = resting_place(second, end - start) - resting_place(first, end - start)
        side, length = SIDES[int(lead[second] < 0)], float(apart @ ahead)
        is_step = (
            lead[first] * lead[second] < 0
            and min(abs(lead[first]), abs(lead[second])) > shortest / 2
            and _DURATIONS[0] <= end - start <= _DURATIONS[1]
            and np.ptp(lower_ankle[first : second + 1]) < _HIGHEST * leg
            and min(length, way @ forward[(first + second) // 2]) >= shortest
        )
        travel = float(way @ ahead)
        steps.append(Step(side, start, end, length, travel) if is_step else None)
    return steps


def _at(moments: np.ndarray, times: np.ndarray, path: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(moments, times, axis) for axis in path.T])


def _peak_time(times: np.ndarray, values: np.ndarray, index: int) -> float:
    """Between frames, by a parabola through the extreme and its two neighbours."""
    before, peak, after = values[index - 1 : index + 2]
    bend = before - 2 * peak + after
    shift = (before - after) / (2 * bend) if bend else 0
    return float(np.interp(shift, (-1, 0, 1), times[index - 1 : index + 2]))
