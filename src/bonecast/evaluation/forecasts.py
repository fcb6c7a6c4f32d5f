"""Measure a predictor against what really came next."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from bonecast.forecast.predictor import Predictor
from bonecast.scene.track import Track

HORIZONS = (0.1, 0.2, 0.3, 0.5)
WARM_UP = 0.5  # seconds that a predictor sees before it is scored
_WIDEST_GAP = 0.25  # seconds between two frames, for the truth to be read between them
_SLACK = 1e-4  # seconds, for rounded timestamps


def mean_errors(
    predictor: Predictor, tracks: Iterable[Track], horizons: Sequence[float] = HORIZONS
) -> np.ndarray:
    """For each horizon, the mean distance in metres from the truth; NaN if none can be judged."""
    totals, counts = np.zeros((2, len(horizons)))
    for truths in _replay(predictor, tracks, horizons):
        guesses = np.array([predictor.predict(horizon) for horizon in horizons])
        errors = np.linalg.norm(guesses - truths, axis=2)
        totals += np.nansum(errors, axis=1)
        counts += np.isfinite(errors).sum(axis=1)
    return totals / np.where(counts, counts, np.nan)


def coverage(
    predictor: Predictor, tracks: Iterable[Track], horizons: Sequence[float] = HORIZONS
) -> np.ndarray:
    """For each horizon, the share of joints that came to lie in their 90% regions."""
    inside, counts = np.zeros((2, len(horizons)))
    for truths in _replay(predictor, tracks, horizons):
        for n, (horizon, truth) in enumerate(zip(horizons, truths, strict=True)):
            inside[n] += predictor.forecast(horizon).contains(truth).sum()
        counts += np.isfinite(truths[..., 0]).sum(axis=1)
    return inside / np.where(counts, counts, np.nan)


def _replay(
    predictor: Predictor, tracks: Iterable[Track], horizons: Sequence[float]
) -> Iterator[np.ndarray]:
    """Feed the predictor, and after each frame that counts, give the true future poses.

    They are NaN for joints that are missing then or now.
    """
    for track in tracks:
        times, positions = track.times, track.positions
        predictor.reset()
        for time, pose in zip(times.tolist(), positions, strict=True):
            if time + max(horizons) > times[-1] + _SLACK:
                break
            predictor.update(pose, time)
            if time >= times[0] + WARM_UP - _SLACK:
                yield np.array([_pose_at(times, positions, time + h) for h in horizons]) + 0 * pose


def _pose_at(times: np.ndarray, positions: np.ndarray, time: float) -> np.ndarray:
    later = min(int(np.searchsorted(times, time - _SLACK)), len(times) - 1)
    if times[later] <= time + _SLACK:
        return positions[later]
    gap = times[later] - times[later - 1]
    share = (time - times[later - 1]) / gap if gap <= _WIDEST_GAP else np.nan
    return positions[later - 1] + share * (positions[later] - positions[later - 1])
