"""Fit the chance that a measurement is a person, on scenes that the networks have not seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bonecast.detection.calibration import FEATURES, Calibration, features, shipped_calibration
from bonecast.detection.detector import LEAST_SCORE, Detector
from bonecast.detection.forest.search import Sampling
from bonecast.detection.forest.working_image import resampled, with_rim
from bonecast.detection.forest_output import run_forest
from bonecast.detection.measurements import MEASUREMENT, is_duplicate
from bonecast.detection.model import Model
from bonecast.detection.presets import PRESETS
from bonecast.scene.limits import MAX_FAR
from bonecast.train.synth.all_views import AllViews
from bonecast.train.synth.assets import Assets
from bonecast.train.synth.mountings import AnyMounting
from bonecast.train.synth.scenes import SceneMaker, Shot

_ON_PERSON = 0.4  # metres within which half of a skeleton's joints lie, if it is somebody's
_NOTICEABLE = 0.03  # square metres that show of somebody who is there
_TILTED_COUNT = 0.5  # of somebody who lies or bends, since scenes have far more such than life
_FOLLOWED_FRAMES = 3  # for which the follower can settle on a person, or on a chair


class Examples(NamedTuple):
    """For one row of a `Calibration`."""

    measurements: np.ndarray
    labels: np.ndarray


def make_examples(
    assets: Assets, seed: tuple[int, ...], scenes: int, model: Model
) -> dict[tuple[str, int], Examples]:
    """For each kind of measurement and its row. The seed's last number chooses the scenes' kind."""
    kind = seed[-1] % 4
    maker = SceneMaker(assets, seed, staged=kind == 0) if kind < 2 else AllViews(assets, seed)
    if kind == 3:
        maker = AnyMounting(assets, seed, absence=0.15, levelled=True)
    detectors = [Detector(model, PRESETS[name]) for name in ("default", "fast")]
    parts: dict[tuple[str, int], list[Examples]] = {}
    for _ in range(scenes):
        shot = maker.shot()
        for row, detector in enumerate(detectors):
            for name, examples in _measure(shot, detector).items():
                parts.setdefault((name, row), []).append(examples)
    return {key: _joined(examples) for key, examples in parts.items()}


def fit_calibration(shards: Sequence[dict[tuple[str, int], Examples]]) -> Calibration:
    """With few examples, or none, a row stays near that of the shipped model."""
    fitted = Calibration(*np.array(shipped_calibration()))
    for name, row in shards[0]:
        measurements, labels = _joined([shard[name, row] for shard in shards])
        weights = getattr(fitted, name)
        inputs, counts = features(measurements), np.ones(len(labels))
        if name == "search":
            counts[labels & (inputs[:, FEATURES.index("upright")] < 0.5)] = _TILTED_COUNT
        weights[row] = logistic_regression(inputs, labels, counts, weights[row])
    return fitted


def logistic_regression(
    inputs: np.ndarray, labels: np.ndarray, counts: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """The weights of `(examples, features)` inputs, by Newton's method, drawn towards `prior`."""
    weights, pull = np.zeros(len(prior)), 1.0
    for _ in range(30):
        chances = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)
        curvature = (inputs.T * counts * chances * (1 - chances)) @ inputs + pull * np.eye(
            len(weights)
        )
        slope = inputs.T @ (counts * (labels - chances)) + pull * (prior - weights)
        weights += np.linalg.solve(curvature, slope)
    return weights


def _measure(shot: Shot, detector: Detector) -> dict[str, Examples]:
    """A search, and the follower from its ghosts and from everybody's place, even if they left."""
    centre, sampling = (shot.camera.cx + 1, shot.camera.cy + 1), detector.preset.spacings
    found = run_forest(
        detector.forest, with_rim(shot.depth), centre, MAX_FAR, Sampling.every(*sampling)
    )
    trials = [(n, LEAST_SCORE, LEAST_SCORE) for n in range(len(found.candidates.chests))]
    skeletons = detector.refined(found, trials)
    skeletons = np.sort(skeletons[skeletons["score"] > 0], order="score")[::-1]
    poses = skeletons["positions"]
    is_double = [any(is_duplicate(p, q) for q in poses[:n]) for n, p in enumerate(poses)]
    skeletons = skeletons[~np.array(is_double, bool)]
    owners = _owners(shot, skeletons)
    examples = {"search": Examples(skeletons, owners >= 0)}
    if detector.model.follower is None:
        return examples
    starts = np.zeros(len(shot.joints), MEASUREMENT)
    starts["positions"], starts["confidence"] = shot.joints, 0.9
    ghosts = skeletons[(owners < 0) & (skeletons["score"] > 0.5)]
    followed = np.concatenate([starts, ghosts], dtype=MEASUREMENT)
    image = resampled(with_rim(shot.depth, fill=False), centre)
    frames = []
    for _ in range(_FOLLOWED_FRAMES):
        detector.follow(image, followed)
        frames.append(followed[followed["score"] > 0])
    followed = np.concatenate(frames[::2], dtype=MEASUREMENT)
    is_person = _gaps(followed, _present(shot)).min(axis=1, initial=np.inf) < _ON_PERSON
    likely = skeletons["positions"][skeletons["score"] > 0.5]
    is_found = _gaps(followed, likely).min(axis=1, initial=np.inf) < _ON_PERSON
    examples["follower"] = Examples(followed, is_person)
    examples["found"] = Examples(followed[is_person], is_found[is_person])
    return examples


def _present(shot: Shot) -> np.ndarray:
    return shot.joints[shot.adult_areas() > _NOTICEABLE]


def _gaps(measurements: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """`(measurements, poses)`: the median distance between their joints."""
    return np.median(np.linalg.norm(measurements["positions"][:, None] - poses, axis=3), axis=2)


def _owners(shot: Shot, skeletons: np.ndarray) -> np.ndarray:
    """Each skeleton's person, or -1. A person has only the first that lies on them."""
    owners = np.full(len(skeletons), -1)
    for n, gaps in enumerate(_gaps(skeletons, _present(shot))):
        gaps[owners[owners >= 0]] = np.inf
        if gaps.min(initial=np.inf) < _ON_PERSON:
            owners[n] = gaps.argmin()
    return owners


def _joined(parts: list[Examples]) -> Examples:
    measurements, labels = zip(*parts, strict=True)
    return Examples(np.concatenate(measurements, dtype=MEASUREMENT), np.concatenate(labels))
