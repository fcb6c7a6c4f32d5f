"""Count how often an angle leaves its resting value and comes back."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bonecast.report.signals import runs, turning_points

_SHARE_OF_RANGE = 0.4  # raising it counts fewer wobbles, and misses a tired last repetition
_SET = 5.0  # seconds. That range is taken over two of these on either side
_NEAR_REST = 0.1  # of a repetition's range, within which it has not begun, or is over
_STOPPED_SHORT = 0.3  # the same, for an angle that comes to a halt short of its lowest value
_SLOWEST = 8.0  # degrees a second over the middle half of a movement. Slower is drift
_ALONE = 1.5  # times the least that one way must move, to be a movement without the way back
_SHORTEST = 0.2  # seconds


class Repetition(NamedTuple):
    """Seconds at which it begins, turns and ends; degrees at the turn, and from rest to there.

    It is not whole if the values begin or end after it has left rest, or before it is back.
    """

    start: float
    turn: float
    end: float
    peak: float
    range: float
    is_whole: bool

    @property
    def duration(self) -> float:
        return self.end - self.start


class Movements(NamedTuple):
    """The repetitions, when each large way out or back is, and whether one is unfinished."""

    repetitions: list[Repetition]
    periods: list[tuple[float, float]]
    is_under_way: bool


def find_repetitions(
    times: np.ndarray, degrees: np.ndarray, least: float, rest: float = 0.0
) -> Movements:
    """Of an angle with NaN wherever nothing is to be counted.

    Args:
        least: Degrees that the angle must move, out and back.
        rest: A value at or beyond the resting end of its range. It may also lie inside the range,
            and then each way counts.
    """
    found, periods, is_under_way = [], [], False
    for run in runs(times, degrees):
        own, away = times[run], np.abs(degrees[run] - rest)
        points = turning_points(away, np.maximum(least, _SHARE_OF_RANGE * _local_range(own, away)))
        flanks = [_flank(own, away, *pair, least) for pair in pairwise(points)]
        periods += [(min(f.times), max(f.times)) for f in flanks if f and f.size >= _ALONE * least]
        for turn, out, back in zip(points[1:], flanks, flanks[1:], strict=False):
            if out and back and away[turn] > out.lowest:
                lowest = min(out.lowest, back.lowest)
                reach = _STOPPED_SHORT * (away[turn] - lowest)
                is_whole = not any(f.is_at_edge and f.lowest > lowest + reach for f in (out, back))
                base = (out.lowest + back.lowest) / 2 if is_whole else lowest
                peak, size = float(degrees[run[turn]]), float(away[turn] - base)
                found.append(
                    Repetition(out.times[0], float(own[turn]), back.times[0], peak, size, is_whole)
                )
        is_under_way = bool(flanks and flanks[-1] and away[points[-1]] > away[points[-2]])
    return Movements([one for one in found if one.duration >= _SHORTEST], periods, is_under_way)


class _Flank(NamedTuple):
    """One way between rest and a turn, with the seconds at which it leaves each."""

    times: tuple[float, float]
    lowest: float
    size: float
    is_at_edge: bool


def _flank(times: np.ndarray, away: np.ndarray, a: int, b: int, least: float) -> _Flank | None:
    """Between two turning points, without the drift around it, or None if it is all drift."""
    frames = np.arange(a, b + 1)[:: 1 if away[a] > away[b] else -1]
    clock, falling = np.abs(times[frames] - times[frames[0]]), away[frames]
    share = (falling - falling[-1]) / (falling[0] - falling[-1])
    lower = int(np.argmax(share <= 0.4))
    upper = int(np.flatnonzero(share[:lower] >= 0.75)[-1])
    seconds = clock[lower] - clock[upper]
    if falling[upper] - falling[lower] < _SLOWEST * seconds:
        return None
    reached = np.searchsorted(clock, clock[lower] + max(3 * seconds, 1.0), "right")
    last = int(falling[:reached].argmin())
    if falling[0] - falling[last] < least:
        return None
    share = (falling[: last + 1] - falling[last]) / (falling[0] - falling[last])
    has_stopped = np.diff(share, append=np.inf) >= 0
    rest = np.argmax((share <= _NEAR_REST) | (has_stopped & (share <= _STOPPED_SHORT)))
    top = np.flatnonzero(share[:lower] >= 1 - _NEAR_REST)[-1]
    moments = float(times[frames[rest]]), float(times[frames[top]])
    lowest = float(falling[last])
    return _Flank(moments, lowest, falling[0] - lowest, not 1 < frames[last] < len(times) - 2)


def _local_range(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`(n,)`: around each value, so that one exercise does not hide a smaller one."""
    _, starts, sets = np.unique(times // _SET, return_index=True, return_inverse=True)
    extremes = np.maximum.reduceat(np.column_stack([values, -values]), starts)
    padded = np.pad(extremes, [(2, 2), (0, 0)], "edge")
    return np.max([padded[n : n + len(starts)] for n in range(5)], axis=0).sum(axis=1)[sets]
