"""The dense network, on ONNX Runtime, and the grouping of its votes into people.

`train/dense/network.py` defines it. It gives a few hundred voters: cells of the working image, each
with a whole skeleton for the person whom it shows. Voters that agree on a trunk are one person,
whose joints are the weighted means of their votes.
"""

import json
import os
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bonecast.jit import inline, kernel
from bonecast.scene.skeleton import JOINT_COUNT, TRUNK_JOINTS
from bonecast.system.errors import BonecastError

# ONNX Runtime makes a device id and an uploader as it is imported, before it can be asked not to.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

SHIPPED = Path(__file__).parents[1] / "data" / "dense.onnx"
FORMAT = 1
FEATURES = ("offset", "presence", "voters", "spread", "good_joints", "crowding", "distance")
"""What a group's log-odds of being a person are a weighted sum of."""

GROUP = np.dtype(
    [
        ("positions", float, (JOINT_COUNT, 3)),
        ("confidence", float, JOINT_COUNT),
        ("spreads", float, JOINT_COUNT),  # the metres by which its votes expect to miss
        ("features", float, len(FEATURES)),
    ],
    align=True,
)

_MAX_BYTES = 1e8
_FIX = "give a file from `bonecast train --only dense`"
_LEAST_CHANCE = 0.2  # of a voter that counts
_SAME_TRUNK = 0.15
"""Metres within which two groups' trunks are one person's. Higher joins those who embrace."""
_LENIENCE = 1.5
"""Its own spreads by which a voter may differ from a group. Higher hides people behind others."""


class Votes(NamedTuple):
    """The network's outputs. Each has a row for each voter, and most have an entry a joint."""

    anchors: Any  # the voter's own place
    logits: Any  # of showing a person
    joints: Any
    spreads: Any  # the metres by which the vote expects to miss
    weights: Any  # in the mean of one person's votes
    confidence: Any  # the logit that this mean is within 10 cm


class DenseModel:
    """The contents of an ONNX file, ready to run on one thread.

    Attributes:
        calibration: The weights of the `FEATURES`.
        recipe: How it was trained.
    """

    def __init__(self, content: bytes, name: object) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # for Windows builds that ignore the variable
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception:  # its errors share no narrower base
            raise BonecastError(f"{name} is damaged, or no ONNX file; {_FIX}") from None
        notes = self._session.get_modelmeta().custom_metadata_map
        if "bonecast_dense" not in notes:
            raise BonecastError(f"{name} is not a dense network of Bonecast's; {_FIX}")
        if notes["bonecast_dense"] != str(FORMAT):
            raise BonecastError(f"{name} has a newer format than {FORMAT}; upgrade Bonecast")
        try:
            self.calibration = np.array(json.loads(notes["calibration"]), float)
            self.recipe: dict[str, Any] = json.loads(notes["recipe"])
            np.asarray_chkfinite(self.calibration.reshape(len(FEATURES)))
        except (KeyError, TypeError, ValueError):
            raise BonecastError(f"{name} is damaged (its notes are malformed); {_FIX}") from None

    @staticmethod
    def load(path: str | os.PathLike[str] = SHIPPED) -> "DenseModel":
        path = Path(path)
        if not path.is_file():
            raise BonecastError(f"there is no dense network {path}; {_FIX}")
        status = path.stat()
        if status.st_size > _MAX_BYTES:
            raise BonecastError(f"{path} is larger than {_MAX_BYTES / 1e6:.0f} MB; {_FIX}")
        return _loaded(path.resolve(), status.st_mtime_ns)

    def votes(self, image: np.ndarray, centre: tuple[float, float]) -> Votes:
        """For a working image with its rim, and its principal point."""
        depth = np.multiply(image, np.float32(0.001), dtype=np.float32)
        inputs = {"depth": depth, "centre": np.array(centre, np.float32)}
        return Votes(*self._session.run(list(Votes._fields), inputs))

    def groups(self, image: np.ndarray, centre: tuple[float, float]) -> np.ndarray:
        """A `GROUP` for everything that may be a person, in the working camera's axes."""
        return grouped(*self.votes(image, centre))


