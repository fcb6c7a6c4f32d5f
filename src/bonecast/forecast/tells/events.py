"""Labelled events, and the movement that led up to each."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from bonecast.forecast.tells.familiarity import PATH
from bonecast.forecast.tells.model import CUES, history_at, read_cues, read_path
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.scene.table import Row, read_rows
from bonecast.scene.track import Track
from bonecast.system.errors import BonecastError

_RATE = 30  # the most frames a second that are read
_MOST_FRAMES = 100_000  # beyond which those far from any event are left out
_LEAST_REACH = 1.5  # seconds around an event that are always read


@dataclass(frozen=True, eq=False)
class Stream:
    """One person's track. The arrays have a row for each of its frames that was read.

    Attributes:
        times: Seconds.
        cues: `(frames, joints, cues)`.
        paths: `(frames, *PATH)`.
        until: Seconds until the next event, or infinity.
        upcoming, nearest: That event and the nearest one, as rows of `Events`.
    """

    times: np.ndarray
    cues: np.ndarray
    paths: np.ndarray
    until: np.ndarray
    upcoming: np.ndarray
    nearest: np.ndarray


def read_stream(
    times: np.ndarray, positions: np.ndarray, events: dict[int, float], total: int
) -> Stream:
    """`events` has the rising times of this person's, by row; `total` counts everybody's."""
    rows, moments = np.array(list(events)), np.array(list(events.values()))
    nearest = np.searchsorted((moments[1:] + moments[:-1]) / 2, times)
    reach = max(_MOST_FRAMES / _RATE / total / 2, _LEAST_REACH)
    is_due = np.diff(np.floor((times - times[0]) * _RATE + 0.5), prepend=-1) > 0
    frames = np.flatnonzero(is_due & (np.abs(times - moments[nearest]) <= reach))
    upcoming = np.searchsorted(moments, times[frames] - 1e-3)
    cues = np.empty((len(frames), JOINT_COUNT, CUES), np.float16)
    paths = np.empty((len(frames), *PATH), np.float16)
    for n, frame in enumerate(frames.tolist()):
        history = history_at(times, positions, frame)
        cues[n], paths[n] = read_cues(history), read_path(history)
    return Stream(
        times=times[frames],
        cues=cues,
        paths=paths,
        until=np.append(moments, np.inf)[upcoming] - times[frames],
        upcoming=np.append(rows, -1)[upcoming],
        nearest=rows[nearest[frames]],
    )


LEADS = np.arange(25) / 20
"""The seconds before an event at which its cues are read."""
MAX_EVENTS, MAX_OUTCOMES = 5000, 20
_LONGEST_NAME = 60
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]")
_STALE = 0.15  # a frame more seconds old than this no longer stands for the moment
_SLACK = 0.002  # seconds, for times that were rounded to the millisecond

Tracks = Mapping[int, Track]
"""Each person's track, with y down."""


@dataclass(frozen=True, eq=False)
class Events:
    """One row for each event, and the whole tracks of those who have any."""

    cues: np.ndarray  # (events, leads, joints, cues); NaN where the person was not tracked
    outcomes: np.ndarray  # text, like the next two
    subjects: np.ndarray
    after: np.ndarray  # what came before the event
    streams: list[Stream]

    @property
    def known(self) -> np.ndarray:
        """`(events, leads)`: whether the person was tracked then."""
        return ~np.isnan(self.cues).all(axis=(2, 3))


class _Label(NamedTuple):
    row: Row
    time: float
    outcome: str
    subject: str
    after: str | None


def read_events(labels: Path, tracks: Sequence[Path], read: Callable[[Path], Tracks]) -> Events:
    """The events that the CSV file `labels` names in the files `tracks`, in order of time."""
    by_file: defaultdict[Path, list[_Label]] = defaultdict(list)
    rows = read_rows(labels, ("time", "outcome", "subject"), ("file", "person", "after"))
    for count, row in enumerate(rows, start=1):
        if count > MAX_EVENTS:
            raise row.error(f"there are over {MAX_EVENTS} events; keep fewer")
        if math.isnan(time := row.number("time")):
            raise row.error("the time is missing; give it in seconds")
        outcome, subject = _name(row, "outcome"), _name(row, "subject")
        by_file[_file(row, tracks)].append(
            _Label(row, time, outcome, subject, *row.texts(["after"]))
        )
    if not by_file:
        raise BonecastError(f"{labels} has no rows under its header; add one for each event")
    cues, texts, streams = list[np.ndarray](), [], []
    for path in sorted(by_file):
        people = read(path)
        before: dict[int, _Label] = {}
        moments: defaultdict[int, dict[int, float]] = defaultdict(dict)
        for label in sorted(by_file[path], key=lambda label: label.time):
            person = _person(label.row, path, people)
            earlier, before[person] = before.get(person), label
            if earlier and earlier.time == label.time:
                raise label.row.error(
                    f"a second event for this person at {label.time:g} s; delete one"
                )
            moments[person][len(cues)] = label.time
            cues.append(_lead_up(label, people[person].times, people[person].positions))
            previous = earlier.outcome if earlier else ""
            texts.append(
                (label.outcome, label.subject, previous if label.after is None else label.after)
            )
        for person, own in moments.items():
            streams.append(read_stream(people[person].times, people[person].positions, own, count))
    outcomes, subjects, after = np.array(texts).T
    return Events(np.array(cues), outcomes, subjects, after, streams)


def _name(row: Row, column: str) -> str:
    text = " ".join(normalize("NFKC", row.texts([column])[0] or "").split())
    text = re.sub(r"^([0-9]+)[.,]0+$", r"\1", text)  # a spreadsheet may write 7 as 7.0
    if _CONTROL.search(text) or not 0 < len(text) <= _LONGEST_NAME:
        raise row.error(
            f"the {column} is {text[:40]!r}; give a name of 1 to {_LONGEST_NAME} plain characters"
        )
    return text


def _file(row: Row, tracks: Sequence[Path]) -> Path:
    """The one file whose path ends as the row says."""
    name = row.texts(["file"])[0] or ""
    wanted = PureWindowsPath(name).parts  # takes either slash
    found = {
        path
        for path in tracks
        if not wanted
        or PureWindowsPath(str(path.absolute()).lower()).parts[-len(wanted) :] == wanted
    }
    if len(found) != 1:
        raise row.error(
            f"the file {name!r} matches {len(found)} of the tracks given; "
            "name exactly one in the column file, with its extension and, if need be, its folder"
        )
    return found.pop()


def _person(row: Row, path: Path, people: Tracks) -> int:
    is_named = bool(row.texts(["person"])[0])
    if not is_named and len(people) == 1:
        return next(iter(people))
    if not is_named or row.whole("person") not in people:
        ids = ", ".join(map(str, sorted(people)[:10])) or "nobody"
        raise row.error(f"{path} holds {ids}; give one person's number in the column person")
    return row.whole("person")


def _lead_up(label: _Label, times: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The cues at each lead, from no later frame than a live program would have had."""
    cues = np.full((len(LEADS), JOINT_COUNT, CUES), np.nan, np.float32)
    for n, moment in enumerate(label.time - LEADS):
        end = np.searchsorted(times, moment + _SLACK)
        if end and moment - times[end - 1] <= _STALE:
            cues[n] = read_cues(history_at(times, positions, end - 1))
    if np.isnan(cues).all():
        raise label.row.error(
            f"the person is not tracked in the second before {label.time:g} s; give seconds on "
            f"the track's own clock, which runs from {times[0]:g} to {times[-1]:g}"
        )
    return cues
