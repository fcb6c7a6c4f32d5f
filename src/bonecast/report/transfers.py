"""When somebody sits or stands, and the transfers between the two.

Sitting is told from squatting by balance: a squat keeps the centre of mass over the feet, and only
a seat can hold it behind them.
"""

from typing import NamedTuple

import numpy as np

from bonecast.geometry.rotations import unit
from bonecast.report.signals import averaged, change, smoothed, spans, time_of_fall
from bonecast.report.subject import Subject
from bonecast.scene.skeleton import JOINTS

SIT_TO_STAND, STAND_TO_SIT = "sit_to_stand", "stand_to_sit"

_NECK = JOINTS.index("neck")
# These are in lengths of the leg.
_STANDING = 0.9  # the hips' height above the lower ankle, which is a knee bent by 50 degrees
_LOWEST_SEAT = 0.12  # the same. Any lower is the floor
_BEHIND, _BEHIND_AT_REST = 0.16, 0.05  # the centre of mass, behind both ankles
_PERCHED = 0.2  # both ankles above where they stand, as on a stool's rung
_STILL = 0.05  # how far the hips of somebody at rest rise or sink in `_REST` seconds
_ON_THE_SEAT = 0.1  # from where the hips have rested
_ABOVE_THE_SEAT = 0.15
_FASTEST = 0.6  # that the hips move in a second on a seat. Faster is a landing or a slide
_LEAST_RISE = 0.08
_REST = 0.5
_THIGH, _TRUNK = np.cos(np.radians([35, 65]))  # from the vertical: the least, and the most
_ONSET = 0.25  # of its top speed, at which a movement starts or ends. Lower is swayed by noise
_LONGEST = 15.0  # seconds


class Transfer(NamedTuple):
    """The hips' rise from a seat, or their way down to it.

    Attributes:
        start, end: Seconds.
        onset: When the first movement begins, which before standing up is the trunk's lean.
        is_whole: False if the track begins or ends in the middle of it.
        rise, peak_speed: Metres that the hips rise or sink, and the most in a second.
    """

    kind: str
    onset: float
    start: float
    end: float
    is_whole: bool
    rise: float
    peak_speed: float


class Postures(NamedTuple):
    """`(n,)` flags, neither of which need be set, and the transfers in order."""

    is_standing: np.ndarray
    is_sitting: np.ndarray
    transfers: list[Transfer]


def find_postures(subject: Subject) -> Postures:
    found = Postures(np.zeros(len(subject.times), bool), np.zeros(len(subject.times), bool), [])
    for run in subject.stretches:
        times = subject.times[run]
        height = smoothed(times, subject.hips[run, 1], 0.45)
        trunk = unit(subject.poses[run, _NECK] - subject.hips[run])
        lean = smoothed(times, np.nan_to_num(np.vecdot(trunk, subject.forward[run])), 0.45)
        is_standing, may_sit, is_seated = _evidence(subject, run, trunk[:, 1] > _TRUNK)
        found.is_standing[run] = is_standing
        for low in spans(~is_standing):
            if not len(seated := low.start + np.flatnonzero(is_seated[low])):
                continue
            above = height[seated] - height[seated].min()  # as at a halt on the way up
            first, last = seated[above < _ABOVE_THE_SEAT * subject.leg][[0, -1]]
            found.is_sitting[run[low]] = may_sit[low]
            for kind, seat, stand in (
                (STAND_TO_SIT, first, low.start - 1),
                (SIT_TO_STAND, last, low.stop),
            ):
                if 0 <= stand < len(run) and may_sit[min(seat, stand) : max(seat, stand)].all():
                    one = _transfer(kind, times, height, lean, seat, stand)
                    if found.transfers:  # where one runs into the next
                        free = found.transfers[-1].end
                        one = one._replace(onset=max(one.onset, free), start=max(one.start, free))
                    if one.rise >= _LEAST_RISE * subject.leg and 0 < one.end - one.start < _LONGEST:
                        found.transfers.append(one)
    return found


