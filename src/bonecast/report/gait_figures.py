"""From steps to the figures of a gait: by side, with their spread, and over the cycle."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bonecast.report.gait import Step
from bonecast.report.plain import Figures, compared, error_of_difference, mean_and_sd, rounded
from bonecast.report.signals import at
from bonecast.report.subject import LEGS, Subject
from bonecast.scene.skeleton import SIDES

CYCLE = np.linspace(0, 1, 51)
"""The shares of a stride at which the angles' curves are given."""
_CURVES = ("hip_flexion", "knee", "ankle", "hip_abduction")
# Beyond these, a figure could not tell a healthy gait from a frail one, and is left out.
_MOST_ERRORS = {"step_width": 0.03, "stance": 3.0, "swing": 3.0, "double_support": 4.5}
_LEAST_KNOWN = 0.8  # of a stride's angles, for it to have a curve


def gait_figures(subject: Subject, steps: Sequence[Step]) -> Figures | None:
    if len(steps) < 2:
        return None
    frames = subject.between(*((step.start, step.end) for step in steps))
    strides = [(first, second) for first, second in pairwise(steps) if first.end == second.start]
    sides = [_each(side, steps, strides) for side in SIDES]
    errors = {name: subject.error(name, LEGS, frames) for name in ("speed", "cadence", *sides[0])}
    pairs, overall = {}, {}
    for name in sides[0]:
        is_lost = errors[name] > _MOST_ERRORS.get(name, np.inf)
        own = [np.where(is_lost, np.nan, side[name]) for side in sides]
        (left, left_sd), (right, right_sd) = map(mean_and_sd, own)
        overall[name] = rounded(mean_and_sd(np.concatenate(own))[0])
        counts = [int(np.isfinite(values).sum()) for values in own]
        error = error_of_difference(
            (errors[name], left_sd, counts[0]), (errors[name], right_sd, counts[1])
        )
        pairs[name] = compared(float(left), float(right), error, digits=3) | {
            "left_sd": rounded(left_sd),
            "right_sd": rounded(right_sd),
            "left_count": counts[0],
            "right_count": counts[1],
        }
    if overall["step_width"] is None:
        steps = [step._replace(width=np.nan) for step in steps]
    seconds = sum(step.duration for step in steps)
    return {
        "speed": rounded(sum(step.travel for step in steps) / seconds),
        "cadence": rounded(60 * len(steps) / seconds, 1),
        **overall,
        "on_treadmill": sum(step.is_on_treadmill for step in steps) > len(steps) / 2,
        "errors": {name: rounded(error) for name, error in errors.items()},
        "left_against_right": pairs,
        "cycle": {
            f"{side}_{name}": _curve(subject, f"{side}_{name}", strides)
            for name in _CURVES
            for side in SIDES
        },
        "steps": [
            {"side": step.side}
            | {k: rounded(getattr(step, k)) for k in ("start", "lift", "end", "length", "width")}
            for step in steps
        ],
    }


def _each(
    side: str, steps: Sequence[Step], strides: Sequence[tuple[Step, Step]]
) -> dict[str, list[float]]:
    """The value of each of a side's steps or strides. Phases are percentages of the stride."""
    own = [step for step in steps if step.side == side]
    whole = [(a, b, b.end - a.start) for a, b in strides if b.side == side]
    supports = [(a.lift - a.start, b.lift - b.start, time) for a, b, time in whole]
    return {
        "step_length": [step.length for step in own],
        "step_width": [step.width for step in own],
        "step_time": [step.duration for step in own],
        "stride_length": [a.length + b.length for a, b, _ in whole],
        "stride_time": [time for *_, time in whole],
        "stance": [100 * (b.lift - a.start) / time for a, b, time in whole],
        "swing": [100 * (b.end - b.lift) / time for _, b, time in whole],
        "double_support": [100 * max(a + b, 0) / time for a, b, time in supports],
    }


def _curve(subject: Subject, name: str, strides: Sequence[tuple[Step, Step]]) -> Figures | None:
    """An angle from one strike of its own foot to the next."""
    periods = [(a.start, b.end) for a, b in strides if name.startswith(b.side)]
    angle = subject.angles[name]
    curves = [at(start + (end - start) * CYCLE, subject.times, angle) for start, end in periods]
    if not (curves := [curve for curve in curves if np.isfinite(curve).mean() >= _LEAST_KNOWN]):
        return None
    mean, sd = mean_and_sd(curves)
    error = rounded(subject.angle_error(name, subject.between(*periods)), 1)
    return {"mean": rounded(mean, 1), "sd": rounded(sd, 1), "count": len(curves), "error": error}
