"""Compare skeletons and part maps with the truth."""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from bonecast.kinematics.angles import angles_of
from bonecast.scene.body import Body
from bonecast.scene.camera import Camera
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, MIRROR, PART_COUNT, PARTS, SIDES

HIT = 0.1  # metres
_SAME_PERSON = 0.6  # the median distance between joints beyond which a body is somebody else
# Label sets place the same joint differently, the chest most of all. So much is forgiven.
_MAX_OFFSET = np.array([0.25 if joint == "chest" else 0.12 for joint in JOINTS])
_ANGLES = ("elbow", "knee", "shoulder", "hip")


class JointScores:
    """A missed person's joints all count as wrong. Unlabelled joints do not count.

    Errors in millimetres and degrees are those of the people who were found.

    Args:
        distances: Centimetres, besides 10, within which to give the share of joints.
    """

    def __init__(self, distances: Sequence[float] = ()) -> None:
        self._distances = distances
        self._rows = array("f")  # for each body and joint: error, confidence, seen, ghost, position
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
            flags = body.confidence, body.seen, np.full(JOINT_COUNT, ghost)
            self._rows.extend(np.column_stack([errors, *flags, body.positions]).ravel())

    def figures(self) -> dict[str, Any]:
        if not self._frames:
            return {}
        rows = np.array(self._rows).reshape(-1, JOINT_COUNT, 9)
        errors, confidence, positions = rows[..., :3], rows[..., 3], rows[..., 6:]
        seen, ghost = rows[..., 4] > 0, rows[..., 5] > 0
        figures: dict[str, Any] = {"ghosts_per_frame": _share(ghost[:, 0].sum(), self._frames)}
        if not self._people:
            return figures
        judged = ~np.isnan(errors[..., 0])
        gaps, aligned_gaps = np.linalg.norm([errors, errors - constant_offsets(errors)], axis=3)
        hits, aligned = gaps < HIT, aligned_gaps < HIT
        joints: dict[str, dict[str, Any]] = {}
        for joint in np.flatnonzero(self._wanted):
            wanted, claims = self._wanted[joint], judged[:, joint] | ghost[:, joint]
            precision = average_precision(confidence[claims, joint], hits[claims, joint], wanted)
            joints[JOINTS[joint]] = {
                "within_10cm": _share(hits[:, joint].sum(), wanted),
                "aligned": _share(aligned[:, joint].sum(), wanted),
                "average_precision": round(precision, 3),
                "mpjpe_mm": _mean(1000 * gaps[:, joint]),
            }
        precisions = [row["average_precision"] for row in joints.values()]
        return figures | {
            "people_found": _share((~ghost[:, 0]).sum(), self._people),
            "within_10cm": _share(hits.sum(), self._wanted.sum()),
            "within_10cm_aligned": _share(aligned.sum(), self._wanted.sum()),
            **{
                f"within_{cm:g}cm": _share((gaps < cm / 100).sum(), self._wanted.sum())
                for cm in self._distances
            },
            "mpjpe_mm": _mean(1000 * gaps),
            "mpjpe_aligned_mm": _mean(1000 * aligned_gaps),
            "within_10cm_seen": _share((hits & seen).sum(), (judged & seen).sum()),
            "within_10cm_inferred": _share((hits & ~seen).sum(), (judged & ~seen).sum()),
            "mean_average_precision": _share(sum(precisions), len(precisions)),
            "joints": joints,
            "angles": angle_errors(positions, positions - errors),
            **calibration(confidence[judged], hits[judged]),
        }


class PixelScores:
    """Against 2D labels. Distances in metres are across the view, at the found joint's depth."""

    def __init__(self) -> None:
        self._rows = array("f")  # for each person found and joint: error x, y, z, and in pixels
        self._wanted = self._swapped = 0

    def add(self, scene: Scene, camera: Camera, labels: np.ndarray) -> None:
        """Score a scene against `(people, 20, 2)` pixels. Not everybody need be labelled."""
        labels = labels[~np.isnan(labels).all(axis=(1, 2))]
        self._wanted += int((~np.isnan(labels[..., 0])).sum())
        poses, rays = _poses(scene.in_space("camera").bodies), camera.rays(labels)
        errors, mirrored = (
            p[:, None] - rays * p[:, None, :, 2:] for p in (poses, poses[:, MIRROR])
        )
        gaps, mirrored_gaps = map(_median_lengths, (errors, mirrored))
        for body, person in _nearest_first(gaps).items():
            pixels = np.linalg.norm(camera.project(poses[body]) - labels[person], axis=1)
            self._rows.extend(np.column_stack([errors[body, person], pixels]).ravel())
            self._swapped += mirrored_gaps[body, person] < gaps[body, person]

    def figures(self) -> dict[str, Any]:
        if not self._wanted:
            return {}
        rows = np.array(self._rows).reshape(-1, JOINT_COUNT, 4)
        errors = rows[..., :3]
        hits, aligned = np.linalg.norm([errors, errors - constant_offsets(errors)], axis=3) < HIT
        return {
            "2d_within_10cm": _share(hits.sum(), self._wanted),
            "2d_within_10cm_aligned": _share(aligned.sum(), self._wanted),
            "2d_error_px": _mean(rows[..., 3]),
            "2d_swapped": _share(self._swapped, len(rows)),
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
    return _nearest_first(_gaps(bodies, truth))


def similarities(bodies: Sequence[Body], truth: np.ndarray) -> np.ndarray:
    """`(people, bodies)`: 1 for the same pose, and a half where a body becomes somebody else."""
    return (1 - _gaps(bodies, truth).T / (2 * _SAME_PERSON)).clip(0)


def angle_errors(found: np.ndarray, truth: np.ndarray) -> dict[str, dict[str, float | None]]:
    """Degrees between the angles of `(n, 20, 3)` poses, for those that the labels allow."""
    ours, theirs, table = angles_of(found, "camera"), angles_of(truth, "camera"), {}
    for name in _ANGLES:
        errors = np.abs([ours[f"{side}_{name}"] - theirs[f"{side}_{name}"] for side in SIDES])
        if (errors := errors[np.isfinite(errors)]).size:
            spread = np.sqrt(np.mean(errors**2, keepdims=True))
            table[name] = {"mean_degrees": _mean(errors), "rms_degrees": _mean(spread)}
    return table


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


def _poses(bodies: Sequence[Body]) -> np.ndarray:
    return np.reshape([body.positions for body in bodies], (-1, JOINT_COUNT, 3))


def _gaps(bodies: Sequence[Body], truth: np.ndarray) -> np.ndarray:
    """`(bodies, people)`: the median distance between their joints."""
    return _median_lengths(_poses(bodies)[:, None] - truth)


def _median_lengths(errors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(errors, axis=3)
    return np.nanmedian(lengths, axis=2) if lengths.size else lengths.sum(axis=2)


def _nearest_first(gaps: np.ndarray) -> dict[int, int]:
    matches: dict[int, int] = {}
    for body, person in sorted(np.ndindex(gaps.shape), key=gaps.item):
        is_free = body not in matches and person not in matches.values()
        if is_free and gaps[body, person] < _SAME_PERSON:
            matches[body] = person
    return matches


def _mean(values: np.ndarray) -> float | None:
    known = values[np.isfinite(values)]
    return round(float(known.mean()), 1) if known.size else None


def _share(part: float, whole: float) -> float:
    return round(float(part / whole), 3) if whole else 0.0
