"""Timestamps in an unknown unit, turned into seconds and checked against what a camera can do."""

from collections import defaultdict

import numpy as np
from numpy.typing import ArrayLike

from bonecast.scene.frame import DepthFrame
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
_JUDGED_STEPS = 3
_LEAST_STEP = 1e-4  # seconds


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


class TimeCheck:
    """Refuses a stream of frames whose first few times are not a camera's, in seconds.

    Later frames are not judged, so a pause or a glitch never stops a program that is running.
    """

    def __init__(self) -> None:
        # For each camera, the time, the index and the count of the frames at each of its times.
        self._seen: defaultdict[int, list[list[float]]] = defaultdict(list)

    def add(self, frames: object) -> None:
        """Take the next frame, or a rig's list of them."""
        for camera, frame in enumerate(frames if isinstance(frames, list | tuple) else [frames]):
            if not isinstance(frame, DepthFrame) or frame.is_read or not frame.has_time:
                continue
            if len(seen := self._seen[camera]) > _JUDGED_STEPS:
                continue
            if seen and frame.time == seen[-1][0]:
                seen[-1][2] += 1
                continue
            latest = [frame.time, frame.index or 0, 1]
            if len(seen) == _JUDGED_STEPS:
                _check_first_times(*np.transpose([*seen, latest]))
            seen.append(latest)


def _check_first_times(times: np.ndarray, numbers: np.ndarray, counts: np.ndarray) -> None:
    if (gaps := np.diff(times)).min() < 0:  # which the caller reports
        return
    steps = gaps / np.maximum(np.diff(numbers), 1)
    step = float(np.median(steps))
    if counts[1:-1].min() > 2:
        cause = f"{counts[1]:g} frames in a row have the same time, as when times are rounded"
    elif steps.min() > 1 / _POSSIBLE_FPS[0] and epoch_unit(times) != 1:
        cause = f"the frames' times are {step:g} apart"
        if units := [unit for unit in _SUBSECOND_UNITS if unit / step >= _USUAL_FPS[0]]:
            cause += f", so they seem to need dividing by {units[0]:.0f}"
    elif gaps.max() < _LEAST_STEP:
        cause = f"the frames' times are {step:g} apart, which is too fast for a camera"
    else:
        return
    raise BonecastError(
        f"{cause}; give each DepthFrame its time in seconds, or call reset() between unrelated ones"
    )