def _evidence(
    subject: Subject, run: np.ndarray, is_upright: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which frames show somebody standing, not down on the floor, and surely on a seat."""
    times, leg = subject.times[run], subject.leg
    hips, knees, ankles = (subject.pair(joint)[run] for joint in ("hip", "knee", "ankle"))
    lower = ankles[..., 1].min(axis=1)
    clearance = averaged(times, hips[..., 1].mean(axis=1) - lower, 0.1) / leg
    ahead = np.vecdot(ankles - subject.centre_of_mass[run, None], subject.forward[run, None])
    behind = averaged(times, ahead.min(axis=1), 0.15) / leg
    is_standing = clearance > _STANDING
    is_perched = np.zeros(len(run), bool)
    if is_standing.any():
        is_perched = lower - np.median(lower[is_standing]) > _PERCHED * leg
    height = averaged(times, hips[..., 1].mean(axis=1), 0.1)
    is_still = np.abs(change(times, height, _REST)) + np.abs(change(times, height, _REST / 2))
    is_still = averaged(times, is_still < _STILL * leg, _REST / 2) == 1
    may_sit = (clearance >= _LOWEST_SEAT) | is_perched
    is_seated = (behind > _BEHIND) | is_still & ((behind > _BEHIND_AT_REST) | is_perched)
    is_bent = averaged(times, unit(hips - knees)[..., 1].max(axis=1), 0.15) < _THIGH
    is_possible = may_sit & is_bent & is_upright & (behind > -_BEHIND_AT_REST)
    middle = hips.mean(axis=1)
    is_possible &= np.linalg.norm(change(times, middle, 0.2), axis=1) < 0.2 * _FASTEST * leg
    is_seated &= is_possible
    # A seat stays where it is, so the briefest touch of it counts once it is known.
    seats = [np.median(middle[span], axis=0) for span in spans(is_seated)]
    for seat in np.unique(np.round(np.reshape(seats, (-1, 3)) * 20), axis=0) / 20:
        is_seated |= is_possible & (np.linalg.norm(middle - seat, axis=1) < _ON_THE_SEAT * leg)
    return is_standing, may_sit, is_seated


def _transfer(
    kind: str, times: np.ndarray, height: np.ndarray, lean: np.ndarray, seat: int, stand: int
) -> Transfer:
    """Between the frames nearest to it in which somebody is surely seated, and surely stands.

    Sitting down is taken for standing up with time run backwards.
    """
    ends = np.sort(times[[seat, stand]])
    near = np.arange(*np.searchsorted(times, ends + np.array([-3, 3])))
    near = near if kind == SIT_TO_STAND else near[::-1]
    times, height, lean = times[near], height[near], lean[near]
    clock, (seat, stand) = np.abs(times - times[0]), np.abs(np.subtract((seat, stand), near[0]))
    speed = np.gradient(height, clock)
    # It takes in any halt on the way, so it is followed outwards from near the seat and the top.
    lowest = height[np.searchsorted(clock, clock[seat] - _REST) : stand + 1].min()
    low = np.flatnonzero(height[: stand + 1] <= lowest + 0.3 * (height[stand] - lowest))[-1]
    peak = speed[low : stand + 1].max()
    low += int(np.argmax(speed[low : stand + 1] > _ONSET * peak))
    seat_off = time_of_fall(times[low::-1], speed[low::-1], _ONSET * peak)
    upright = time_of_fall(times[stand:], speed[stand:], _ONSET * peak)
    is_whole = bool(np.isfinite(seat_off + upright))
    moments = np.where(np.isfinite([seat_off, upright]), [seat_off, upright], times[[0, -1]])
    start, end = sorted(moments.tolist())
    onset = start
    if kind == SIT_TO_STAND:
        leaning = np.gradient(lean, clock)
        first = np.searchsorted(times, start - 1.0)
        top = first + int(leaning[first : low + 1].argmax()) if first <= low else low
        if leaning[top] > 0.2:  # about 12 degrees a second
            began = time_of_fall(times[top::-1], leaning[top::-1], _ONSET * leaning[top])
            onset = min(start, began if np.isfinite(began) else times[0])
    heights = np.interp(np.abs(moments - times[0]), clock, height)
    return Transfer(
        kind, float(onset), start, end, is_whole, float(heights[1] - heights[0]), float(peak)
    )
