"""Find the steps of somebody who walks forwards, over the floor or on a treadmill."""

from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from bonecast.geometry.rotations import cross, unit
from bonecast.report.signals import at, averaged, smoothed, turning_points, windows
from bonecast.report.subject import LEVEL, Subject
from bonecast.scene.skeleton import SIDES, UP, both

_JOINTS = [both(name) for name in ("hip", "ankle", "foot")]
_DURATIONS = (0.2, 2.0)  # seconds a step
_SHORTEST = 0.15  # of the leg's length: a step, and the hips' travel during it
_FOOT_FLAT = (0.25, 0.65)  # when a foot rests, in steps after its strike
_HIGHEST = 0.15  # of the leg's length: how far the lower ankle rises. More is a jump or a stair
# Seconds of a running median, which leaves a foot's advance as it is, and drops a swap of the legs
# that lasts under half as long. Raising it blurs steps that turn.
_STEADYING = 0.36
_SWAPPED = 0.1  # metres from that median, beyond which a foot is misplaced
_MOST_SLIDE = 0.25  # of a step's length, by which the foot that rests goes backwards
_FEWEST_STEPS = 2  # in a row. A single one is a lunge, or a shift of stance
_SLOWEST_BELT = 0.15  # metres a second
_UNEVEN = 0.02  # metres by which the ankle that stands may seem the higher
_BELT_STEPS = 4  # on either side, over which a belt's speed is steady


class Step(NamedTuple):
    """From one foot's strike to the next strike, which is by the foot on `side`.

    Attributes:
        start, end: Seconds.
        lift: When the foot on `side` leaves the floor, or NaN.
        length, width: Metres between the two feet's resting places, along the way of walking and
            across it. The width is negative if the feet cross. NaN if the track ends too soon.
        travel: Metres that the hips move over the floor or the belt.
    """

    side: str
    start: float
    lift: float
    end: float
    length: float
    width: float
    travel: float
    is_on_treadmill: bool

    @property
    def duration(self) -> float:
        return self.end - self.start


def find_walks(subject: Subject) -> list[list[Step]]:
    """Rows of steps. There are none without a floor, or where the camera makes out neither leg."""
    walks, is_resolved = [], subject.resolved["left_leg"] | subject.resolved["right_leg"]
    for run in subject.stretches if subject.floor else ():
        joints = subject.poses[run][:, _JOINTS]
        found = (
            step if step and is_resolved[np.searchsorted(subject.times, step.end)] else None
            for step in _candidates(subject.times[run], joints, subject.leg)
        )
        for is_walking, group in groupby(found, key=bool):
            if is_walking and len(bout := list(filter(None, group))) >= _FEWEST_STEPS:
                walks.append(bout)
    return walks


