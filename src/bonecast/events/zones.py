"""Named boxes in world space, which people or their joints enter and leave."""

import json
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Real
from pathlib import Path

import numpy as np

from bonecast.events.gestures.flags import MIN_CONFIDENCE
from bonecast.floor.grounding import Grounding
from bonecast.scene.body import Body
from bonecast.scene.floor import Floor
from bonecast.scene.motion import MAX_HIDDEN, SAME_TIME, elapsed
from bonecast.scene.scene import Event, Scene
from bonecast.scene.skeleton import JOINTS
from bonecast.system.errors import BonecastError, suggestion
from bonecast.system.files import draft_of, read_toml

MAX_ZONES = 200
_LONGEST_NAME = 60
_OUTSIDE = 0.2
"""Seconds beyond the margin until somebody has left. Higher bridges more glitches, and is later."""
_OPEN = (-math.inf, math.inf)
_ROWS = {name: [row] for row, name in enumerate(JOINTS)} | {
    name.removeprefix("left_"): [row, JOINTS.index(name.replace("left", "right"))]
    for row, name in enumerate(JOINTS)
    if name.startswith("left_")
}


@dataclass(frozen=True)
class Zone:
    """A box in world space: y is up from the floor, and the camera looks towards -z.

    Attributes:
        name: What its events are called by.
        x, y, z: The least and the greatest value, in metres. By default there is no bound.
        joint: What must be inside: one of `JOINTS`, or one such as "hand" for either side.
        margin: Metres that it must go beyond the box to leave. Higher stops more flicker.
        dwell: Seconds that it must stay inside to enter. Higher ignores more passers-by.
    """

    name: str
    _: KW_ONLY
    x: tuple[float, float] = _OPEN
    y: tuple[float, float] = _OPEN
    z: tuple[float, float] = _OPEN
    joint: str = "pelvis"
    margin: float = 0.08
    dwell: float = 0.03

    def __post_init__(self) -> None:
        name = self.name
        if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= _LONGEST_NAME):
            raise BonecastError(
                f"a zone is called {str(name)[:40]!r}; give 1 to {_LONGEST_NAME} plain characters"
            )
        for axis in "xyz":
            given = getattr(self, axis)
            ends = tuple(given) if isinstance(given, Iterable) else ()
            if len(ends) != 2 or not all(map(_is_number, ends)) or not ends[0] < ends[1]:
                raise self._bad(axis, "give the least and the greatest, in metres, like [-1, 1]")
            object.__setattr__(self, axis, (float(ends[0]), float(ends[1])))
        if not isinstance(self.joint, str) or self.joint not in _ROWS:
            raise self._bad("joint", suggestion(str(self.joint), _ROWS))
        for key, unit, most in (("margin", "metres", 2), ("dwell", "seconds", 3600)):
            if not (_is_number(value := getattr(self, key)) and 0 <= value <= most):
                raise self._bad(key, f"give {unit} from 0 to {most}")
            object.__setattr__(self, key, float(value))

    def _bad(self, key: str, fix: str) -> BonecastError:
        return BonecastError(f"the {key} of zone {self.name!r} is {getattr(self, key)!r}; {fix}")


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


@dataclass(slots=True)
class _Visitor:
    time: float  # when they were last in view
    is_inside: np.ndarray  # for each zone
    since: np.ndarray  # since when they have been on the other side of its edge, or else infinity


