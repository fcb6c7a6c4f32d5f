"""Timestamps in an unknown unit, turned into seconds and checked against what a camera can do."""

import numpy as np
from numpy.typing import ArrayLike

from bonecast.system.errors import BonecastError

# Ticks a second: milliseconds, microseconds, Windows' 100 ns, and nanoseconds.
_SUBSECOND_UNITS = (1e3, 1e6, 1e7, 1e9)
_EPOCH = 1e9, 4e9  # seconds since 1970: the years 2001 to 2096
_POSSIBLE_FPS = 0.2, 500.0  # for times in seconds
_SLOWEST_STATED = 0.5  # the same, where a faster rate is stated
_USUAL_FPS = 4.0, 100.0  # narrow enough to tell the other units apart
_DELIVERED = 0.25, 1.25  # a camera's true rate, over the one that it states
_SAME_RATE = 0.05
_MOST_REPEATS = 0.1  # share of the frames; drivers do give the odd frame its predecessor's time


def to_seconds(
    timestamps: ArrayLike,
    name: object,
    fix: str,
    *,
    fps: float | None = None,
    numbers: ArrayLike | None = None,
) -> np.ndarray:
    """The timestamps of a video's frames in seconds, whichever unit they came in.

    The unit is the one in which the frames come at a camera's rate: seconds, ms, us, 100 ns, ns,
    or, given `fps`, frame periods. A step backwards is left for the caller to report.

    Args:
        timestamps: `(frames,)`, finite, one for each frame, in order.
        name, fix: How an error begins and ends: "{name}: {cause}; {fix}".
        fps: The rate that the source states, if any.
        numbers: `(frames,)` rising frame numbers, if frames may have been left out.

    Raises:
        BonecastError: Many frames share a time, or no single unit fits.
    """
    timestamps = np.asarray(timestamps, dtype=float)
    if has_repeats(timestamps):
        repeats = np.count_nonzero(np.diff(timestamps) == 0)
        raise BonecastError(
            f"{name}: {repeats} of {len(timestamps)} frames have the "
            f"same time as the one before, as when times are rounded; {fix}"
        )
    step, epoch = typical_step(timestamps, numbers), epoch_unit(timestamps)
    if step is None:
        return timestamps / (epoch or 1.0)
    if fps and step == 1 and not epoch:
        return timestamps / fps
    if fps and (unit := matching_unit(step, fps)):
        return timestamps / unit
    low, high = np.multiply(_DELIVERED, fps) if fps else _USUAL_FPS
    units = [unit for unit in _SUBSECOND_UNITS if low <= unit / step <= high][:1]
    if (min(low, _SLOWEST_STATED) if fps else _POSSIBLE_FPS[0]) <= 1 / step <= _POSSIBLE_FPS[1]:
        units.append(1.0)
    # A time-lapse can be as slow as it likes, if its times are dates.
    if epoch and step / epoch < 3600 and epoch not in units:
        units.append(epoch)
    if len(units) == 1:
        return timestamps / units[0]
    expected = f"the stated {fps:g} frames a second" if fps else "a camera's rate"
    raise BonecastError(
        f"{name}: times are {step:g} apart, and no single unit makes that {expected}; {fix}"
    )


def typical_step(timestamps: ArrayLike, numbers: ArrayLike | None = None) -> float | None:
    """The mean step from one frame to the next, gaps left out. None if time never rises."""
    steps = np.diff(np.asarray(timestamps, dtype=float))
    if numbers is not None:
        steps /= np.maximum(np.diff(np.asarray(numbers, dtype=float)), 1)
    if not (steps := np.sort(steps[steps > 0])).size:
        return None
    median = steps[(steps.size - 1) // 2]
    return float(steps[(steps > 0.4 * median) & (steps < 1.7 * median)].mean())


def measure_rate(seconds: ArrayLike) -> float:
    """Frames a second to four digits, or 0 if time never advances."""
    step = typical_step(seconds)
    return float(f"{1 / step:.4g}") if step else 0.0


def matching_unit(step: float, fps: float) -> float | None:
    """The ticks a second at which `step` is one frame period, if there is such a unit."""
    units = (unit for unit in (1.0, *_SUBSECOND_UNITS) if abs(step * fps / unit - 1) <= _SAME_RATE)
    return next(units, None)


def epoch_unit(timestamps: np.ndarray) -> float | None:
    """The ticks a second at which the timestamps are Unix times, if there is such a unit."""
    for unit in (1.0, 1e3, 1e6, 1e9):
        seconds = timestamps / unit
        if seconds.size and _EPOCH[0] <= seconds.min() and seconds.max() < _EPOCH[1]:
            return unit
    return None


def has_repeats(timestamps: ArrayLike) -> bool:
    """Whether more than the odd frame has the same time as the one before."""
    steps = np.diff(timestamps)
    return bool(np.count_nonzero(steps == 0) > _MOST_REPEATS * steps.size)
