"""A person's figures as one flat list, for a table of many recordings or visits."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from bonecast.report.plain import Figures, mean_and_sd, rounded
from bonecast.scene.skeleton import SIDES

GAIT_UNITS = {
    **{"speed": "m/s", "cadence": "steps/min", "step_length": "m", "step_width": "m"},
    **{"step_time": "s", "stride_length": "m", "stride_time": "s"},
    **{"stance": "%", "swing": "%", "double_support": "%"},
}
TRANSFER_UNITS = {"duration": "s", "peak_speed": "m/s", "forward_lean": "deg"}
_TEST_UNITS = {  # the others are seconds
    **{"stands": "count", "distance": "m", "forward_rms": "m", "sideways_rms": "m"},
    **{"mean_speed": "m/s", "area": "m2"},
}


class Measure(NamedTuple):
    """One number, or None if it cannot be told.

    Attributes:
        group: A test, a kind of transfer, "gait", "repetitions", "time_spent", or a range of
            motion with its activity, such as "range_in_exercise".
        side: "left", "right" or "".
        error: What two in three such numbers are within, or None if that is unknown.
        n: How many trials, transfers, steps, repetitions or frames it rests on.
        sd: The standard deviation of those, if it is a mean of three or more.
    """

    group: str
    measure: str
    side: str
    value: float | None
    unit: str
    error: float | None
    n: int
    sd: float | None = None


def measures_of(person: Figures) -> list[Measure]:
    return [
        *(m for trials in _alike(person["tests"], "test") for m in trial_measures(trials)),
        *(m for own in _alike(person["transfers"], "kind") for m in _transfers(own)),
        *(_gait(person["gait"]) if person["gait"] else ()),
        *_repetitions(person),
        *_ranges(person),
        *_time_spent(person),
    ]


def split_side(angle: str) -> tuple[str, str]:
    """Its name without the side, and the side or ""."""
    side, _, name = angle.partition("_")
    return (name, side) if side in SIDES else (angle, "")


def trial_measures(trials: list[Figures]) -> Iterator[Measure]:
    """The means of some trials of one test."""
    for key in trials[0]:
        if key not in ("test", "start", "end", "errors", "path"):
            yield _mean(trials[0]["test"], key, _TEST_UNITS.get(key, "s"), trials)


def _alike(entries: list[Figures], key: str) -> Iterator[list[Figures]]:
    """In groups that agree in this key, in its order."""
    return (list(own) for _, own in groupby(sorted(entries, key=itemgetter(key)), itemgetter(key)))


def _mean(group: str, key: str, unit: str, entries: list[Figures]) -> Measure:
    values, errors = [one[key] for one in entries], [one["errors"].get(key) for one in entries]
    (value, sd), (error, _) = (rounded(mean_and_sd(numbers), 6) for numbers in (values, errors))
    return Measure(group, key, "", value, unit, error, sum(v is not None for v in values), sd)


def _transfers(own: list[Figures]) -> Iterator[Measure]:
    kind = own[0]["kind"]
    yield Measure(kind, "count", "", len(own), "count", None, len(own))
    yield from (_mean(kind, key, unit, own) for key, unit in TRANSFER_UNITS.items())


def _gait(gait: Figures) -> Iterator[Measure]:
    for key, unit in GAIT_UNITS.items():
        error = gait["errors"][key]
        if not (pair := gait["left_against_right"].get(key)):
            yield Measure("gait", key, "", gait[key], unit, error, len(gait["steps"]))
            continue
        sides = [
            Measure("gait", key, s, pair[s], unit, error, pair[f"{s}_count"], pair[f"{s}_sd"])
            for s in SIDES
        ]
        # Within each side, so that a limp does not pass for variability.
        pooled = np.sqrt(np.mean(np.array([side.sd for side in sides], float) ** 2))
        count = sum(side.n for side in sides)
        yield Measure("gait", key, "", gait[key], unit, error, count, rounded(pooled))
        yield from sides


def _repetitions(person: Figures) -> Iterator[Measure]:
    for counted in person["repetitions"]:
        (name, side), count = split_side(counted["angle"]), counted["count"]
        yield Measure("repetitions", f"{name}_count", side, count, "count", None, count)
        each = [one | {"errors": {"range": counted["error"]}} for one in counted["each"]]
        for key, unit in (("duration", "s"), ("range", "deg")):
            yield _mean("repetitions", key, unit, each)._replace(measure=f"{name}_{key}", side=side)


def _ranges(person: Figures) -> Iterator[Measure]:
    group = f"range_in_{person['range_of_motion_during']}"
    for angle, found in person["range_of_motion"].items():
        name, side = split_side(angle)
        for key in ("min", "max", "range"):
            value, error, count = (
                (found[k] for k in (key, "error", "frames")) if found else (None, None, 0)
            )
            yield Measure(group, f"{name}_{key}", side, value, "deg", error, count)


def _time_spent(person: Figures) -> Iterator[Measure]:
    for own in _alike(person["activities"], "kind"):
        seconds = rounded(sum(one["end"] - one["start"] for one in own))
        yield Measure("time_spent", own[0]["kind"], "", seconds, "s", None, len(own))