class Zones:
    """Adds "zone_enter" and "zone_leave" to the events of one recording's scenes.

    Args:
        floor: The camera's place, instead of the floor that the scenes show.

    Attributes:
        zones: As given.
    """

    def __init__(self, zones: Iterable[Zone], *, floor: Floor | None = None) -> None:
        self.zones, self._floor = tuple(zones), floor
        if len(self.zones) > MAX_ZONES or not all(isinstance(one, Zone) for one in self.zones):
            raise BonecastError(f"`zones` must be a list of up to {MAX_ZONES} of bonecast.Zone")
        self._names = [zone.name for zone in self.zones]
        if len(set(self._names)) < len(self._names):
            twice = max(self._names, key=self._names.count)
            raise BonecastError(f"two zones are called {twice!r}; rename one")
        bounds = np.array([(zone.x, zone.y, zone.z) for zone in self.zones]).reshape(-1, 1, 3, 2)
        self._lows, self._highs = bounds[..., 0], bounds[..., 1]
        rows = [(_ROWS[zone.joint] * 2)[:2] for zone in self.zones]
        self._rows = np.array(rows, int).reshape(-1, 2)
        self._margins = np.array([zone.margin for zone in self.zones])
        self._dwells = np.array([zone.dwell for zone in self.zones])
        self.reset()

    def reset(self) -> None:
        """Forget everybody, and the floor. Call it before another recording."""
        self._visitors: dict[int, _Visitor] = {}
        self._grounding, self._time = Grounding(), -math.inf

    def watch(self, scene: Scene) -> Scene:
        """The scene with the zones' events too. Give it every scene, in order."""
        elapsed(self._time, scene.time)
        self._time, events = scene.time, list[Event]()
        for person, visitor in list(self._visitors.items()):
            if visitor.time < scene.time - MAX_HIDDEN:
                events += self._events(person, np.flatnonzero(visitor.is_inside), entering=False)
                del self._visitors[person]
        events += [event for event in scene.events if event.zone not in self._names]
        for body in self._in_world(scene):
            events += self._crossings(body, scene.time)
        return scene.replace(events=events)

    def occupants(self, name: str) -> list[int]:
        """The ids of those who are in a zone, as of the last scene."""
        if name not in self._names:
            raise BonecastError(f"no zone is called {name!r}; {suggestion(name, self._names)}")
        zone = self._names.index(name)
        return [person for person, visitor in self._visitors.items() if visitor.is_inside[zone]]

    def _in_world(self, scene: Scene) -> list[Body]:
        """The bodies in world space, or none while the floor is unknown."""
        if scene.space == "world" and not (self._floor and scene.floor):
            return scene.bodies
        if not self._floor:
            self._grounding.watch(scene)
        if self._floor or self._grounding.floor:
            own = scene.in_space("camera")
            own = own.with_start_floor(self._floor) if self._floor else self._grounding.under(own)
            return own.in_space("world").bodies
        if scene.bodies:
            self._grounding.report_wait("Zones are silent")
        return []

    def _crossings(self, body: Body, time: float) -> list[Event]:
        if (visitor := self._visitors.get(body.id)) is None:
            count = len(self.zones)
            visitor = _Visitor(time, np.zeros(count, bool), np.full(count, np.inf))
            self._visitors[body.id] = visitor
        points = body.positions[self._rows]
        beyond = np.maximum(self._lows - points, points - self._highs).max(axis=2)
        # A guessed joint can keep somebody in a zone, but cannot take them into one.
        is_sure = ~(body.confidence[self._rows] < MIN_CONFIDENCE)
        is_across = np.where(
            visitor.is_inside,
            np.fmin(*beyond.T) > self._margins,
            ((beyond <= 0) & is_sure).any(axis=1),
        )
        visitor.time = time
        visitor.since = np.where(is_across, np.minimum(visitor.since, time), np.inf)
        waits = np.where(visitor.is_inside, _OUTSIDE, self._dwells)
        crossed = time - visitor.since >= waits - SAME_TIME
        if not crossed.any():
            return []
        visitor.is_inside ^= crossed
        visitor.since[crossed] = np.inf
        return [
            *self._events(body.id, np.flatnonzero(crossed & ~visitor.is_inside), entering=False),
            *self._events(body.id, np.flatnonzero(crossed & visitor.is_inside), entering=True),
        ]

    def _events(self, person: int, zones: np.ndarray, *, entering: bool) -> Iterator[Event]:
        for zone in zones:
            yield Event("zone_enter" if entering else "zone_leave", person, zone=self._names[zone])


_DEFAULTS = {field.name: field.default for field in fields(Zone) if field.kw_only}


def read_zones(path: str | os.PathLike[str]) -> list[Zone]:
    """The zones of a TOML file, which may hold other settings too."""
    tables = read_toml(Path(path)).get("zones")
    if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
        raise BonecastError(f"{path} holds no zones; give each as a table, like [zones.stage]")
    try:
        for name, table in tables.items():
            for key in table.keys() - _DEFAULTS:
                raise BonecastError(f"zone {name!r} has no {key}; {suggestion(key, _DEFAULTS)}")
        return [Zone(name, **table) for name, table in tables.items()]
    except BonecastError as error:
        raise BonecastError(f"{path}: {error}") from None


def zones_as_toml(zones: Iterable[Zone]) -> str:
    """The text of a file for `read_zones`, `--zones` or `--config`. Defaults are left out."""
    lines = ["[zones]"]
    for zone in zones:
        lines += ["", f"[zones.{json.dumps(zone.name, ensure_ascii=False)}]"]
        for key, default in _DEFAULTS.items():
            if (value := getattr(zone, key)) != default:
                lines.append(f"{key} = {list(value) if isinstance(value, tuple) else value!r}")
    return "\n".join(lines) + "\n"


def write_zones(path: str | os.PathLike[str], zones: Iterable[Zone]) -> None:
    """Make or replace a file of zones. One that holds other settings too is refused."""
    if (path := Path(path)).exists() and read_toml(path).keys() - {"zones"}:
        raise BonecastError(f"{path} holds other settings, which would be lost; give another file")
    with draft_of(path) as draft:
        draft.write_text(zones_as_toml(zones), encoding="utf-8")
