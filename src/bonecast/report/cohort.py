"""Several reports together: a cohort as one tidy table, and one person's visits on one page."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import groupby
from pathlib import Path

from bonecast.export.writer import as_cell
from bonecast.report.markup import (
    NO_NUMBER,
    difference,
    document,
    how_seen,
    name_of,
    note,
    number,
    spread,
    table,
)
from bonecast.report.measures import Measure, measures_of
from bonecast.report.page import activities, cycle_plot
from bonecast.report.plain import Figures, error_of_difference, rounded
from bonecast.report.report import Report
from bonecast.system.errors import BonecastError
from bonecast.system.files import text_errors

_COLUMNS = ("recording", "person", *Measure._fields)
_VISITS = ("before", "after")
_ENDINGS = {"count": "repetitions", "duration": "duration", "range": "range"}


def cohort_table(reports: Iterable[Report]) -> str:
    """CSV with a row for each figure of each person. A report's title names its recording.

    It takes one report at a time, so a generator of them need not fit in memory.
    """
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for report in reports:
        name = as_cell(report.figures["title"])
        for person in report.figures["people"]:
            writer.writerows((name, person["person"], *row) for row in measures_of(person))
    return text.getvalue()


def is_cohort_table(path: Path) -> bool:
    """Whether a file is empty or starts as `cohort_table` does. Tracks share its extension."""
    with text_errors(path), path.open("rb") as file:
        start = file.readline(200)
    return not start or b"recording" in start


def compare_visits(before: Report, after: Report, *, title: str | None = None) -> str:
    """One HTML page with each figure at both visits, its change, and whether that is beyond error.

    Raises:
        BonecastError: It is not plain which person in a report is meant.
    """
    people = [_patient(report) for report in (before, after)]
    parts = []
    for visit, report, person in zip(_VISITS, (before, after), people, strict=True):
        heading = f"{visit.title()}: {escape(report.figures['title'])}, person {person['person']}"
        parts += [f"<h4>{heading}</h4>", note(how_seen(person)), activities(person)]
    parts += [*_changes(people), *_cycles(people)]
    return document(title or "Two visits", after.figures["bonecast"], parts)


def _patient(report: Report) -> Figures:
    """The only person, but for any who merely pass by."""
    longest, *others = sorted(report.figures["people"], key=lambda person: -person["frames"])
    if others and others[0]["frames"] > longest["frames"] / 4:
        raise BonecastError(
            f"{report.figures['title']} shows both person {longest['person']} and person "
            f"{others[0]['person']}; choose one with `people`, or convert the tracks of one alone"
        )
    return longest


def _changes(people: Sequence[Figures]) -> Iterator[str]:
    visits = [{m[:3]: m for m in measures_of(person) if _is_shown(m)} for person in people]
    keys = list(visits[0] | visits[1])
    groups, names = ([key[n] for key in keys] for n in (0, 1))
    keys.sort(key=lambda k: (k[0].startswith("range"), groups.index(k[0]), names.index(k[1]), k[2]))
    yield note(
        "A change in bold is beyond what the camera's error and the spread within a visit explain. "
        "People also differ from day to day. Keep the same camera in the same place."
    )
    for group, own in groupby(keys, key=lambda key: key[0]):
        rows = (_row(*(visit.get(key) for visit in visits)) for key in own)
        yield f"<h3>{name_of(group)}</h3>"
        yield table(["", "Before", "After", "Change"], rows, is_wide=True)


def _is_shown(measure: Measure) -> bool:
    is_extreme = measure.measure.endswith(("_min", "_max"))
    return measure.value is not None and measure.group != "time_spent" and not is_extreme


def _row(before: Measure | None, after: Measure | None) -> list[str]:
    either = before or after
    assert either
    group, key, side, _, unit, *_ = either
    name, _, ending = key.rpartition("_")
    label = name_of(key)
    if name and ending in _ENDINGS:
        label = name_of(name) + f", {_ENDINGS[ending]}" * (not group.startswith("range"))
    cells = [
        number(m.value, unit, m.error, key) + spread(m.sd, m.n * _is_mean(m), unit, key)
        if m
        else NO_NUMBER
        for m in (before, after)
    ]
    change = NO_NUMBER
    if before and after and before.value is not None and after.value is not None:
        error = error_of_difference(*((m.error, m.sd or 0, m.n) for m in (before, after)))
        change = difference(after.value - before.value, unit, rounded(error, 6), key)
    return [f"{label}, {side}" if side else label, *cells, change]


def _is_mean(measure: Measure) -> bool:
    return measure.n > 1 and measure.unit != "count" and not measure.group.startswith("range")


def _cycles(people: Sequence[Figures]) -> Iterator[str]:
    cycles: list[Figures] = [person["gait"]["cycle"] if person["gait"] else {} for person in people]
    drawings = [
        cycle_plot(name_of(angle), {v: c.get(angle) for v, c in zip(_VISITS, cycles, strict=True)})
        for angle in cycles[0] | cycles[1]
    ]
    if any(drawings):
        key = " ".join(f'<span class="key {visit}">{visit}</span>' for visit in _VISITS)
        yield f"<h3>From strike to strike: the mean and its SD {key}</h3>"
        yield f'<div class="plots">{"".join(drawings)}</div>'
