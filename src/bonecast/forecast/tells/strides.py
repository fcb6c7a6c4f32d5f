"""Made-up walks, runs and lunges, whose every step begins much as a kick does."""

from functools import cache

import numpy as np

from bonecast.forecast.tells.model import history_at, read_path
from bonecast.geometry.rotations import unit
from bonecast.scene.skeleton import REST_POSE, both

RATE = 30
_LEG, _ARM = 0.825, 0.5  # metres, in `REST_POSE`
_WAIT = 1.0  # seconds of standing before the first step
_REPEATED = 0.6  # the share of lunges that follow another


@cache
def stride_paths() -> np.ndarray:
    """The paths at some moments of many strides, which are the same every time."""
    rng, paths = np.random.default_rng(0), []
    for _ in range(120):
        poses = _stride(rng) * (1, -1, -1)
        times, first = np.arange(len(poses)) / RATE, round(_WAIT * RATE) + rng.integers(2, 6)
        paths += [read_path(history_at(times, poses, n)) for n in range(first, len(poses), 4)]
    return np.array(paths)


def _stride(rng: np.random.Generator) -> np.ndarray:
    """`(frames, 20, 3)` at `RATE`: somebody stands, and sets off. y is up and z is forward."""
    is_lunge = rng.random() < 0.6
    count, beat = (1, rng.uniform(0.4, 0.8)) if is_lunge else (5, rng.uniform(0.3, 0.6))
    length = rng.uniform(0.4, 0.95)
    bearing = rng.normal(0, 0.6 if is_lunge else 0.15)
    way, first = np.array([np.sin(bearing), 0, np.cos(bearing)]), rng.integers(2)
    beats = (np.arange(round((_WAIT + (count + 0.3) * beat) * RATE)) / RATE - _WAIT) / beat
    if is_lunge and rng.random() < _REPEATED:  # the wait is spent coming back from the last one
        back = -(beats + rng.uniform(0.1, 0.7) / beat) * rng.uniform(0.8, 1.3)
        beats = np.maximum(beats, back.clip(max=1.4))

    # Each foot swings in every other beat, and lands a step ahead of the other.
    travel, lift = np.zeros((2, len(beats), 2))
    for step in range(count):
        share = (beats - step).clip(0, 1)
        travel[:, (first + step) % 2] += min(step + 1, 2) * length * (1 - np.cos(np.pi * share)) / 2
        lift[:, (first + step) % 2] += np.sin(np.pi * share**0.7)
    up = np.array([0, 1.0, 0])
    ankles = REST_POSE[both("ankle")] + travel[..., None] * way
    ankles += lift[..., None] * up * rng.uniform(0.05, 0.12 if is_lunge else 0.12 / beat)
    sway = np.sin(np.pi * (beats + 0.4).clip(0, count)) * (2 * first - 1) * rng.uniform(0.01, 0.05)
    sunk = (
        rng.uniform(0.05, 0.3) * (beats - 0.4).clip(0, 1) if is_lunge else 0.06 * beats.clip(0, 1)
    )
    shift = np.outer(travel.mean(axis=1), way) + np.outer(sway, [1, 0, 0]) - np.outer(sunk, up)

    poses = REST_POSE + shift[:, None]
    legs = ankles - poses[:, both("hip")]
    slack = np.sqrt((_LEG**2 - (legs**2).sum(axis=2, keepdims=True)).clip(0)) / 2
    poses[:, both("knee")] = ankles - legs / 2 + slack * unit(np.cross(legs, [1.0, 0, 0]))
    poses[:, both("foot")] = ankles + REST_POSE[both("foot")] - REST_POSE[both("ankle")]
    poses[:, both("ankle")] = ankles
    swing = (travel[:, ::-1] - travel) * rng.uniform(0, 0.7)
    arms = np.stack([0 * swing, -np.cos(swing), np.sin(swing)], axis=2) * _ARM
    for name, reach in (("elbow", 0.5), ("wrist", 1.0), ("hand", 1.15)):
        poses[:, both(name)] = poses[:, both("shoulder")] + reach * arms
    return poses
