"""Who is present when, and what they do."""

from collections.abc import Iterable
from typing import Any

from bonecast.scene.scene import Event
from bonecast.viewer.database import Database

_SCHEMA = """
CREATE TABLE stays (person INTEGER, colour INTEGER, first REAL, last REAL);
CREATE TABLE events (seconds REAL, person INTEGER, colour INTEGER, name TEXT, detail TEXT);
CREATE INDEX events_by_time ON events (seconds);
"""
_BINS = 200  # along the timeline, in each of which a colour gets one stay and one event
_MOST_LISTED = 1000  # people
_SHOWN_BY_STAYS = ("enter", "leave")


class Timeline:
    """One thread adds to it, while any may read it. Colours are indices into `PEOPLE`."""

    def __init__(self) -> None:
        self._query = Database(_SCHEMA).query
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

    def events(self, start: float, end: float) -> list[dict[str, Any]]:
        """In order. Of those too close to be drawn apart, the first and their `count`."""
        rows = self._query(
            "SELECT min(seconds) AS seconds, person, colour, name, detail, count(*) AS count "
            "FROM events WHERE seconds BETWEEN ? AND ? GROUP BY colour, round(seconds / ?) "
            "ORDER BY 1",
            *(start, end, (end - start) / _BINS or 1),
        )
        return list(map(dict, rows))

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
