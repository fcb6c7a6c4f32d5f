"""The calibrated chance that a skeleton is a person, as log-odds.

A network's own score is too ready to see somebody in a sofa, or in a stereo camera's ripples. So a
logistic regression also weighs how sure the joints are and how many are seen, how many pixels voted
for the chest, and the posture. `bonecast train` fits it on rendered scenes.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bonecast.detection.measurements import joint_gap
from bonecast.jit import inline, kernel
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, both

SURE, UNLIKELY = 4.0, -3.0
"""The log-odds from which a track is confirmed, and at which it is dropped. Raising the first
delays more newcomers, real or not. Raising the second ends ghosts sooner, and loses people who are
half hidden."""

FEATURES = ("offset", "score", "good_joints", "support", "upright", "seated", "seen")
SHIPPED = Path(__file__).parents[1] / "data" / "calibration.json"
_PELVIS, _NECK = JOINTS.index("pelvis"), JOINTS.index("neck")
_HIPS, _KNEES = np.array(both("hip")), np.array(both("knee"))


class Calibration(NamedTuple):
    """Each has weights for the `FEATURES`: a row for all of a network's stages, then one for the
    fast preset's.

    Attributes:
        search: For what the refiner makes of a candidate.
        follower: For what the follower makes of a pose.
        found: For the chance that a search finds somebody who is followed in that pose.
    """

    search: np.ndarray
    follower: np.ndarray
    found: np.ndarray

    def to_json(self) -> str:
        return json.dumps({name: rows.round(3).tolist() for name, rows in self._asdict().items()})

    @classmethod
    def parse(cls, text: str) -> "Calibration":
        """Raises ValueError unless the kernels can use it."""
        stored = json.loads(text)
        try:
            weights = np.array([stored[name] for name in cls._fields], float)
        except TypeError:
            weights = np.zeros(0)
        if weights.shape[1:] != (2, len(FEATURES)) or not np.isfinite(weights).all():
            raise ValueError("its calibration is malformed")
        return cls(*weights)


@cache
def shipped_calibration() -> Calibration:
    return Calibration.parse(SHIPPED.read_text(encoding="utf-8"))


@kernel
def calibrate(weights: np.ndarray, measurements: np.ndarray) -> None:
    """Give each measurement its `log_odds`, from one row of a `Calibration`."""
    table = features(measurements)
    for n in range(len(measurements)):
        total = 0.0 if measurements[n]["score"] > 0 else -np.inf
        for column in range(len(weights)):
            total += weights[column] * table[n, column]
        measurements[n]["log_odds"] = max(total, -3 * SURE)


@kernel
def features(measurements: np.ndarray) -> np.ndarray:
    """`(measurements, FEATURES)`."""
    table = np.empty((len(measurements), len(FEATURES)))
    for n in range(len(measurements)):
        one, row = measurements[n], table[n]
        pose = one["positions"]
        row[0], row[1] = 1.0, _logit(one["score"])
        row[2] = _logit(one["good_joints"] / JOINT_COUNT)
        row[3] = np.log(one["support"]) if one["support"] > 0 else 0.0
        row[4] = upright(pose)
        straightest = max(_along_trunk(pose, 0), _along_trunk(pose, 1))
        row[5] = max(row[4], 0.0) * (1 - max(straightest, 0.0))
        seen = 1.0
        for joint in range(JOINT_COUNT):
            seen += one["seen"][joint]
        row[6] = np.log(seen / JOINT_COUNT)
    return table


@kernel
def upright(pose: np.ndarray) -> float:
    """The cosine between a pose's trunk and the vertical of the image where it is."""
    x, y, z = pose[1, 0], pose[1, 1], pose[1, 2]
    level = x * x + z * z
    across = x * (pose[_PELVIS, 0] - pose[_NECK, 0]) + z * (pose[_PELVIS, 2] - pose[_NECK, 2])
    down = level * (pose[_PELVIS, 1] - pose[_NECK, 1]) - y * across
    return down / (np.sqrt(level * (level + y * y)) * joint_gap(pose, _PELVIS, pose, _NECK) + 1e-9)


@inline
def _along_trunk(pose: np.ndarray, side: int) -> float:
    """The cosine between the trunk and one thigh."""
    hip, knee, product = _HIPS[side], _KNEES[side], 0.0
    for axis in range(3):
        product += (pose[knee, axis] - pose[hip, axis]) * (pose[_PELVIS, axis] - pose[_NECK, axis])
    lengths = joint_gap(pose, knee, pose, hip) * joint_gap(pose, _PELVIS, pose, _NECK)
    return product / (lengths + 1e-9)


@inline
def _logit(chance: float) -> float:
    return np.log((chance + 1e-3) / (1 - chance + 1e-3))