def is_dense_file(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() == ".onnx"


@lru_cache(maxsize=4)
def _loaded(path: Path, _modified: int) -> DenseModel:
    return DenseModel(path.read_bytes(), path)


@kernel
def grouped(
    anchors: np.ndarray,
    logits: np.ndarray,
    joints: np.ndarray,
    spreads: np.ndarray,
    weights: np.ndarray,
    confidence: np.ndarray,
) -> np.ndarray:
    """`Votes` as `GROUP`s, the one with the surest voter first."""
    chances = np.empty(len(logits))
    for voter in range(len(logits)):
        chances[voter] = 1 / (1 + np.exp(-logits[voter]))
    members, count = _membership(chances, joints, spreads)
    groups, totals = np.zeros(count, GROUP), np.zeros((count, JOINT_COUNT + 1))
    for voter in range(len(logits)):
        if members[voter] < 0:
            continue
        group, total, chance = groups[members[voter]], totals[members[voter]], chances[voter]
        total[JOINT_COUNT] += chance
        group["features"][1] += chance * min(logits[voter], 8.0)
        group["features"][6] += chance * np.log(anchors[voter, 2])
        for joint in range(JOINT_COUNT):
            weight = chance * weights[voter, joint]
            total[joint] += weight
            group["confidence"][joint] += weight * confidence[voter, joint]
            group["spreads"][joint] += weight * spreads[voter, joint]
            for axis in range(3):
                group["positions"][joint, axis] += weight * joints[voter, joint, axis]
    for n in range(count):
        group, total, features = groups[n], totals[n], groups[n]["features"]
        for joint in range(JOINT_COUNT):
            group["confidence"][joint] = 1 / (
                1 + np.exp(-group["confidence"][joint] / total[joint])
            )
            group["spreads"][joint] /= total[joint]
            for axis in range(3):
                group["positions"][joint, axis] /= total[joint]
            features[3] += np.log(group["spreads"][joint] / 0.1) / JOINT_COUNT
            features[4] += group["confidence"][joint] / JOINT_COUNT
        features[0], features[2] = 1.0, np.log(total[JOINT_COUNT] / 20)
        features[1] /= total[JOINT_COUNT]
        features[6] = features[6] / total[JOINT_COUNT] - 1
    for n in range(count):  # a few voters beside many are mostly the same person's strays
        for other in range(count):
            gap = _gap(groups[n]["positions"], groups[other]["positions"])
            share = 1 / (1 + totals[n, JOINT_COUNT] / totals[other, JOINT_COUNT])
            crowding = share * share * np.exp(-gap / 0.4) * (other != n)
            groups[n]["features"][5] = max(groups[n]["features"][5], crowding)
    return groups


@kernel
def _membership(
    chances: np.ndarray, joints: np.ndarray, spreads: np.ndarray
) -> tuple[np.ndarray, int]:
    """Each voter's group, or -1, and the number of groups.

    The surest voter who is left starts a group, whose trunk shifts to the mean of those that agree
    with it. At the end, each voter goes to the nearest trunk.
    """
    size = len(chances)
    doubts, pulls = np.zeros(size), np.zeros(size)
    for voter in range(size):
        for joint in range(TRUNK_JOINTS):
            doubts[voter] += spreads[voter, joint] / TRUNK_JOINTS
        pulls[voter] = chances[voter] / doubts[voter] ** 2 * (chances[voter] > _LEAST_CHANCE)
    trunks, left, count = np.zeros((size, TRUNK_JOINTS, 3), np.float32), pulls.copy(), 0
    for _ in range(size):
        seed, trunk = 0, trunks[count]
        for voter in range(size):
            seed = voter if left[voter] > left[seed] else seed
        if not left[seed] > 0:
            break
        _shift(joints[seed], joints, pulls, trunk)
        _shift(trunk, joints, pulls, trunk)
        _shift(trunk, joints, pulls, trunk)
        left[seed] = 0
        for voter in range(size):
            left[voter] *= _gap(joints[voter], trunk) > max(_SAME_TRUNK, _LENIENCE * doubts[voter])
        is_new = True
        for other in range(count):
            is_new &= _gap(trunks[other], trunk) > _SAME_TRUNK
        count += is_new
    members, numbers, used = np.full(size, -1), np.full(count, -1), 0
    for voter in range(size):
        nearest = np.inf
        for group in range(count):
            gap = _gap(joints[voter], trunks[group])
            if gap < nearest and pulls[voter] > 0:
                nearest, members[voter] = gap, group
        if members[voter] >= 0:
            numbers[members[voter]] = 0
    for group in range(count):  # some may have lost all their voters
        numbers[group], used = used, used + (numbers[group] == 0)
    for voter in range(size):
        members[voter] = numbers[members[voter]] if members[voter] >= 0 else -1
    return members, used


@kernel
def _shift(start: np.ndarray, joints: np.ndarray, pulls: np.ndarray, trunk: np.ndarray) -> None:
    """Make `trunk` the mean of the votes near `start`: one step of mean shift."""
    mean, total = np.zeros((TRUNK_JOINTS, 3)), 1e-9
    for voter in range(len(pulls)):
        pull = pulls[voter] * max(1 - (_gap(joints[voter], start) / _SAME_TRUNK) ** 2, 0.0)
        total += pull
        for joint in range(TRUNK_JOINTS):
            for axis in range(3):
                mean[joint, axis] += pull * joints[voter, joint, axis]
    for joint in range(TRUNK_JOINTS):
        for axis in range(3):
            trunk[joint, axis] = mean[joint, axis] / total


@inline
def _gap(one: np.ndarray, other: np.ndarray) -> float:
    """The mean metres between the joints of two poses' trunks."""
    total = 0.0
    for joint in range(TRUNK_JOINTS):
        x, y = one[joint, 0] - other[joint, 0], one[joint, 1] - other[joint, 1]
        total += np.sqrt(x * x + y * y + (one[joint, 2] - other[joint, 2]) ** 2)
    return total / TRUNK_JOINTS
