"""Tools for one number over time. Times are `(n,)` rising seconds, and NaN is missing."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

LONGEST_GAP = 0.5
"""Seconds without a value, across which nothing is counted."""
# A pop lasts under half the window's seconds, strays by so many degrees, and moves at so many a
# second. Lowering either of those drops more of them, and then the peaks of snap kicks too.
_POP_WINDOW, _POP, _FASTEST = 0.5, 45.0, 1400.0


def runs(times: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    """The indices of the values that are known, split at each long gap."""
    known = np.flatnonzero(np.isfinite(values))
    gaps = np.flatnonzero(np.diff(times[known]) > LONGEST_GAP + 1e-6) + 1
    return np.split(known, gaps) if len(known) else []


def spans(flags: np.ndarray) -> list[slice]:
    """Each stretch of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return [slice(*pair) for pair in zip(edges[::2], edges[1::2], strict=True)]


def during(times: np.ndarray, periods: Iterable[Sequence[float]]) -> np.ndarray:
    """`(n,)`: true from the start to the end of any period."""
    flags = np.zeros(len(times), bool)
    for start, end in periods:
        flags[np.searchsorted(times, start) : np.searchsorted(times, end, "right")] = True
    return flags


def at(moments: ArrayLike, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`(n, ...)` values at `(m,)` other times, along straight lines, and level past the ends."""
    moments = np.asarray(moments, float)
    after = np.searchsorted(times, moments).clip(1, len(times) - 1)
    share = ((moments - times[after - 1]) / (times[after] - times[after - 1])).clip(0, 1)
    share = share.reshape(-1, *[1] * (values.ndim - 1))
    return (1 - share) * values[after - 1] + share * values[after]


def without_pops(times: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """With NaN where the tracker puts a limb far off for a moment, faster than any limb moves."""
    result = degrees.copy()
    for run in runs(times, degrees):
        own, values = times[run], degrees[run]
        speeds = np.append(np.abs(np.diff(values) / np.diff(own)), 0)
        is_near_leap = windows(own, speeds, _POP_WINDOW).max(axis=1) > _FASTEST
        is_off = np.abs(values - np.median(windows(own, values, _POP_WINDOW), axis=1)) > _POP
        result[run[is_near_leap & is_off]] = np.nan
    return result


def despiked(times: np.ndarray, values: np.ndarray, seconds: float = 0.1) -> np.ndarray:
    """A running median over so many seconds, which drops a leap of one frame at 30 a second."""
    result = values.copy()
    for run in runs(times, values):
        if reach := _reach(times[run], seconds):
            padded = np.pad(values[run], reach, "reflect")
            result[run] = np.median(sliding_window_view(padded, 2 * reach + 1), axis=1)
    return result


def averaged(times: np.ndarray, values: np.ndarray, seconds: float) -> np.ndarray:
    """A running mean of `(n, ...)` values, none of which is missing."""
    return windows(times, values, seconds).mean(axis=-1)


def smoothed(times: np.ndarray, values: np.ndarray, seconds: float) -> np.ndarray:
    """Savitzky and Golay's filter: a running cubic, which leaves peaks where and as they are."""
    if (reach := _reach(times, seconds)) < 2:
        return values
    even = np.linspace(times[0], times[-1], round(np.ptp(times) / np.median(np.diff(times))) + 1)
    edges = [(reach, reach)] + [(0, 0)] * (values.ndim - 1)
    padded = np.pad(at(even, times, values), edges, "reflect", reflect_type="odd")
    taps = np.linalg.pinv(np.vander(np.linspace(-1, 1, 2 * reach + 1), 4))[-1]
    return at(times, even, sliding_window_view(padded, len(taps), axis=0) @ taps)


def change(times: np.ndarray, values: np.ndarray, seconds: float) -> np.ndarray:
    """How much each of `(n, ...)` values changes over so many seconds around it."""
    return at(times + seconds / 2, times, values) - at(times - seconds / 2, times, values)


def time_of_fall(times: np.ndarray, values: np.ndarray, level: float) -> float:
    """When the values first fall to a level, between frames, or NaN. Times may run backwards."""
    if not (is_down := values <= level).any():
        return np.nan
    pair = np.maximum(is_down.argmax() - np.arange(2), 0)
    return float(np.interp(level, values[pair], times[pair]))


def windows(times: np.ndarray, values: np.ndarray, seconds: float) -> np.ndarray:
    """`(n, ..., k)`: the values around each of `(n, ...)`, with the first and last repeated."""
    reach = _reach(times, seconds)
    padded = np.pad(values, [(reach, reach)] + [(0, 0)] * (values.ndim - 1), "edge")
    return sliding_window_view(padded, 2 * reach + 1, axis=0)


def turning_points(values: np.ndarray, swing: float | np.ndarray) -> list[int]:
    """Indices of peaks and troughs in turn, each at least `swing` from the next.

    The first and the last are extremes only as far as the values go, and may be their ends.
    """
    numbers: list[float] = values.tolist()
    points: list[int] = []
    low = high = direction = 0
    swings: list[float] = np.broadcast_to(swing, len(values)).tolist()
    for index, value in enumerate(numbers):
        low, high = index if value < numbers[low] else low, index if value > numbers[high] else high
        if direction <= 0 and value - numbers[low] >= swings[index]:
            points.append(low)
            direction, high = 1, index
        elif direction >= 0 and numbers[high] - value >= swings[index]:
            points.append(high)
            direction, low = -1, index
    return [*points, high if direction > 0 else low] if points else []


def _reach(times: np.ndarray, seconds: float) -> int:
    """How many frames on each side of the middle one make a window of about so many seconds."""
    if len(times) < 3:
        return 0
    return min(round((seconds / np.median(np.diff(times)) - 1) / 2 + 1e-3), len(times) - 1)
