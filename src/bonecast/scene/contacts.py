"""When a foot rests on the floor."""

import numpy as np

from bonecast.scene.skeleton import REST_POSE, both

FEET = np.array([both("ankle"), both("foot")])
"""`(2, 2)` joints: the ankles, then the toes, each left then right."""
STANDING_HEIGHTS = REST_POSE[FEET, 1]
STILL_SPEED = 0.25
"""Metres a second. Raising it holds a noisy foot better, and cuts short the start of a step."""
NEAR_FLOOR = 0.07
"""Metres above its standing height within which a joint of the foot may be on the floor."""

_SPEED_SPAN, _SLIDE_SPAN = 0.067, 0.5  # seconds either way
_SLIDE = 0.08  # metres within the span, from which a slow foot is really moving
_SHORTEST_CONTACT = 0.06  # seconds
_LONGEST_LAPSE = 0.21  # seconds. Longer steadies a noisy foot, and flattens a low shuffle
# Seconds, for a joint that stays this low and ends this near its start, in metres.
_LONGEST_WOBBLE, _WOBBLE_GAP = 0.4, 0.02
_RAISED = 0.04  # metres by which the heel or toe must be off the floor, judged by the other
_MOST_SLOPE = 0.45  # of the floor in the camera's axes, where it is unknown


def foot_heights(positions: np.ndarray) -> np.ndarray:
    """`(..., 2, 2)`: the least that `FEET` can be above their standing heights, with no floor.

    The lower foot is taken to stand. `positions`, `(..., 20, 3)`, may have y up or down, and may
    come from a camera that looks up or down by 25 degrees.
    """
    feet = positions[..., FEET, :]
    up = np.sign(positions[..., :1, None, 1] - feet[..., :1, :, 1].mean(axis=-1, keepdims=True))
    apart = feet - feet[..., ::-1, :]
    return np.maximum(up * apart[..., 1] - _MOST_SLOPE * np.abs(apart[..., 2]), 0)


def contacts_now(speeds: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Which of `FEET` are slow and low. Heights are above `STANDING_HEIGHTS`; all `(..., 2, 2)`."""
    return (speeds < STILL_SPEED) & (heights < NEAR_FLOOR)


def contacts_over_time(times: np.ndarray, feet: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """`(n, 2, 2)`: which of `FEET` stay put on the floor, judged from the frames on both sides.

    Args:
        times: `(n,)` rising seconds.
        feet: `(n, 2, 2, 3)` positions.
        heights: `(n, 2, 2)` above `STANDING_HEIGHTS`.
    """
    frames = np.arange(len(times))
    before, after = _around(times, _SPEED_SPAN)
    spans = np.maximum(times[after] - times[before], 1e-9)[:, None, None]
    planted = contacts_now(np.linalg.norm(feet[after] - feet[before], axis=-1) / spans, heights)
    planted &= heights - heights[:, ::-1] < _RAISED
    before, after = _around(times, _SLIDE_SPAN)
    for joint in np.ndindex(2, 2):
        flags, path = planted[:, *joint], feet[:, *joint]
        first = np.maximum.accumulate(np.where(flags, 0, frames + 1)).clip(max=frames)
        last = np.minimum.accumulate(np.where(flags, frames[-1:], frames - 1)[::-1])[::-1]
        last = last.clip(frames)
        slide = path[np.minimum(after, last)] - path[np.maximum(before, first)]
        flags &= np.linalg.norm(slide, axis=1) < _SLIDE
        flags &= times[last] - times[first] >= min(_SHORTEST_CONTACT, np.ptp(times))
        _bridge_lapses(times, flags, path, heights[:, *joint])
    return planted


def _bridge_lapses(
    times: np.ndarray, planted: np.ndarray, path: np.ndarray, heights: np.ndarray
) -> None:
    """Keep one joint planted through a brief gap in which it neither rose nor got anywhere."""
    held = np.flatnonzero(planted)
    gaps = np.diff(held) > 1
    for start, end in zip(held[:-1][gaps], held[1:][gaps], strict=True):
        rise = heights[start:end].max() - min(heights[start], heights[end])
        strays = np.linalg.norm(path[start : end + 1] - path[start], axis=1)
        has_stayed = rise < _RAISED and strays[-1] < _SLIDE
        has_wobbled = max(rise, strays[-1]) < _WOBBLE_GAP and strays.max() < _SLIDE
        longest = _LONGEST_WOBBLE if has_wobbled else _LONGEST_LAPSE
        planted[start:end] |= has_stayed and times[end] - times[start] <= longest


def _around(times: np.ndarray, span: float) -> tuple[np.ndarray, np.ndarray]:
    """The frames about `span` seconds before and after each, and at least its neighbours."""
    frames = np.arange(len(times))
    before = np.minimum(np.searchsorted(times, times - span), frames - 1)
    after = np.maximum(np.searchsorted(times, times + span, "right") - 1, frames + 1)
    return before.clip(0), after.clip(max=len(times) - 1)
