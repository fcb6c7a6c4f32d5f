"""A report's repetitions and transfers, as spans on the timeline."""

from collections.abc import Iterator
from typing import Any

from bonecast.report.markup import name_of
from bonecast.report.plain import Figures
from bonecast.report.transfers import SIT_TO_STAND

Mark = dict[str, Any]


def marks_of(figures: Figures, origin: float) -> list[Mark]:
    """Each has a `label` that fits on it, and `words`. `origin` is the time of the timeline's 0."""
    delay = figures["time_origin"] - origin
    return [
        mark | {"person": one["person"], "first": first + delay, "last": last + delay}
        for one in figures["people"]
        for first, last, mark in (*_transfers(one), *_repetitions(one))
    ]


def _transfers(person: Figures) -> Iterator[tuple[float, float, Mark]]:
    for one in person["transfers"]:
        label, words = "up" if one["kind"] == SIT_TO_STAND else "down", name_of(one["kind"]).lower()
        yield one["start"], one["end"], {"kind": "transfer", "label": label, "words": words}


def _repetitions(person: Figures) -> Iterator[tuple[float, float, Mark]]:
    """A squat repeats in several angles, and is marked once, by the most active."""
    marked: list[Figures] = []
    for counted in person["repetitions"]:
        angle, earlier = name_of(counted["angle"]).lower(), marked.copy()
        for number, one in enumerate(counted["each"], start=1):
            if not any(other["start"] <= one["turn"] <= other["end"] for other in earlier):
                marked.append(one)
                words = f"repetition {number} of {counted['count']}, {angle}, {one['range']:.0f}°"
                mark = {"kind": "repetition", "label": str(number), "words": words}
                yield one["start"], one["end"], mark
