"""One person's figures, each measured over the activity that it belongs to."""

import numpy as np

from bonecast.report.activities import COUNTED, Activities, find_activities
from bonecast.report.assessments import find_tests
from bonecast.report.gait_figures import gait_figures
from bonecast.report.plain import Figures, compared, mean_and_sd, rounded
from bonecast.report.signals import spans
from bonecast.report.subject import LEGS, Subject
from bonecast.report.transfers import Transfer
from bonecast.scene.track import Track

_LEAST_COMPARED = 10.0  # degrees of range, below which a symmetry index is mostly noise
_LEAST_KNOWN = 0.5  # of the frames. An angle with fewer may well miss an end of its range


def person_figures(track: Track, start: float) -> Figures:
    """Everything about one track, with times counted from `start`."""
    subject = Subject(track, start)
    times, doing = subject.times, find_activities(subject)
    repetitions = _repetitions(subject, doing)
    during, frames = _main_activity(subject, doing, has_repetitions=bool(repetitions))
    ranges = {
        name: _range_of_motion(subject, name, frames)
        for name in subject.angles
        if not name.endswith("plane")
    }
    return {
        "person": int(track.person),
        "frames": len(times),
        "start": rounded(times[0]),
        "end": rounded(times[-1]),
        "floor": subject.floor,
        "view": _view(subject),
        "activities": _activities(subject, doing),
        "tests": find_tests(subject, doing),
        "transfers": [_transfer(subject, one) for one in doing.transfers],
        "turns": [
            {key: rounded(value, 2) for key, value in turn._asdict().items()}
            for turn in doing.turns
        ],
        "range_of_motion_during": during,
        "range_of_motion": ranges,
        "left_against_right": _left_against_right(ranges),
        "repetitions": repetitions,
        "gait": gait_figures(subject, doing.steps),
        "times": rounded(times),
        "angles": {name: rounded(angle, 1) for name, angle in subject.angles.items()},
    }


def _view(subject: Subject) -> Figures:
    """How well the camera saw them."""
    distances = subject.distances
    known = distances[np.isfinite(distances)] if distances is not None else []
    return {
        "fps": rounded(1 / subject.interval, 1),
        "distances": rounded(np.percentile(known, (5, 95)), 1) if len(known) else None,
        "confidence": {k: rounded(np.median(v), 2) for k, v in subject.confidence.items()}
        if subject.is_rated
        else None,
        "unresolved": [k for k, flags in subject.resolved.items() if flags.mean() < 0.5],
    }


def _activities(subject: Subject, doing: Activities) -> list[Figures]:
    """Each ends where the next starts, unless a gap lies between them."""
    times = subject.times
    ends = np.append(
        np.where(np.diff(times) < 3 * subject.interval, times[1:], times[:-1]), times[-1]
    )
    return [
        {"kind": kind, "start": rounded(times[frames.start]), "end": rounded(ends[frames.stop - 1])}
        for kind, frames in doing.periods
    ]


def _transfer(subject: Subject, one: Transfer) -> Figures:
    frames = subject.between((one.onset - subject.interval, one.end + subject.interval))
    lean = subject.angles.get("trunk_lean", np.full(len(frames), np.nan))[frames]
    errors = {
        "duration": subject.error("transfer_time", LEGS, frames),
        "peak_speed": subject.error("transfer_speed", LEGS, frames),
        "forward_lean": subject.error("trunk_lean", ["trunk"], frames),
    }
    return {
        "kind": one.kind,
        **{key: rounded(getattr(one, key)) for key in ("onset", "start", "end", "rise")},
        "duration": rounded(one.end - one.start) if one.is_whole else None,
        "peak_speed": rounded(one.peak_speed),
        "forward_lean": rounded(-np.fmin.reduce(lean), 1),
        "errors": {key: rounded(error) for key, error in errors.items()},
    }


def _main_activity(
    subject: Subject, doing: Activities, has_repetitions: bool
) -> tuple[str, np.ndarray]:
    """What ranges of motion are measured over, and its frames. Walking in and turning never are."""
    frames = {
        "exercise": (doing.kinds == "exercise") & has_repetitions,
        "transfer": doing.kinds == "transfer",
        "walking": subject.between(*((step.start, step.end) for step in doing.steps)),
    }
    longest = max(frames, key=lambda kind: frames[kind].sum())
    if frames[longest].any():
        kind = "exercise" if frames["exercise"].sum() > frames[longest].sum() / 10 else longest
        return kind, frames[kind]
    at_rest = ~np.isin(doing.kinds, ("walking", "turning"))
    return ("stationary", at_rest) if at_rest.sum() >= 3 else ("walking", ~at_rest)


def _range_of_motion(subject: Subject, name: str, frames: np.ndarray) -> Figures | None:
    angle = np.where(frames, subject.angles[name], np.nan)
    known = np.isfinite(angle)
    if known.sum() < max(3, _LEAST_KNOWN * frames.sum()):
        return None
    if name == "pelvis_rotation":  # somebody may face another way each time
        parts = [span for span in spans(frames) if known[span].any()]
        facing = (np.nanmedian(angle[parts[0]]) + 180) % 360 - 180
        for span in parts:
            angle[span] += facing - np.nanmedian(angle[span])
    low, high = rounded([np.nanmin(angle), np.nanmax(angle)], 1)
    return {
        "min": low,
        "max": high,
        "range": rounded(high - low, 1),
        "share_of_frames": rounded(known.sum() / frames.sum(), 2),
        "frames": int(known.sum()),
        "error": rounded(subject.angle_error(name, frames), 1),
    }


def _left_against_right(ranges: dict[str, Figures | None]) -> Figures:
    pairs = {}
    for name in (key.removeprefix("left_") for key in ranges if key.startswith("left_")):
        if (left := ranges[f"left_{name}"]) and (right := ranges[f"right_{name}"]):
            error = np.hypot(*np.array([left["error"], right["error"]], float))
            pairs[name] = compared(left["range"], right["range"], error, 1, _LEAST_COMPARED)
    return pairs


def _repetitions(subject: Subject, doing: Activities) -> list[Figures]:
    """For each angle that has any, the most active first."""
    counted = []
    for name, (found, _, is_under_way) in doing.movements.items():
        if found:
            each = [
                {key: rounded(getattr(one, key)) for key in ("start", "turn", "end")}
                | {"duration": rounded(one.duration) if one.is_whole else None}
                | {"peak": rounded(one.peak, 1), "range": rounded(one.range, 1)}
                for one in found
            ]
            frames = subject.between(*((one.start, one.end) for one in found))
            counted.append(
                {
                    "angle": name,
                    "count": len(found),
                    "ends_unfinished": is_under_way,
                    "mean_duration": rounded(mean_and_sd([one["duration"] for one in each])[0], 2),
                    "mean_range": rounded(np.mean([one.range for one in found]), 1),
                    "error": rounded(subject.angle_error(name, frames), 1),
                    "each": each,
                }
            )
    return sorted(counted, key=lambda c: -c["count"] * c["mean_range"] / COUNTED[c["angle"]])
