"""Compare skeletons and part maps with the truth."""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from bonecast.scene.body import Body
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, PART_COUNT, PARTS

HIT = 0.1  # metres
_SAME_PERSON = 0.6  # the median distance between joints beyond which a body is somebody else
# Label sets place the same joint differently, the chest most of all. So much is forgiven.
_MAX_OFFSET = np.array([0.25 if joint == "chest" else 0.12 for joint in JOINTS])


class JointScores:
    """A missed person's joints all count as wrong. Unlabelled joints do not count."""

    def __init__(self) -> None:
        self._rows = array("f")  # for each body and joint: error x, y, z, confidence, seen, ghost
        self._wanted = np.zeros(JOINT_COUNT, dtype=int)
        self._frames = self._people = 0

    def add(self, scene: Scene, truth: np.ndarray) -> None:
        """Score a scene against `(people, 20, 3)` true joints in the camera's axes."""
        bodies = scene.in_space("camera").bodies
        truth = truth[~np.isnan(truth).all(axis=(1, 2))]
        self._frames += 1
        self._people += len(truth)
        self._wanted += (~np.isnan(truth[..., 0])).sum(axis=0)
        matches = match(bodies, truth)
        for number, body in enumerate(bodies):
            ghost = number not in matches
            errors = body.positions - (np.nan if ghost else truth[matches[number]])
            row = np.column_stack([errors, body.confidence, body.seen, np.full(JOINT_COUNT, ghost)])
            self._rows.extend(row.ravel())

    def figures(self) -> dict[str, Any]:
        if not self._frames:
            return {}
        rows = np.array(self._rows).reshape(-1, JOINT_COUNT, 6)
        errors, confidence = rows[..., :3], rows[..., 3]
        seen, ghost = rows[..., 4] > 0, rows[..., 5] > 0
        figures: dict[str, Any] = {"ghosts_per_frame": _share(ghost[:, 0].sum(), self._frames)}
        if not self._people:
            return figures
        judged = ~np.isnan(errors[..., 0])
        hits = np.linalg.norm(errors, axis=2) < HIT
        aligned = np.linalg.norm(errors - constant_offsets(errors), axis=2) < HIT
        joints = {}
        for joint in np.flatnonzero(self._wanted):
            wanted, claims = self._wanted[joint], judged[:, joint] | ghost[:, joint]
            precision = average_precision(confidence[claims, joint], hits[claims, joint], wanted)
            joints[JOINTS[joint]] = {
                "within_10cm": _share(hits[:, joint].sum(), wanted),
                "aligned": _share(aligned[:, joint].sum(), wanted),
                "average_precision": round(precision, 3),
            }
        precisions = [row["average_precision"] for row in joints.values()]
        return figures | {
            "people_found": _share((~ghost[:, 0]).sum(), self._people),
            "within_10cm": _share(hits.sum(), self._wanted.sum()),
            "within_10cm_aligned": _share(aligned.sum(), self._wanted.sum()),
            "within_10cm_seen": _share((hits & seen).sum(), (judged & seen).sum()),
            "within_10cm_inferred": _share((hits & ~seen).sum(), (judged & ~seen).sum()),
            "mean_average_precision": _share(sum(precisions), len(precisions)),
            "joints": joints,
            **calibration(confidence[judged], hits[judged]),
        }


class PartScores:
    """The share of each part's pixels whose likeliest label, background included, is right."""

    def __init__(self) -> None:
        self._pixels, self._right = np.zeros((2, PART_COUNT), dtype=int)

    def add(self, probabilities: np.ndarray, truth: np.ndarray) -> None:
        parts = truth[truth > 0]
        right = probabilities[truth > 0].argmax(axis=1) == parts
        self._pixels += np.bincount(parts, minlength=PART_COUNT)
        self._right += np.bincount(parts[right], minlength=PART_COUNT)

    def figures(self) -> dict[str, Any]:
        present = np.flatnonzero(self._pixels)
        if not len(present):
            return {}
        shares = {PARTS[part]: _share(self._right[part], self._pixels[part]) for part in present}
        return {
            "part_accuracy": _share(sum(shares.values()), len(shares)),
            "parts": {name: {"accuracy": share} for name, share in shares.items()},
        }


def match(bodies: Sequence[Body], truth: np.ndarray) -> dict[int, int]:
    """The labelled person that each body stands for, nearest pairs first."""
    pairs = sorted(
        (np.nanmedian(np.linalg.norm(body.positions - pose, axis=1)), number, person)
        for number, body in enumerate(bodies)
        for person, pose in enumerate(truth)
    )
    matches: dict[int, int] = {}
    for gap, number, person in pairs:
        if gap < _SAME_PERSON and number not in matches and person not in matches.values():
            matches[number] = person
    return matches


def average_precision(confidence: np.ndarray, hits: np.ndarray, wanted: int) -> float:
    """The mean, over the `wanted` true joints, of the precision when each is found, or else 0."""
    ranked = hits[np.argsort(-confidence, kind="stable")]
    precision = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
    return float(precision[ranked].sum() / wanted)


def calibration(confidence: np.ndarray, hits: np.ndarray) -> dict[str, Any]:
    """Hit rates by tenth of confidence, and the expected calibration error."""
    tenths = np.minimum(confidence * 10, 9).astype(int)
    table, gaps = {}, 0.0
    for tenth in np.unique(tenths):
        said, happened = confidence[tenths == tenth], hits[tenths == tenth]
        gaps += abs(said.sum() - happened.sum())
        table[f"{tenth / 10:.1f} to {(tenth + 1) / 10:.1f}"] = {
            "confidence": _share(said.sum(), len(said)),
            "within_10cm": _share(happened.sum(), len(said)),
            "joints": len(said),
        }
    return {"calibration_error": _share(gaps, len(hits)), "calibration": table} if table else {}


def constant_offsets(errors: np.ndarray) -> np.ndarray:
    """`(20, 3)`: each joint's median of `(n, 20, 3)` errors, up to what is forgiven."""
    offsets = np.zeros((JOINT_COUNT, 3))
    for joint in np.flatnonzero(~np.isnan(errors[..., 0]).all(axis=0)):
        median = np.nanmedian(errors[:, joint], axis=0)
        offsets[joint] = median / max(1, np.linalg.norm(median) / _MAX_OFFSET[joint])
    return offsets


def _share(part: float, whole: float) -> float:
    return round(float(part / whole), 3) if whole else 0.0
