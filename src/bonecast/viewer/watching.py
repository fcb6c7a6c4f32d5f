"""Zones as the page gives and takes them, and their events and gestures' in a store's scenes."""

import math
import threading
from collections.abc import Sequence
from copy import copy
from dataclasses import asdict
from time import monotonic, sleep
from typing import Any

from bonecast.events import Zone, Zones
from bonecast.events.taught.live import Gestures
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


class WatchLog:
    """Follows a store on a thread of its own, so that zones and gestures need no new tracking.

    Attributes:
        zones, gestures: What it watches for.
        timeline: Their events.
        count: The store's entries that it has got through.
    """

    def __init__(
        self, store: SceneStore, zones: Sequence[Zone] = (), gestures: Gestures | None = None
    ) -> None:
        self.zones, self.gestures = tuple(zones), gestures.gestures if gestures else ()
        self.timeline, self.count = Timeline(), store.first
        self._watchers: list[Zones | Gestures] = [Zones(zones)] if zones else []
        if gestures:
            self._watchers.append(own := copy(gestures))
            own.reset()
        self._is_stopped = not self._watchers
        if self._watchers:
            threading.Thread(target=self._follow, args=[store], name="watch", daemon=True).start()

    def replaces(self, name: str, detail: str) -> bool:
        """Whether its own events stand in for a stored one."""
        if name in ("zone_enter", "zone_leave"):
            return any(zone.name == detail for zone in self.zones)
        return any(gesture.name == name for gesture in self.gestures)

    def wait(self, position: int) -> None:
        """Until it has got through this entry, but not for long."""
        deadline = monotonic() + _LONGEST_WAIT
        while not self._is_stopped and self.count <= position and monotonic() < deadline:
            sleep(_POLL)

    def stop(self) -> None:
        self._is_stopped = True

    def _follow(self, store: SceneStore) -> None:
        for entry in store.follow(self.count, lambda: self._is_stopped):
            scene = entry.scene.replace(events=[])
            for watcher in self._watchers:
                scene = watcher.watch(scene)
            self.timeline.add_events(entry.seconds, entry.colours, scene.events)
            self.count += 1
