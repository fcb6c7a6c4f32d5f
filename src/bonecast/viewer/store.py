"""Every scene of a run, and its timeline of people and events, kept on disk."""

import json
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple
from functools import lru_cache
from time import sleep
from typing import Any

import numpy as np

from bonecast.export.formats.jsonl import poses_entry, poses_in
from bonecast.scene.body import Body, SavedHandsAndHead
from bonecast.scene.floor import Floor
from bonecast.scene.levelling import levelling_of
from bonecast.scene.scene import Event, Scene
from bonecast.scene.skeleton import BONES, JOINT_COUNT
from bonecast.viewer.entries import Entry, FrameKey

_SCHEMA = """
CREATE TABLE entries (position INTEGER PRIMARY KEY, seconds REAL, facts TEXT, bodies BLOB);
CREATE INDEX entries_by_time ON entries (seconds);
"""
_BODY = np.dtype(
    [
        ("id", "i8"),
        ("positions", "f8", (JOINT_COUNT, 3)),
        ("confidence", "f8", JOINT_COUNT),
        ("bone_lengths", "f8", len(BONES)),
        ("hands_closed", "f8", 2),
        ("head_orientation", "f8", 4),
        ("seen", "?", JOINT_COUNT),
    ],
    align=True,
)
"""The attributes of a `Body` that writers and the page use."""
_CACHED = 2500  # entries: enough for a predictor's whole run
_POLL = 0.01  # seconds
_SLACK = 1e-4  # seconds, for times that were rounded
_TIMELINE_SCHEMA = """
CREATE TABLE stays (person INTEGER, colour INTEGER, first REAL, last REAL);
CREATE TABLE events (seconds REAL, person INTEGER, colour INTEGER, name TEXT, detail TEXT);
CREATE INDEX events_by_time ON events (seconds);
"""
_BINS = 200  # along the timeline, in each of which a colour gets one stay and one event
_MOST_LISTED = 1000  # people
_SHOWN_BY_STAYS = ("enter", "leave")


class SceneStore:
    """One thread adds entries, while any may read them. They come back without depth or motion.

    Args:
        keep: How many of the newest entries to keep, if not all.

    Attributes:
        count: How many have been added.
        last_seconds: The newest one's.
        first_floor: The first that any of them has had.
        most: The most people at once.
        entry: `read`, for entries that will soon be wanted again.
    """

    def __init__(self, keep: int | None = None) -> None:
        self._query, self._keep = Database(_SCHEMA).query, keep
        self.timeline = Timeline()
        self.count = self.most = 0
        self.last_seconds = 0.0
        self.first_floor: Floor | None = None
        self.entry = lru_cache(_CACHED)(self.read)

    @property
    def first(self) -> int:
        """The oldest position that is kept."""
        return max(self.count - self._keep, 0) if self._keep else 0

    def add(self, entry: Entry) -> None:
        scene, seconds = entry.scene, entry.seconds
        rows = [tuple(getattr(body, name) for name in _BODY.names or ()) for body in scene.bodies]
        values = entry.position, seconds, json.dumps(_facts(entry)), np.array(rows, _BODY).tobytes()
        self._query("INSERT INTO entries VALUES (?, ?, ?, ?)", *values)
        self.timeline.add_people(seconds, entry.colours)
        self.timeline.add_events(seconds, entry.colours, scene.events)
        self.last_seconds, self.most = seconds, max(self.most, len(rows))
        self.first_floor = self.first_floor or scene.start_floor
        self.count += 1
        if self._keep and self.count % self._keep == 0 and self.first > self._keep:
            oldest = self.first - self._keep  # since a reader may be well before `first`
            self.timeline.forget(self.read(oldest).seconds)
            self._query("DELETE FROM entries WHERE position < ?", oldest)

    def locate(self, seconds: float) -> int:
        """The position of the last entry at or before a time, or else of the first."""
        rows = self._query(
            "SELECT position FROM entries WHERE seconds <= ? AND position < ? "
            "ORDER BY seconds DESC, position DESC LIMIT 1",
            *(seconds + _SLACK, self.count),
        )
        return max(rows[0][0] if rows else 0, self.first)

    def snap(self, seconds: float, within: float) -> float:
        """The nearest entry's own time, if a time is no farther from it than rounding takes it."""
        rows = self._query(
            "SELECT seconds FROM entries WHERE seconds BETWEEN ?1 - ?2 AND ?1 + ?2 "
            "ORDER BY abs(seconds - ?1) LIMIT 1",
            *(seconds, within * 1.01),
        )
        return rows[0][0] if rows else seconds

    def read(self, position: int) -> Entry:
        ((seconds, text, blob),) = self._query(
            "SELECT seconds, facts, bodies FROM entries WHERE position = ?", position
        )
        facts = json.loads(text)
        ground = _floor(*facts["ground"])
        bodies = [_body(row, levelling_of(ground)) for row in np.frombuffer(bytearray(blob), _BODY)]
        people = [body.id for body in bodies]
        scene = Scene(
            bodies=bodies,
            time=facts["time"],
            index=facts["index"],
            floor=ground if facts["has_floor"] else None,
            events=facts["events"] and [Event(*event) for event in facts["events"]],
            **poses_in(facts["poses"]),
        )
        return Entry(
            position=position,
            seconds=seconds,
            scene=scene,
            ground=ground,
            is_grounded=facts["is_grounded"],
            colours=dict(zip(people, facts["colours"], strict=True)),
            chances=dict(zip(people, facts["chances"], strict=True)),
            keys=tuple(key and FrameKey(*key) for key in facts["keys"]),
        )

    def scenes(self) -> Iterator[Scene]:
        """All that are kept so far."""
        return (self.read(position).scene for position in range(self.first, self.count))

    def follow(self, position: int, is_over: Callable[[], bool]) -> Iterator[Entry]:
        """The entries from a position on, as they come, until `is_over`."""
        while not is_over():
            if position < self.count:
                yield self.read(position)
                position += 1
            else:
                sleep(_POLL)


