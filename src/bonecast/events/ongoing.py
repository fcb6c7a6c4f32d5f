"""What has begun and not yet ended."""

from collections.abc import Iterable
from dataclasses import replace

from bonecast.scene.scene import Event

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
