"""A raised hand and a push: gestures that end with the hand held out. Lengths are in arms."""

import numpy as np

from bonecast.events.gestures.hand_path import distance, index_at
from bonecast.events.gestures.vectors import length
from bonecast.jit import kernel

_RAISE_HOLD, _RAISE_SWAY = 0.4, 0.25
"""Seconds that a hand stays above the head, and how far it may stray meanwhile. A longer hold or
less sway ignores more throws and stretches, and answers later."""

_PUSH_HOLD, _PUSH_SWAY = 0.18, 0.16
"""The same for the end of a push, where they keep out punches."""
_PUSH_TIME = 0.8
"""Seconds in which the arm straightens. Higher admits slower pushes, and more reaching."""
_PUSH_TRAVEL, _PUSH_EXTENSION = 0.35, 0.22
"""How far the hand goes forward, and away from the shoulder. Higher misses short pushes, and
ignores more of a straight arm's swings."""
_STRAIGHT, _AHEAD = 0.85, 0.82
"""The least reach at the end, and the cosine of its angle from straight ahead. Higher ignores
more pointing, and misses sloppy pushes."""
_BELLY, _CHIN = -0.6, 0.4
"""The heights from the shoulder between which a push starts. Throws start higher."""


@kernel
def is_raised(path: np.ndarray) -> bool:
    """Whether the hand is being held above the head."""
    start = _held_since(path, _RAISE_HOLD, _RAISE_SWAY)
    if start < 0:
        return False
    is_above = True
    for n in range(start, len(path)):
        is_above &= path[n].over_head > 0
    return is_above


@kernel
def is_pushing(path: np.ndarray) -> bool:
    """Whether the arm has just straightened forward from before the chest, and stopped."""
    held = _held_since(path, _PUSH_HOLD, _PUSH_SWAY)
    if held < 0:
        return False
    end = path[(held + len(path)) // 2]
    reach = length((end.left, end.up, end.forward))
    if reach < _STRAIGHT or end.forward < _AHEAD * reach:
        return False
    for n in range(held, max(index_at(path, end.time - _PUSH_TIME), 0) - 1, -1):
        start = path[n]
        travel = end.forward - start.forward
        if not _BELLY < start.up < _CHIN or abs(start.left - end.left) > max(travel, _PUSH_TRAVEL):
            return False
        extension = reach - length((start.left, start.up, start.forward))
        if travel > max(_PUSH_TRAVEL, abs(end.up - start.up)) and extension > _PUSH_EXTENSION:
            return True
    return False


@kernel
def _held_since(path: np.ndarray, seconds: float, sway: float) -> int:
    """The point `seconds` ago, if the hand has stayed within `sway` of where it is; else -1."""
    start = index_at(path, path[-1].time - seconds)
    for n in range(max(start, 0), len(path)):
        if distance(path[n], path[-1]) > sway:
            return -1
    return start