_floor = lru_cache(64)(Floor)  # each computes its rotation once


def _facts(entry: Entry) -> dict[str, Any]:
    scene = entry.scene
    return {
        "time": scene.time,
        "index": scene.index,
        "has_floor": scene.floor is not None,
        "events": list(map(astuple, scene.events)) if scene.has_events else None,
        "ground": astuple(entry.ground),
        "is_grounded": entry.is_grounded,
        "colours": [entry.colours[body.id] for body in scene.bodies],
        "chances": [entry.chances.get(body.id, {}) for body in scene.bodies],
        "keys": entry.keys,
        "poses": poses_entry(scene),
    }


def _body(row: np.void, levelling: np.ndarray | None) -> Body:
    return Body(
        id=int(row["id"]),
        positions=row["positions"],
        confidence=row["confidence"],
        seen=row["seen"],
        settled_lengths=row["bone_lengths"],
        hands_and_head=SavedHandsAndHead(row["hands_closed"], row["head_orientation"]),
        levelling=levelling,
    )


class Timeline:
    """One thread adds to it, while any may read it. Colours are indices into `PEOPLE`."""

    def __init__(self) -> None:
        self._query = Database(_TIMELINE_SCHEMA).query
        self._open_stays: dict[int, int] = {}  # the row of each person in view

    def add_people(self, seconds: float, colours: dict[int, int]) -> None:
        self._open_stays = {
            person: self._extend_stay(person, colour, seconds) for person, colour in colours.items()
        }

    def add_events(self, seconds: float, colours: dict[int, int], events: Iterable[Event]) -> None:
        for event in events:
            if event.name not in _SHOWN_BY_STAYS:
                row = seconds, event.person, colours.get(event.person), event.name, event.detail
                self._query("INSERT INTO events VALUES (?, ?, ?, ?, ?)", *row)

    def forget(self, before: float) -> None:
        self._query("DELETE FROM stays WHERE last < ?", before)
        self._query("DELETE FROM events WHERE seconds < ?", before)

    def people(self) -> list[int]:
        rows = self._query("SELECT DISTINCT person FROM stays ORDER BY 1 LIMIT ?", _MOST_LISTED)
        return [person for (person,) in rows]

    def stays(self, start: float, end: float) -> list[dict[str, Any]]:
        """Who is in view from when to when. Those too close to be drawn apart are joined."""
        rows = self._query(
            "SELECT min(person) AS person, colour, min(first) AS first, max(last) AS last "
            "FROM stays WHERE last >= ? GROUP BY colour, round(first / ?) ORDER BY 3, 1",
            *(start, (end - start) / _BINS or 1),
        )
        return list(map(dict, rows))

    def events(self, start: float, end: float, *, is_joined: bool) -> list[dict[str, Any]]:
        """In order. `is_joined` gives the first of those too close to draw, with their `count`."""
        width = (end - start) / _BINS or 1
        rows = self._query(
            "SELECT min(seconds) AS seconds, person, colour, name, detail, count(*) AS count "
            "FROM events WHERE seconds BETWEEN ? AND ? "
            "GROUP BY colour, CASE WHEN ? THEN round(seconds / ?) ELSE rowid END ORDER BY 1",
            *(start, end, is_joined, width),
        )
        return [dict(row, words=_in_words(row["name"], row["detail"])) for row in rows]

    def counts(self) -> dict[str, int]:
        """Of the events of each name."""
        return dict(self._query("SELECT name, count(*) FROM events GROUP BY name"))

    def occupied_zones(self, seconds: float) -> list[str]:
        rows = self._query(
            "SELECT detail FROM events WHERE seconds <= ? GROUP BY detail "
            "HAVING sum(name = 'zone_enter') > sum(name = 'zone_leave')",
            seconds,
        )
        return [name for (name,) in rows]

    def _extend_stay(self, person: int, colour: int, seconds: float) -> int:
        if (row := self._open_stays.get(person)) is None:
            self._query("INSERT INTO stays VALUES (?, ?, ?, ?)", person, colour, seconds, seconds)
            return self._query("SELECT last_insert_rowid()")[0][0]
        self._query("UPDATE stays SET last = ? WHERE rowid = ?", seconds, row)
        return row


def _in_words(name: str, detail: str) -> str:
    return name.replace("_", " ") + (f" ({detail})" if detail else "")


class Database:
    """Any thread may use it. The file is private, and goes with this object or the process."""

    def __init__(self, schema: str) -> None:
        self._connection = sqlite3.connect("", check_same_thread=False, isolation_level=None)
        weakref.finalize(self, self._connection.close)
        self._connection.executescript(f"PRAGMA journal_mode = OFF; {schema}")
        self._connection.row_factory, self._lock = sqlite3.Row, threading.Lock()

    def query(self, statement: str, *values: object) -> list[Any]:
        """The rows, which can be unpacked, or made into dicts."""
        with self._lock:
            return self._connection.execute(statement, values).fetchall()
