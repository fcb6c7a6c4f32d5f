"""One person's figures, as plain data for JSON. Degrees, metres and seconds; None is unknown."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bonecast.floor.stance import Stance
from bonecast.geometry.rotations import unit
from bonecast.kinematics.angles import angles_of, region_confidence, region_of
from bonecast.report.gait import Step, find_steps
from bonecast.report.repetitions import find_repetitions
from bonecast.report.signals import despiked, runs, without_pops
from bonecast.scene.scene import Space
from bonecast.scene.skeleton import SIDES, both
from bonecast.scene.track import Track

Figures = dict[str, Any]

LEAST_CONFIDENCE = 0.5
"""Below it, a joint is more likely than not to be over 10 cm off, and its angles are left out."""
# The angles whose repetitions are counted, and by how many degrees each must move.
_COUNTED = {
    f"{side}_{joint}": least
    for joint, least in (("knee", 25), ("hip", 20), ("shoulder", 30), ("elbow", 30))
    for side in SIDES
} | {"trunk_lean": 20, "trunk_side_lean": 15, "trunk_rotation": 20}
_FASTEST_TURN, _NOISY_TURN = 720.0, 45.0  # of the hips: degrees a second, and degrees a frame
_LEAST_COMPARED = 10.0  # degrees of range, below which a symmetry index is mostly noise


def person_figures(track: Track, start: float) -> Figures:
    """Everything about one track, with times counted from `start`."""
    times, (poses, floor) = track.times - start, _in_world(track)
    confidence = np.nan_to_num(track.confidence, nan=1.0) * ~_flips(times, poses)[:, None]
    trusted = {k: v >= LEAST_CONFIDENCE for k, v in region_confidence(confidence).items()}
    angles = {
        name: np.where(trusted["trunk"] & trusted[region_of(name)], angle, np.nan)
        for name, angle in _angles(poses, "world" if floor else "camera").items()
    }
    if floor:
        for run in runs(times, heading := angles["pelvis_rotation"]):
            heading[run] = np.unwrap(heading[run], period=360)
    angles = {name: despiked(times, without_pops(times, angle)) for name, angle in angles.items()}
    ranges = {name: _range_of_motion(angle) for name, angle in angles.items()}
    steps = find_steps(times, _without_lost_ankles(poses, confidence)) if floor else []
    return {
        "person": int(track.person),
        "frames": len(times),
        "start": _rounded(times[0], 3),
        "end": _rounded(times[-1], 3),
        "floor": floor,
        "range_of_motion": ranges,
        "left_against_right": _left_against_right(ranges),
        "repetitions": _repetitions(times, angles, steps),
        "gait": _gait(steps) if steps else None,
        "times": _rounded(times, 3),
        "angles": {name: _rounded(angle, 1) for name, angle in angles.items()},
    }


def _in_world(track: Track) -> tuple[np.ndarray, str | None]:
    """The positions, in world space if there is a floor, and whether it is known or estimated."""
    if track.space == "world":
        return track.positions, "known"
    floor = next(filter(None, track.floors), None)
    if floor:
        poses = np.empty(track.positions.shape)
        for n, own in enumerate(track.floors):
            floor = own or floor
            poses[n] = floor.to_world(track.positions[n])
        return poses, "known"
    stance = Stance()
    for pose, seen in zip(track.positions, track.seen, strict=True):
        stance.add(pose, seen)
    floor = stance.floor()
    return (floor.to_world(track.positions), "estimated") if floor else (track.positions, None)


def _angles(poses: np.ndarray, space: Space) -> dict[str, np.ndarray]:
    """A thousand frames at a time, since the rotations behind them take much memory."""
    parts = [angles_of(poses[n : n + 1000], space) for n in range(0, len(poses), 1000)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _flips(times: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """`(n,)`: true around the frames in which the tracker swaps the body's front and back."""
    hips, shoulders = (
        unit(np.subtract(*poses[:, both(name)].swapaxes(0, 1))) for name in ("hip", "shoulder")
    )
    turns = np.degrees(np.arccos(np.vecdot(hips[1:], hips[:-1]).clip(-1, 1)))
    is_flip = np.vecdot(hips, shoulders) < 0
    is_flip[1:] |= turns > np.maximum(_FASTEST_TURN * np.diff(times), _NOISY_TURN)
    return np.convolve(is_flip, np.ones(3), "same") > 0


