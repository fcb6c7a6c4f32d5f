"""Figures as plain data for JSON, and how far each can be trusted.

They are in degrees, metres and seconds, and None is unknown. Errors go by the tracker's confidence
in the joints that a figure rests on. That falls with the camera's noise and the person's distance,
and smoothing leaves it as it is. So it speaks for the camera whichever way the tracks were saved.
"""

import math
from typing import Any

import numpy as np

LEAST_CONFIDENCE = 0.5
"""Below it, a joint is more likely than not to be over 10 cm off, and its angles are left out."""
CLEAR = 2.0
"""How many times its error a difference must be, before it counts as one."""

_RESOLVED = 0.65  # the median confidence at a distance, below which a limb has no angles there
_ALIKE = 0.4  # metres of distance, either way, over which that median is taken

# Each figure's error where the tracker is sure, and what a confidence of 0.75 adds in quadrature.
# `benchmarks/clinical.py` prints how many figures lie within these.
_ERRORS = {
    **{"knee": (5, 14), "hip": (5, 11), "hip_flexion": (6, 14), "hip_abduction": (6, 12)},
    **{"ankle": (8, 12), "knee_valgus": (8, 12), "elbow": (8, 24), "shoulder": (4, 9)},
    **{"shoulder_flexion": (5, 12), "shoulder_abduction": (4.5, 10), "shoulder_plane": (10, 20)},
    **{"trunk_lean": (4, 11), "trunk_side_lean": (2.5, 7), "trunk_rotation": (9, 24)},
    **{"pelvis_tilt": (5, 11), "pelvis_obliquity": (4, 8), "pelvis_rotation": (12, 40)},
    **{"speed": (0.006, 0.02), "cadence": (0.7, 5), "step_time": (0.008, 0.04)},
    **{"step_length": (0.008, 0.035), "step_width": (0.011, 0.03), "stride_time": (0.007, 0.045)},
    **{"stride_length": (0.007, 0.06), "stance": (0.9, 3.5), "swing": (0.9, 3.5)},
    **{"double_support": (1.5, 5), "transfer_time": (0.08, 0.1), "transfer_speed": (0.06, 0.18)},
    **{"test_time": (0.1, 0.15), "phase_time": (0.2, 0.4)},
    **{"sway_forward_rms": (0.001, 0.008), "sway_sideways_rms": (0.0007, 0.004)},
    **{"sway_mean_speed": (0.002, 0.02), "sway_area": (0.0001, 0.001)},
}
# Those that are for 30 frames a second, and grow with the root of the time between frames.
_TIMED = {"cadence", "step_time", "stride_time", "stance", "swing", "double_support"}

Figures = dict[str, Any]


def error_of(figure: str, doubt: float, interval: float) -> float:
    """What two in three such figures are within, in the figure's unit.

    Args:
        doubt: One minus the mean confidence of the joints behind it.
        interval: Seconds from frame to frame.
    """
    sure, unsure = _ERRORS[figure]
    coarseness = max(30 * interval, 1) if figure in _TIMED else 1
    return math.sqrt(sure**2 * coarseness + unsure**2 * max(doubt, 0) / 0.25)


def is_resolved(confidence: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """`(n,)`: whether the camera can make a limb out at each frame's distance.

    Where it mostly cannot, the frames that happen to be confident are as wrong as the others.
    """
    resolved, bands = np.zeros(len(confidence), bool), np.round(distances, 1)
    for band in np.unique(bands[np.isfinite(bands)]):
        alike = confidence[(np.abs(distances - band) <= _ALIKE) & (confidence > 0)]
        resolved[bands == band] = len(alike) and np.median(alike) >= _RESOLVED
    return resolved


def rounded(numbers: Any, digits: int = 3) -> Any:
    """A float or a list of them, with None for what is missing."""
    values = np.round(np.asarray(numbers, float), digits) + 0.0
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def mean_and_sd(numbers: Any) -> tuple[np.ndarray, np.ndarray]:
    """Along the first axis, of those that are known. A standard deviation takes three."""
    values = np.asarray(numbers, float)
    count = np.isfinite(values).sum(axis=0)
    mean = np.nansum(values, axis=0) / np.where(count, count, np.nan)
    squares = np.nansum((values - mean) ** 2, axis=0)
    return mean, np.sqrt(squares / np.where(count > 2, count - 1, np.nan))


def error_of_difference(*means: tuple[Any, Any, int]) -> float:
    """From each mean's own error, and the standard deviation and count of the values behind it.

    It is NaN if any of those is unknown, so two or three steps never make an asymmetry.
    """
    errors, sds, counts = np.array(means, float).T
    return float(np.sqrt(np.sum(errors**2 + sds**2 / np.maximum(counts, 1))))


def compared(left: float, right: float, error: float, digits: int, least: float = 0.0) -> Figures:
    """Left against right, where `error` is that of their difference.

    There is no symmetry index if both are under `least`, or if their mean is lost in the error.
    """
    mean = (left + right) / 2
    has_index = max(left, right) >= least and mean > np.fmax(CLEAR * error, 0)
    return {
        "left": rounded(left, digits),
        "right": rounded(right, digits),
        "difference": rounded(left - right, digits),
        "symmetry_index": rounded(100 * (left - right) / mean, 1) if has_index else None,
        "error": rounded(error, digits),
    }
