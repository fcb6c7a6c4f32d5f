"""Figures as plain data for JSON. Degrees, metres and seconds; None is unknown."""

from typing import Any

import numpy as np

from bonecast.report.trust import CLEAR

Figures = dict[str, Any]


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
