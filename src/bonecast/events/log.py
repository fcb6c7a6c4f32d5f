"""The built-in events of every frame, computed only when somebody asks.

A frame's events depend on the few seconds before it and on nothing else. So no earlier frame has
to be worked through first, and the result is the same whoever asks when.
"""

import math
import struct
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter, itemgetter

import numpy as np

from bonecast.events.gestures.flags import LONGEST_REST, SPAN, TRIGGERS, Trigger
from bonecast.events.grips import MEMORY, RUN, Hands, grips
from bonecast.scene.body import Body
from bonecast.scene.floor import Floor
from bonecast.scene.motion import MAX_HIDDEN, SAME_TIME
from bonecast.scene.scene import Event, Scene
from bonecast.scene.skeleton import JOINT_COUNT

_KEPT = SPAN + LONGEST_REST + 0.1  # seconds
_SPARE = 16  # moments that gather before the old ones are dropped
_UNTIMED_STEP, _SHORTEST_STEP = 1 / 30, 1 / 500
_UNKNOWN = (math.nan, math.nan, math.nan)
_Y_UP = Floor(0, roll=180)  # its normal is the world's up

_RECORD = np.dtype(
    [("time", float), ("pose", float, (JOINT_COUNT, 3)), ("confidence", float, JOINT_COUNT)]
)
_Moment = tuple[float, dict[int, bytes], Callable[[], Floor | None], dict[int, int]]
"""One frame: its time, each person's `_RECORD`, what gives its floor, and the
gestures' flags for those people who have been asked about. Bytes are the quickest copy."""
_time_of, _packed = itemgetter(0), struct.Struct("d").pack


class EventLog:
    """Keeps the last few seconds of skeletons. Use a new one for each recording."""

    def __init__(self) -> None:
        # Scenes share these lists, so they only ever grow, and are replaced to shorten them.
        self._moments: list[_Moment] = []
        self._hands: list[Hands] = []  # shorter, since its bodies keep their depth frames
        self._spare = 0
        self._time, self._clock = math.nan, 0.0

    def add(
        self, time: float, bodies: Sequence[Body], floor: Callable[[], Floor | None]
    ) -> "FrameEvents":
        """Note the next frame. Returns its lazy events."""
        step, self._time = time - self._time, time
        if not step > _SHORTEST_STEP:
            step = _SHORTEST_STEP if step > SAME_TIME else _UNTIMED_STEP
        clock = self._clock = self._clock + step
        people = {}
        for body in bodies:
            pose, confidence = np.asarray(body.positions, float), np.asarray(body.confidence, float)
            people[body.id] = _packed(clock) + pose.tobytes() + confidence.tobytes()
        if self._spare == _SPARE:
            self._drop_old()
        self._spare += 1
        moments, hands = self._moments, self._hands
        moments.append((clock, people, floor, {}))
        hands.append(Hands(clock, tuple(bodies)))
        return FrameEvents(moments, len(moments) - 1, hands, len(hands))

    def _drop_old(self) -> None:
        moments, hands, self._spare = self._moments, self._hands, 0
        self._moments = moments[bisect_left(moments, moments[-1][0] - _KEPT, key=_time_of) :]
        first = bisect_left(hands, hands[-1].time - MEMORY, key=attrgetter("time"))
        self._hands = hands[max(first - RUN, 0) :]


def with_events(scenes: Iterable[Scene]) -> Iterator[Scene]:
    """The scenes of one recording. Those that hold no events get them from the skeletons."""
    log = EventLog()
    for scene in scenes:
        if not scene.has_events:
            floor = _constant(_Y_UP if scene.space == "world" else scene.start_floor)
            scene = scene.replace(events=log.add(scene.time, scene.in_room().bodies, floor))
        yield scene


def _constant(floor: Floor | None) -> Callable[[], Floor | None]:
    return lambda: floor


class FrameEvents:
    """Call it for the events of moment `now`, by which there were `count` of the `hands`."""

    __slots__ = ("_count", "_hands", "_moments", "_now")

    def __init__(self, moments: list[_Moment], now: int, hands: list[Hands], count: int) -> None:
        self._moments, self._now, self._hands, self._count = moments, now, hands, count

    def __call__(self) -> list[Event]:
        events = [*grips(self._hands[: self._count]), *self._comings_and_goings()]
        if self._now:  # one pose is no gesture, and the first skeleton need not wait to compile
            for person in self._moments[self._now][1]:
                events += self._gestures(person)
        return events

    def _comings_and_goings(self) -> list[Event]:
        time, people = self._moments[self._now][:2]
        last_seen: dict[int, float] = {}
        if self._now:
            start = self._since(self._now - 1, MAX_HIDDEN)
            for then, earlier, _, _ in self._moments[start : self._now]:
                for person in earlier:
                    last_seen[person] = then
        gone = [person for person, then in last_seen.items() if then < time - MAX_HIDDEN]
        new = [person for person in people if person not in last_seen or person in gone]
        return [Event("leave", person) for person in gone] + [Event("enter", one) for one in new]

    def _gestures(self, person: int) -> Iterator[Event]:
        flags, fired = self._flags(self._now, person), 0
        for trigger in TRIGGERS if flags else ():
            is_on = flags & trigger.flag and not fired & trigger.blockers
            if is_on and self._has_rested(person, trigger):
                fired |= trigger.flag
                yield Event(trigger.name, person, hand=trigger.hand)

    def _has_rested(self, person: int, trigger: Trigger) -> bool:
        # The frame before counts too, however slowly the frames come.
        start = min(self._since(self._now, trigger.rest), max(self._now - 1, 0))
        for n in range(self._now - 1, start - 1, -1):
            flags = self._flags(n, person)
            if flags & (trigger.blockers | trigger.rearm):
                return not flags & trigger.blockers
        return True

    def _flags(self, n: int, person: int) -> int:
        _, people, floor_of, known = self._moments[n]
        if person in people and person not in known:
            from bonecast.events.gestures.recognition import recognise

            span = self._moments[self._since(n, SPAN) : n + 1]
            own = np.frombuffer(b"".join([moment[1].get(person, b"") for moment in span]), _RECORD)
            floor = floor_of()
            known[person] = recognise(
                own["time"].copy(),
                own["pose"].copy(),
                own["confidence"].copy(),
                tuple(floor.normal.tolist()) if floor else _UNKNOWN,
                floor.height if floor else math.nan,
            )
        return known.get(person, 0)

    def _since(self, n: int, seconds: float) -> int:
        """The first moment that is at most `seconds` before moment `n`."""
        return bisect_left(self._moments, self._moments[n][0] - seconds, hi=n, key=_time_of)


_ENDINGS = {"enter": "leave", "zone_enter": "zone_leave", "grab": "release"}


class Ongoing:
    """Pairs events up, so that a stream can be joined late or cut short and still add up."""

    def __init__(self) -> None:
        self._by_ending: dict[Event, Event] = {}

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.name in _ENDINGS:
                self._by_ending[replace(event, name=_ENDINGS[event.name])] = event
            else:
                self._by_ending.pop(event, None)

    def beginnings(self) -> list[Event]:
        return list(self._by_ending.values())

    def endings(self) -> list[Event]:
        """The events that would end it all, the latest beginning's first."""
        return list(reversed(self._by_ending))
