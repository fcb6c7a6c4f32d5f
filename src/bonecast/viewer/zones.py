"""Zones as the page gives and takes them, and their events in a store's scenes."""

import math
import threading
from collections.abc import Sequence
from dataclasses import asdict
from time import monotonic, sleep
from typing import Any

from bonecast.events import Zone, Zones
from bonecast.viewer.store import SceneStore, Timeline

_POLL, _LONGEST_WAIT = 0.01, 0.5  # seconds


def plain_zone(zone: Zone) -> dict[str, Any]:
    """For JSON, which has None for an open side."""
    sides = {a: [end if math.isfinite(end) else None for end in getattr(zone, a)] for a in "xyz"}
    return asdict(zone) | sides


def zone_from(plain: dict[str, Any]) -> Zone:
    sides: dict[str, Any] = {
        axis: (-math.inf if low is None else low, math.inf if high is None else high)
        for axis, (low, high) in ((axis, plain[axis]) for axis in "xyz")
    }
    return Zone(**plain | sides)


class ZoneLog:
    """Follows a store on a thread of its own, so that zones can change with no new tracking.

    Attributes:
        timeline: The zones' events.
        count: The store's entries that it has got through.
    """

    def __init__(self, store: SceneStore, zones: Sequence[Zone]) -> None:
        self._store, self._zones = store, Zones(zones)
        self.zones, self.timeline, self.count = self._zones.zones, Timeline(), store.first
        self._stopped = threading.Event()
        if zones:
            threading.Thread(target=self._follow, name="zones", daemon=True).start()

    def wait(self, position: int) -> None:
        """Until it has got through this entry, but not for long."""
        deadline = monotonic() + _LONGEST_WAIT
        while self.zones and self.count <= position and monotonic() < deadline:
            sleep(_POLL)

    def stop(self) -> None:
        self._stopped.set()

    def _follow(self) -> None:
        while not self._stopped.wait(0 if self.count < self._store.count else _POLL):
            if self.count < self._store.count:
                entry = self._store.read(self.count)
                events = self._zones.watch(entry.scene.replace(events=[])).events
                self.timeline.add_events(entry.seconds, entry.colours, events)
                self.count += 1