def _candidates(times: np.ndarray, joints: np.ndarray, leg: float) -> list[Step | None]:
    """What lies between each two strikes: a step, or None. `joints` is `(n, joint, side, 3)`.

    There is a strike each time that the other foot takes the lead. By Zeni's method, it is when
    that ankle is farthest ahead of the hips, and the foot lifts when its toes are farthest behind.
    """
    shortest, lower_ankle = _SHORTEST * leg, averaged(times, joints[:, 1, :, 1].min(axis=1), 0.1)
    ankles, joints = joints[:, 1], joints * LEVEL
    forward = unit(cross(averaged(times, joints[:, 0, 0] - joints[:, 0, 1], 0.5), UP))
    belt = _belt_velocity(times, ankles, forward, shortest)
    joints -= np.cumsum(belt * np.gradient(times)[:, None], axis=0)[:, None, None]
    steady = np.median(windows(times, joints[:, 1:], _STEADYING), axis=-1)
    is_swapped = np.linalg.norm(joints[:, 1:] - steady, axis=-1, keepdims=True) > _SWAPPED
    feet = smoothed(times, np.where(is_swapped, steady, joints[:, 1:]), 0.23)
    middle, ankles = smoothed(times, joints[:, 0].mean(axis=1), 0.5), steady[:, 0]
    lead = averaged(times, np.vecdot(ankles[:, 0] - ankles[:, 1], forward), 0.1)
    reach, toes = np.vecdot(feet - middle[:, None, None], forward[:, None, None]).swapaxes(0, 1)

    peaks, sides, moments = [], [], []  # the frames in which the feet are farthest apart
    for before, peak in pairwise([0, *turning_points(lead, shortest)]):
        side = int(lead[peak] < 0)
        if np.isfinite(moment := _peak_time(times, reach[:, side], before, peak + 2)):
            peaks.append(peak)
            sides.append(side)
            moments.append(moment)
    if len(moments) < 2:
        return []
    durations = np.diff(moments)
    paces = np.fmin(np.append(durations, np.nan), np.append(np.nan, 1.3 * durations))
    rests = np.array(
        [
            at(moment + np.linspace(*_FOOT_FLAT, 7) * pace, times, ankles[:, side])
            for moment, pace, side in zip(moments, paces, sides, strict=True)
        ]
    )
    prints, slides = np.median(rests, axis=1), rests[:, 0] - rests[:, -1]

    def is_step(n: int) -> bool:
        if not 0 < n < len(peaks):
            return False
        first, second = peaks[n - 1 : n + 1]
        moves = [
            np.diff(at(moments[n - 1 : n + 1], times, middle), axis=0)[0],
            prints[n] - prints[n - 1],
            slides[n - 1],
        ]
        travel, length, slide = moves @ forward[(first + second) // 2]
        return (
            sides[n] != sides[n - 1]
            and min(abs(lead[first]), abs(lead[second])) > shortest / 2
            and _DURATIONS[0] <= durations[n - 1] <= _DURATIONS[1]
            and np.ptp(lower_ankle[first : second + 1]) < _HIGHEST * leg
            and min(travel, length) >= shortest
            and slide < _MOST_SLIDE * length
        )

    def step(n: int) -> Step:
        """Along the stride that it ends or, at the start of a walk, the one that it begins."""
        stride = n if is_step(n - 1) or not is_step(n + 1) else n + 1
        ahead = unit(prints[stride] - prints[max(stride - 2, 0)])
        start, end = moments[n - 1 : n + 1]
        frames = np.searchsorted(times, (start, start + 0.7 * (end - start))).tolist()
        has_landed = end + _FOOT_FLAT[0] * paces[n] <= times[-1]
        apart = np.where(has_landed, prints[n] - prints[n - 1], np.nan)
        outwards = cross(UP, ahead) * (1 - 2 * sides[n])
        return Step(
            side=SIDES[sides[n]],
            start=start,
            lift=_peak_time(times, -toes[:, sides[n]], max(frames[0] - 2, 0), frames[1] + 1),
            end=end,
            length=float(apart @ ahead),
            width=float(apart @ outwards),
            travel=float(np.diff(at((start, end), times, middle), axis=0)[0] @ ahead),
            is_on_treadmill=bool(belt[peaks[n]].any()),
        )

    return [step(n) if is_step(n) else None for n in range(1, len(peaks))]


def _belt_velocity(
    times: np.ndarray, ankles: np.ndarray, forward: np.ndarray, shortest: float
) -> np.ndarray:
    """`(n, 3)`: of the ground, which is that of each foot in turn while the other swings past it.

    It is 0 except where both feet are carried backwards, and the person stays where they are.
    """
    lead = averaged(times, np.vecdot(ankles[:, 0] - ankles[:, 1], forward), 0.1)
    points = turning_points(lead, shortest)
    pairs = [(a, b) for a, b in pairwise(points) if times[b] - times[a] <= _DURATIONS[1]]
    if len(pairs) < _BELT_STEPS:
        return np.zeros_like(forward)
    moments = np.array([np.linspace(times[a], times[b], 11)[3:8] for a, b in pairs])
    paths = at(moments.ravel(), times, ankles).reshape(*moments.shape, 2, 3)
    standing = np.array([int(lead[a] < lead[b]) for a, b in pairs])
    middles = moments.mean(axis=1)
    lags = moments - middles[:, None]
    carried, swung = (paths[range(len(pairs)), :, side] for side in (standing, 1 - standing))
    speeds = np.einsum("pk,pka->pa", lags, carried * LEVEL)
    speeds /= np.sum(lags**2, axis=1, keepdims=True)
    is_lower = (carried - swung)[..., 1].mean(axis=1) < _UNEVEN  # it is not, in walking backwards
    backwards = -np.vecdot(speeds, at(middles, times, forward)) * is_lower
    belt = np.zeros_like(speeds)
    for n in range(len(pairs)):
        near = slice(max(n - _BELT_STEPS, 0), n + _BELT_STEPS + 1)
        speed, places = np.median(speeds[near], axis=0), paths[near].mean(axis=(1, 2))
        drift = np.linalg.norm(places[-1] - places[0]) / np.ptp(middles[near])
        if np.percentile(backwards[near], 30) > max(_SLOWEST_BELT, 2 * drift):
            belt[n] = speed
    return at(times, middles, belt)


def _peak_time(times: np.ndarray, values: np.ndarray, first: int, last: int) -> float:
    """Between frames, by a parabola, or NaN if the highest of those frames is no peak."""
    index = first + int(values[first:last].argmax())
    if not 0 < index < len(times) - 1:
        return np.nan
    before, peak, after = values[index - 1 : index + 2]
    if not peak >= max(before, after):
        return np.nan
    bend = before - 2 * peak + after
    shift = (before - after) / (2 * bend) if bend else 0
    return float(np.interp(shift, (-1, 0, 1), times[index - 1 : index + 2]))
