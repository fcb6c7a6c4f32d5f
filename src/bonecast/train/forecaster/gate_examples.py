"""Training examples for the gate: long runs of motion, as a predictor forecasts them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bonecast.forecast.features import LAGS, RATE, extract_features
from bonecast.forecast.forecaster import Forecaster
from bonecast.forecast.gate import gather_evidence
from bonecast.forecast.history import REMEMBERED
from bonecast.forecast.neighbours import find_neighbours, padded
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.train.forecaster.examples import augment, degrade, examples_at, resampled, segment

_TAKEN, _JOINTS_TAKEN = 0.25, 6  # the share of a run's frames, and the joints of each
_TRACKED_SHARE = 0.4
_REPEATED_SHARE = 0.15  # more follows exercises closer, and trusts chance likenesses too
_NONE_UNKNOWN = np.zeros(JOINT_COUNT, bool)


class GateExamples(NamedTuple):
    """One joint at one moment in each row. The first three are `Evidence`."""

    inputs: np.ndarray
    errors: np.ndarray
    offsets: np.ndarray
    forecasts: np.ndarray  # (n, 3, knots, 3): the moves, deviations and stretches to correct
    moves: np.ndarray  # (n, knots, 3): the true displacements
    weights: np.ndarray  # (n, knots), as in `Examples`


def draw_gate_examples(
    forecaster: Forecaster,
    captures: list[np.ndarray],
    tracked: list[np.ndarray],
    count: int,
    seed: int,
    report: Callable[[int, int], None],
) -> GateExamples:
    """At least `count` examples, from `captures` with a tracker's faults added, and `tracked`."""
    rng, parts, total = np.random.default_rng(seed), [], 0
    while total < count:
        is_tracked = not captures or (bool(tracked) and rng.random() < _TRACKED_SHARE)
        motion = _long_run(rng, tracked if is_tracked else captures, is_tracked)
        frames = rng.permutation(len(motion) - 1)[: round(_TAKEN * len(motion))]
        joints = np.argsort(rng.random((len(frames), JOINT_COUNT)))[:, :_JOINTS_TAKEN]
        if part := gate_examples_at(forecaster, motion, frames, joints):
            parts.append(part)
            total += len(part.inputs)
            report(min(total, count), count)
    return GateExamples(*map(np.concatenate, zip(*parts, strict=True)))


def gate_examples_at(
    forecaster: Forecaster, motion: np.ndarray, frames: np.ndarray, joints: np.ndarray
) -> GateExamples | None:
    """Of `joints[n]` at `frames[n]`, for those frames that have neighbours."""
    motion = (motion - motion[0, 0]).astype(np.float32)
    targets, by_joint, rows = examples_at(motion, frames), motion.transpose(1, 2, 0).copy(), []
    for n, (frame, taken) in enumerate(zip(frames, joints, strict=True)):
        window = motion[(frame - LAGS).clip(0)]
        features = extract_features(window[None], np.array([1 / RATE]), frames[n : n + 1] / RATE)
        past = padded(by_joint[..., max(frame - REMEMBERED, 0) : frame + 1])
        if neighbours := find_neighbours(past, window, features.rotations[0], _NONE_UNKNOWN):
            output = forecaster(features)
            evidence = gather_evidence(past, neighbours, output.moves, output.deviations)
            forecasts = np.array(output, np.float32).transpose(2, 0, 1, 3)
            columns = (*evidence, forecasts, targets.moves[n])
            rows.append([*(c[taken] for c in columns), targets.weights[[n] * len(taken)]])
    return GateExamples(*map(np.concatenate, zip(*rows, strict=True))) if rows else None


def _long_run(rng: Generator, runs: list[np.ndarray], is_tracked: bool) -> np.ndarray:
    """Motion capture has few long exercises, so some are made up, as from any short run."""
    shares = np.fromiter(map(len, runs), float) ** 0.7
    run = runs[rng.choice(len(runs), p=shares / shares.sum())]
    if (not is_tracked and rng.random() < _REPEATED_SHARE) or len(run) < 2 * RATE:
        motion = np.concatenate([_repeated(rng, run) for _ in range(rng.integers(1, 3))])
    else:
        motion = segment(rng, run, is_tracked, REMEMBERED)
    motion = augment(rng, motion, calm=0.1 if is_tracked else 0.25)
    return motion if is_tracked or rng.random() < 0.2 else degrade(rng, motion)


def _repeated(rng: Generator, run: np.ndarray) -> np.ndarray:
    """An exercise: part of `run` to and fro, never quite at the same pace, reach or posture."""
    length = min(int(rng.integers(8, 45)), len(run) - 1)
    starts = rng.integers(len(run) - length, size=3)
    ends = run[np.array([starts, starts + length])]
    about_pelvis = ends - ends[:, :, :1]
    start = starts[np.abs(about_pelvis[1] - about_pelvis[0]).sum(axis=(1, 2)).argmax()]
    period = length * rng.uniform(2, 4)
    frames = int(min(period * rng.uniform(2, 8), REMEMBERED / 2)) + RATE
    sloppiness = np.exp(rng.uniform(-1.5, 0.5))

    def drift(*shape: int) -> np.ndarray:
        knots = rng.normal(0, sloppiness, (int(2 * frames / period) + 2, *shape))
        return resampled(knots, 2 * np.arange(frames) / period)

    phases = np.cumsum(np.exp(0.2 * drift(1, 1)[:, 0, 0])) * 2 * np.pi / period
    swing = np.cos(phases + rng.uniform(0, 2 * np.pi)) * (1 + 0.1 * drift(1, 1)[:, 0, 0])
    if rng.random() < 0.4:  # with a rest at either end
        swing = np.tanh(2 * swing)
    motion = resampled(run, (start + length * (1 - swing) / 2).clip(0, len(run) - 1))
    limbs = np.repeat(drift(5, 3), 4, axis=1) * np.tile([0.004, 0.012, 0.02, 0.024], 5)[:, None]
    return (motion + limbs + 0.015 * drift(1, 3) - run[start, 0] * (1, 0, 1)).astype(np.float32)