def _without_lost_ankles(poses: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """From the side, one leg hides the other in every step, so only losing both is a gap."""
    is_lost = confidence[:, both("ankle")].max(axis=1) < LEAST_CONFIDENCE
    return np.where(is_lost[:, None, None], np.nan, poses)


def _range_of_motion(angle: np.ndarray) -> Figures | None:
    known = angle[np.isfinite(angle)]
    if len(known) < 3:
        return None
    low, high = _rounded(known.min(), 1), _rounded(known.max(), 1)
    share = _rounded(len(known) / len(angle), 2)
    return {"min": low, "max": high, "range": _rounded(high - low, 1), "share_of_frames": share}


def _left_against_right(ranges: dict[str, Figures | None]) -> Figures:
    compared = {}
    for name in (key.removeprefix("left_") for key in ranges if key.startswith("left_")):
        if (left := ranges[f"left_{name}"]) and (right := ranges[f"right_{name}"]):
            sizes = left["range"], right["range"]
            compared[name] = _compared(sizes, digits=1)
            if max(sizes) < _LEAST_COMPARED:
                compared[name]["symmetry_index"] = None
    return compared


def _compared(pair: Sequence[float], digits: int) -> Figures:
    left, right = pair
    mean = (left + right) / 2
    return {
        "left": _rounded(left, digits),
        "right": _rounded(right, digits),
        "difference": _rounded(left - right, digits),
        "symmetry_index": _rounded(100 * (left - right) / mean, 1) if mean else None,
    }


def _repetitions(
    times: np.ndarray, angles: dict[str, np.ndarray], steps: Sequence[Step]
) -> list[Figures]:
    """For each angle that has any, the most active first. Steps do not count."""
    is_walking = np.zeros(len(times), bool)
    for step in steps:  # a walk begins before its first strike, and ends after its last
        span = step.start - 2 * step.duration, step.end + 2 * step.duration
        is_walking[slice(*np.searchsorted(times, span))] = True
    counted = []
    for name, least in _COUNTED.items():
        if name not in angles:
            continue
        angle = np.where(is_walking, np.nan, angles[name])
        found, is_under_way = find_repetitions(times, angle, least)
        if found:
            each = [
                {key: _rounded(value, 3) for key, value in one._asdict().items()}
                | {"duration": _rounded(one.duration, 3)}
                | {"peak": _rounded(one.peak, 1), "range": _rounded(one.range, 1)}
                for one in found
            ]
            counted.append(
                {
                    "angle": name,
                    "count": len(found),
                    "ends_unfinished": is_under_way,
                    "mean_duration": _rounded(np.mean([one.duration for one in found]), 2),
                    "mean_range": _rounded(np.mean([one.range for one in found]), 1),
                    "each": each,
                }
            )
    return sorted(counted, key=lambda c: -c["count"] * c["mean_range"] / _COUNTED[c["angle"]])


def _gait(steps: Sequence[Step]) -> Figures:
    seconds = sum(step.duration for step in steps)
    sides = [[step for step in steps if step.side == side] for side in SIDES]
    lengths = [float(np.mean([step.length for step in own])) for own in sides]
    durations = [float(np.mean([step.duration for step in own])) for own in sides]
    return {
        "speed": _rounded(sum(step.travel for step in steps) / seconds, 3),
        "cadence": _rounded(60 * len(steps) / seconds, 1),
        "step_length": _rounded(np.mean([step.length for step in steps]), 3),
        "left_against_right": {
            "step_length": _compared(lengths, digits=3),
            "step_time": _compared(durations, digits=3),
        },
        "steps": [
            {"side": step.side}
            | {key: _rounded(getattr(step, key), 3) for key in ("start", "end", "length")}
            for step in steps
        ],
    }


def _rounded(numbers: Any, digits: int) -> Any:
    """A float or a list of them, with None for what is missing."""
    values = np.round(np.asarray(numbers, float), digits) + 0.0
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
