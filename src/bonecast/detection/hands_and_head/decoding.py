"""From a patch, through its network, to a hand's state or the head's rotation."""

import math

import numpy as np

from bonecast.detection.hands_and_head.network import (
    CLOSED,
    CROWN,
    ERROR,
    FACING,
    HIDDEN,
    OPEN,
    Layers,
    forward,
)
from bonecast.detection.hands_and_head.patches import HAND_PIXEL, HEAD_PIXEL, PIXEL_SIZE, Patch
from bonecast.geometry.components import aligned, direction

_MOST_HIDDEN = 0.5  # the chance that a hand does not show. Higher guesses more, and worse
SURE_LOG_ODDS = 5.0  # the most either way. Higher pools more frames, which is steadier and slower
_MOST_ERROR = math.radians(28)  # expected of a head. Higher trusts blurrier ones over the trunk
_UP, _FORWARD, _FACING_CAMERA = (0.0, 1.0, 0.0), (0.0, 0.0, 1.0), (0.0, 1.0, 0.0, 0.0)


def hand_log_odds(patch: Patch, layers: Layers) -> float:
    """The log-odds that the hand is closed rather than open, or NaN if the patch does not tell."""
    if not patch.context[PIXEL_SIZE] <= 100 * HAND_PIXEL:
        return math.nan
    logits = forward(patch.depth, patch.context, layers)[: HIDDEN + 1].tolist()
    most = max(logits)
    odds = [math.exp(logit - most) for logit in logits]
    if not odds[HIDDEN] <= _MOST_HIDDEN * sum(odds):
        return math.nan
    return min(max(logits[CLOSED] - logits[OPEN], -SURE_LOG_ODDS), SURE_LOG_ODDS)


def head_orientation(patch: Patch, layers: Layers) -> np.ndarray:
    """`(4,)`: the rotation from the rest pose into the camera's axes, or NaN likewise."""
    if patch.context[PIXEL_SIZE] <= 100 * HEAD_PIXEL:
        outputs = forward(patch.depth, patch.context, layers)
        if outputs[ERROR] <= _MOST_ERROR:
            facing, crown = (tuple((outputs[n] @ patch.axes).tolist()) for n in (FACING, CROWN))
            return np.array(aligned(_FACING_CAMERA, _FORWARD, direction(facing), _UP, crown))
    return np.full(4, np.nan)
