"""The standard tests, wherever a recording holds the movements of one."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from bonecast.geometry.rotations import cross, unit
from bonecast.report.activities import Activities
from bonecast.report.plain import CLEAR, Figures, rounded
from bonecast.report.signals import at, averaged, smoothed
from bonecast.report.subject import LEGS, LEVEL, Subject
from bonecast.report.transfers import SIT_TO_STAND, Transfer
from bonecast.scene.skeleton import JOINTS, UP

_LONGEST_REST = 8.0  # seconds between two transfers of one test
_CHAIR_STAND = 30.0  # seconds
_SHORTEST_WALK = 2.0  # metres from the seat, in a Timed Up and Go. The standard is 3
_AT_THE_SPOT = 0.8  # metres from the seat, or from the farthest point
_LONGEST_HALT = 5.0  # seconds on the way
_SHORTEST_STAND, _SETTLING = 10.0, 0.5  # seconds of standing, and those left out at each end
_FOOT_SHIFT = 0.08  # metres, from which a foot has moved
_TRUNK = [JOINTS.index(name) for name in ("pelvis", "chest", "neck", "left_hip", "right_hip")]
_CHI_SQUARED = 5.991  # for 95% in two dimensions


def find_tests(subject: Subject, doing: Activities) -> list[Figures]:
    """In order, each with its `test`, `start`, `end` and figures, and the `errors` of those."""
    found = [test for series in _series(subject, doing) for test in _chair_stands(subject, series)]
    found += [*_timed_up_and_go(subject, doing), *_sway(subject, doing)]
    return sorted(found, key=lambda test: test["start"])


def _test(name: str, start: float, end: float, errors: Figures, **figures: object) -> Figures:
    plain = {key: rounded(error, 6) for key, error in errors.items()}
    return {"test": name, "start": rounded(start), "end": rounded(end), **figures, "errors": plain}


def _time_error(subject: Subject, start: float, end: float) -> float:
    return subject.error("test_time", LEGS, subject.between((start, end)))


def _series(subject: Subject, doing: Activities) -> Iterator[list[Transfer]]:
    """Each row of transfers at one seat, from standing up, with nothing unseen in between."""
    row: list[Transfer] = []
    for one in doing.transfers:
        if row:
            pause = row[-1].end, one.start
            first, last = np.searchsorted(subject.times, pause)
            heights = subject.hips[max(first - 1, 0) : last + 1, 1]
            has_dipped = (
                one.kind != SIT_TO_STAND and np.nanmax(heights) - np.nanmin(heights) > one.rise / 2
            )
            if (
                one.kind == row[-1].kind
                or has_dipped
                or np.ptp(pause) > _LONGEST_REST
                or not any(run[0] <= first and last <= run[-1] for run in subject.stretches)
                or np.isin(doing.kinds[first:last], ("walking", "turning")).any()
            ):
                yield row
                row = []
        if row or (one.kind == SIT_TO_STAND and one.is_whole):
            row.append(one)
    if row:
        yield row


def _chair_stands(subject: Subject, series: Sequence[Transfer]) -> Iterator[Figures]:
    stands, start = series[::2], series[0].onset
    if len(stands) >= 5 and stands[4].is_whole:
        end = stands[4].end
        seated = series[9].end if len(series) > 9 and series[9].is_whole else np.nan
        errors = dict.fromkeys(("time", "time_to_sitting"), _time_error(subject, start, end))
        yield _test(
            "five_times_sit_to_stand",
            start,
            end,
            errors,
            time=rounded(end - start),
            time_to_sitting=rounded(seated - start),
        )
    end = start + _CHAIR_STAND
    run = next(run for run in subject.stretches if subject.times[run[-1]] >= series[0].end)
    # The track may stop a little early, if that leaves no time for another stand.
    pace = np.diff([one.start for one in stands]).min(initial=_LONGEST_REST)
    is_watched = (
        max(subject.times[run[-1]], min(stands[-1].start + pace, series[-1].end + 1)) >= end
    )
    if is_watched and len(stands) > 1 and series[-1].end >= start + _CHAIR_STAND * 2 / 3:
        count = sum((one.start + one.end) / 2 <= end for one in stands)
        yield _test("chair_stand_30s", start, end, {}, stands=count)


def _timed_up_and_go(subject: Subject, doing: Activities) -> Iterator[Figures]:
    times = subject.times
    for up, down in pairwise(doing.transfers):
        if not (up.kind == SIT_TO_STAND != down.kind and up.is_whole and down.is_whole):
            continue
        frames = np.flatnonzero(subject.between((up.start, down.end)))
        frames = frames[np.isfinite(subject.hips[frames, 0])]
        away = np.linalg.norm((subject.hips[frames] - subject.hips[frames[0]]) * LEVEL, axis=1)
        halts = [
            np.ptp(times[period.frames])
            for period in doing.periods
            if period.kind in ("standing", "exercise")
            and frames[0] < period.frames.start < frames[-1]
        ]
        if away.max() < _SHORTEST_WALK or away[-1] > _AT_THE_SPOT or sum(halts) > _LONGEST_HALT:
            continue
        far, near = [], []
        for turn in (turn for turn in doing.turns if up.start < turn.start < down.end):
            places = np.interp(np.linspace(turn.start, turn.end, 5), times[frames], away)
            if places.max() > away.max() - _AT_THE_SPOT / 2:
                far.append(turn)
            elif places.min() < _AT_THE_SPOT and turn.start > times[frames[away.argmax()]]:
                near.append(turn)
        turning = (far[0].start, far[-1].end) if far else (np.nan, np.nan)
        arrival = min(near[0].start, down.start) if near else np.nan
        edges = [up.onset, up.end, *turning, arrival, down.start, down.end]
        names = ("stand_up", "walk_out", "turn", "walk_back", "turn_to_sit", "sit_down")
        phases = {
            k: rounded(v if v >= 0 else np.nan) for k, v in zip(names, np.diff(edges), strict=True)
        }
        error = subject.error("phase_time", LEGS, frames)
        errors = {"time": _time_error(subject, up.onset, down.end), **dict.fromkeys(names, error)}
        yield _test(
            "timed_up_and_go",
            up.onset,
            down.end,
            errors,
            time=rounded(down.end - up.onset),
            distance=rounded(away.max(), 2),
            **phases,
        )


def _sway(subject: Subject, doing: Activities) -> Iterator[Figures]:
    """Of the trunk's middle, over the floor. A figure that is lost in its error is left out."""
    for kind, period in doing.periods if subject.floor else ():
        start, end = subject.times[period][[0, -1]] + np.array([_SETTLING, -_SETTLING])
        if kind != "standing" or end - start < _SHORTEST_STAND - 2 * _SETTLING:
            continue
        joints = np.hstack([subject.poses[:, _TRUNK], subject.pair("ankle")]) * LEVEL
        frames = subject.between((start, end)) & np.isfinite(joints).all(axis=(1, 2))
        times, joints = subject.times[frames], joints[frames]
        feet = averaged(times, joints[:, -2:], 1.0)
        if np.linalg.norm(feet - np.median(feet, axis=0), axis=2).max() > _FOOT_SHIFT:
            continue
        forward = unit(subject.forward[frames].mean(axis=0))
        path = (
            smoothed(times, joints[:, :-2].mean(axis=1), 1.0)
            @ np.array([forward, cross(UP, forward)]).T
        )
        path = at(np.arange(times[0], times[-1], 0.1), times, path)
        path -= path.mean(axis=0)
        figures = {
            "forward_rms": path[:, 0].std(),
            "sideways_rms": path[:, 1].std(),
            "mean_speed": np.linalg.norm(np.diff(path, axis=0), axis=1).mean() / 0.1,
            "area": np.pi * _CHI_SQUARED * np.sqrt(max(np.linalg.det(np.cov(path.T)), 0)),
        }
        errors = {name: subject.error(f"sway_{name}", LEGS, frames) for name in figures}
        clear = {k: None if v < CLEAR * errors[k] else rounded(v, 6) for k, v in figures.items()}
        yield _test("standing_sway", start, end, errors, **clear, path=rounded(path, 4))
