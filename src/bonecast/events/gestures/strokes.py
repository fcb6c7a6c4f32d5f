"""Waves and swipes: gestures made of sideways strokes of a hand. Lengths are in arms."""

import numpy as np

from bonecast.events.gestures.flags import SPAN
from bonecast.events.gestures.hand_path import index_at
from bonecast.jit import kernel

STROKE = np.dtype(
    [
        ("first", np.int64),  # the points of the path at a tenth and nine tenths of the way
        ("last", np.int64),
        ("turn", np.int64),  # the point where it ends
        ("travel", float),  # positive to the person's left
        ("speed", float),  # this and the next three are of the middle three fifths of the way
        ("slope", float),  # the larger of its ranges up and forward, over its range sideways
        ("height", float),  # the mean, from the shoulder
        ("forward", float),
        ("is_lowering", bool),  # it ends as the hand is put down
    ]
)

_TURN = 0.12
"""The shortest stroke, about 7 cm. Higher ignores more noise, and waves from the wrist."""
_LOW, _HANGING = -0.6, -0.75
"""The heights from the shoulder under which a hand makes no gesture, and has been put down."""
_LEVEL = 1.1
"""The steepest slope of a swipe. Higher admits sloppier swipes, and more diagonal moves."""
_ASIDE, _SAG_ASIDE, _SAG_AHEAD = 0.33, 0.4, 0.16
"""How far a swipe may sink by its end: out to the side, or before the shoulder, where a hand is put
down. Higher admits more drooping swipes, and takes more returns for one."""

_WAVE_STROKES = 3
"""More ignores more chance moves, and short waves."""
_WAVE_SECONDS = 0.7
"""The longest stroke or pause. Higher admits lazier waves, and more unrelated moves."""
_QUICKEST_WAVE, _WAVE_JITTER = 0.25, 1.3
"""The least seconds for all the strokes, and the most sideways travel over their lengths. Both
keep a still hand's noise from counting."""
_WAVE_EVENNESS = 0.45
"""The least ratio of the strokes' lengths, and of their speeds. Higher misses uneven waves, and
takes fewer swipes with a wind-up for one."""
_WAVE_WANDER = 0.8
"""The most travel up and down, or back and forth, for each unit sideways. A circle has 1."""
_WAVE_HEIGHT, _OVER_ELBOW = -0.4, 0.0
"""A waving hand stays above both. Higher ignores more wiping and stirring, and low waves."""

_SWIPE_TRAVEL, _SWIPE_SPEED = 0.65, 1.3
"""The least of each, with speed in arms a second. Higher asks for more deliberate swipes."""
_SWIPE_FORWARD, _BEHIND = 0.25, -0.1
"""How far in front of the shoulder a swipe passes, and starts. Higher misses cramped swipes, and
ignores more strokes of a racket."""
_POISED = 0.6
"""Seconds for which a hand must have been up, and without a stroke, for a swipe to count at once.
Higher takes fewer wind-ups for swipes, and delays more swipes."""
_STOP, _PATIENCE = 0.4, 0.9
"""Seconds after any other stroke at which it counts, if the hand has stopped or whatever it does.
Higher tells more wind-ups and waves from swipes, and answers later."""
_COMEBACK, _DROP = 0.75, 0.5
"""A stroke was a wind-up if the hand comes back by this share of it before it drops so far."""
_LASTING = 0.3
"""Seconds for which a swipe holds, so that slow frames catch it. Higher hides a quick second."""


@kernel
def find_strokes(path: np.ndarray) -> np.ndarray:
    """The path's `STROKE`s, which go left and right in turn. The last may be unfinished."""
    strokes, count = np.empty(len(path), STROKE), 0
    start = farthest = 0
    for n in range(1, len(path)):
        so_far = path[farthest].left - path[start].left
        step = path[n].left - path[farthest].left
        if step * so_far >= 0:
            farthest = n
        elif abs(step) >= min(_TURN, abs(so_far)):
            if abs(so_far) >= _TURN:
                _describe(path, start, farthest, strokes[count])
                count += 1
            start, farthest = farthest, n
    if abs(path[farthest].left - path[start].left) >= _TURN:
        _describe(path, start, farthest, strokes[count])
        count += 1
    return strokes[:count]


@kernel
def is_waving(path: np.ndarray, strokes: np.ndarray) -> bool:
    """Whether the last strokes are alike, and made with the forearm up."""
    if len(strokes) < _WAVE_STROKES:
        return False
    strokes, later, lengths = strokes[-_WAVE_STROKES:], path[-1].time, 0.0
    for k in range(_WAVE_STROKES - 1, -1, -1):
        stroke = strokes[k]
        began, ended = path[stroke.first].time, path[stroke.last].time
        if max(ended - began, later - ended) > _WAVE_SECONDS:
            return False
        later, lengths = began, lengths + abs(stroke.travel)
        for other in strokes:
            if min(abs(stroke.travel / other.travel), stroke.speed / other.speed) < _WAVE_EVENNESS:
                return False
    sideways = upwards = forwards = 0.0
    anchor = path[strokes[0].first]
    for n in range(strokes[0].first, strokes[-1].last + 1):
        point = path[n]
        if point.up < _WAVE_HEIGHT or point.over_elbow < _OVER_ELBOW:
            return False
        if point.time - anchor.time > 0.06:  # shorter steps would add up the noise
            sideways += abs(point.left - anchor.left)
            upwards += abs(point.up - anchor.up)
            forwards += abs(point.forward - anchor.forward)
            anchor = point
    is_smooth = sideways < _WAVE_JITTER * lengths and anchor.time - later > _QUICKEST_WAVE
    return is_smooth and max(upwards, forwards) < _WAVE_WANDER * sideways


@kernel
def last_swipe(path: np.ndarray, strokes: np.ndarray) -> int:
    """The stroke that has just proved to be a swipe, or -1.

    Wind-ups, returns and the strokes of a wave can have the same shape. They differ in what the
    hand does before and after.
    """
    for k in range(len(strokes) - 1, max(len(strokes) - 3, -1), -1):
        stroke, is_poised = strokes[k], _is_poised(path, strokes, k)
        wait = 0.0 if is_poised else _PATIENCE
        if path[stroke.first].forward < _BEHIND:
            continue
        if not _is_swipe_shaped(stroke) or path[-1].time - path[stroke.last].time > wait + _LASTING:
            continue
        if _follows_stroke(path, strokes, k):
            is_return = _is_swipe_shaped(strokes[k - 1]) and _is_poised(path, strokes, k - 1)
            is_third = (
                _follows_stroke(path, strokes, k - 1) and path[strokes[k - 2].first].up > _LOW
            )
            if is_return or is_third:
                continue
        if is_poised or _is_final(path, stroke):
            return k
    return -1


@kernel
def _describe(path: np.ndarray, start: int, end: int, stroke: np.record) -> None:
    origin, travel = path[start].left, path[end].left - path[start].left
    first = early = start
    last = late = end
    for n in range(end, start, -1):
        share = (path[n].left - origin) / travel
        last, late = n if share >= 0.9 else last, n if share >= 0.8 else late
    for n in range(start, late):
        share = (path[n].left - origin) / travel
        first, early = n if share <= 0.1 else first, n if share <= 0.2 else early
    low = near = np.inf
    high = far = -np.inf
    stroke.height = stroke.forward = 0.0
    for n in range(early, late + 1):
        point = path[n]
        low, high = min(low, point.up), max(high, point.up)
        near, far = min(near, point.forward), max(far, point.forward)
        stroke.height += point.up / (late + 1 - early)
        stroke.forward += point.forward / (late + 1 - early)
    width = abs(path[late].left - path[early].left)
    stroke.first, stroke.last, stroke.turn, stroke.travel = first, last, end, travel
    sag = _SAG_ASIDE if abs(path[last].left) > _ASIDE else _SAG_AHEAD
    stroke.is_lowering = path[last].up < max(stroke.height - sag, _LOW)
    stroke.speed = width / (path[late].time - path[early].time)
    stroke.slope = max(high - low, far - near) / width


@kernel
def _is_level(stroke: np.record) -> bool:
    return stroke.slope < _LEVEL and stroke.height > _LOW and not stroke.is_lowering


@kernel
def _is_swipe_shaped(stroke: np.record) -> bool:
    is_brisk = abs(stroke.travel) > _SWIPE_TRAVEL and stroke.speed > _SWIPE_SPEED
    return is_brisk and _is_level(stroke) and stroke.forward > _SWIPE_FORWARD


@kernel
def _follows_stroke(path: np.ndarray, strokes: np.ndarray, k: int) -> bool:
    """Whether a comparable stroke of the raised hand came just before stroke `k`."""
    if k == 0:
        return False
    before, stroke = strokes[k - 1], strokes[k]
    is_near = path[stroke.first].time - path[before.last].time < _POISED
    is_alike = min(abs(before.travel / stroke.travel), before.speed / stroke.speed) > _WAVE_EVENNESS
    return is_near and is_alike and path[before.last].up > _LOW


@kernel
def _was_just_lifted(path: np.ndarray, stroke: np.record) -> bool:
    since = index_at(path, path[stroke.first].time - _POISED)
    was_low = since < 0 and path[-1].time - path[0].time < 0.9 * SPAN  # it has just come into view
    for n in range(max(since, 0), stroke.first + 1):
        was_low |= path[n].up < _LOW
    return was_low


@kernel
def _is_poised(path: np.ndarray, strokes: np.ndarray, k: int) -> bool:
    return not (_was_just_lifted(path, strokes[k]) or _follows_stroke(path, strokes, k))


@kernel
def _is_final(path: np.ndarray, stroke: np.record) -> bool:
    """Whether it is clear by now that no stroke the other way was the real gesture."""
    ended, is_lifted = path[stroke.last].time, _was_just_lifted(path, stroke)
    # After a lift, people pause before they swipe. Otherwise only a prompt comeback is a wave's.
    in_time = np.inf if is_lifted else 2 * (ended - path[stroke.first].time)
    has_stopped = not is_lifted
    for n in range(stroke.turn, len(path)):
        if path[n].up < _HANGING:
            return True
        comeback = (path[stroke.turn].left - path[n].left) / stroke.travel
        has_stopped &= comeback < 0.15 or path[n].time - ended > _STOP
        is_level = path[n].up > max(min(stroke.height, path[stroke.last].up) - _DROP, _LOW)
        if comeback > _COMEBACK and is_level and path[n].time - ended < in_time:
            return False
    return path[-1].time - ended >= (_STOP if has_stopped else _PATIENCE)
