"""The floor over time: a watcher that settles on one, and a log that runs it on demand."""

import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median

import numpy as np

from bonecast.floor.fitting import UPRIGHT, Readings, coarse_depth
from bonecast.floor.search import floor_among, sees_under
from bonecast.scene.camera import Camera
from bonecast.scene.floor import Floor
from bonecast.scene.frame import DepthFrame, changed_share

_QUICK, _SEARCHING, _SETTLED = 0.095, 0.5, 1.0  # seconds between looks
_ENOUGH, _FEW = 9, 3  # sightings
_DEGREES, _METRES = 1.0, 0.03  # floors that differ by less are the same
_PLUMB = 89.0  # degrees of pitch beyond which a camera is taken to look straight down
_OPENING, _AFTER_CHANGE = 45.0, 4.0  # seconds of dense sampling
_CHECK, _SPARSE = 1.0, 10.0  # seconds between comparisons of the view, and between other samples
_CHANGED_DEPTH = 0.03  # a reading that differs by more than this share of itself has changed
_UNUSUAL = 0.15  # the share of readings that must change, beyond what noise and people lately did
_BURST, _REFILL = 3, 30.0  # changes that are sampled in a row, and seconds to earn one more
_MOST_PENDING = 900  # samples, of about 10 kB each
_UNTIMED_STEP = 1 / 30


class FloorWatcher:
    """Settles on one floor, and keeps it until the camera is seen to have moved.

    Most frames cost nothing: it looks ten times a second at first, and later once a second.
    Use a new one for each recording.

    Args:
        down: A unit vector in the camera's axes that points roughly to the floor, for a camera
            that is not upright. A tracker finds this by itself.
    """

    def __init__(self, down: np.ndarray = UPRIGHT) -> None:
        self.down = down
        self._floor: Floor | None = None
        self._sightings: deque[Floor] = deque(maxlen=_ENOUGH)
        self._objections = 0
        self._last_look, self._pause = -np.inf, 0.0

    def update(self, frame: DepthFrame, skeletons: Sequence[np.ndarray] = ()) -> Floor | None:
        """The floor as of this frame. People's positions help to rule out furniture."""
        return self.look(frame.time, frame.camera, coarse_depth(frame), skeletons)

    def look(
        self, time: float, camera: Camera, coarse: np.ndarray, skeletons: Sequence[np.ndarray]
    ) -> Floor | None:
        """The same from a frame's `coarse_depth`."""
        # Frames that were given no times are all looked at.
        if 0 < abs(time - self._last_look) < self._pause:
            return _squared(self._floor)
        self._last_look, self._pause = time, _SETTLED if self._floor else _SEARCHING
        readings = Readings(camera, coarse, self.down)
        if sighting := floor_among(readings, skeletons):
            self._objections = 0
            self._weigh(sighting)
        elif self._floor and sees_under(readings, self._floor):
            self._objections += 1
            self._pause = _QUICK
            if self._objections == _FEW:
                self._floor, self._objections = None, 0
                self._sightings.clear()
        else:
            self._objections = 0
        return _squared(self._floor)

    def _weigh(self, sighting: Floor) -> None:
        is_learning = len(self._sightings) + 1 in (_FEW, _ENOUGH)
        self._sightings.append(sighting)
        everything, latest = list(self._sightings), list(self._sightings)[-_FEW:]
        if self._floor and len(latest) == _FEW and _overrule(latest, self._floor, by=2):
            self._sightings = deque(latest, maxlen=_ENOUGH)
            self._floor = _middle(latest)
        elif not self._floor or is_learning or _overrule(everything, self._floor, by=1):
            self._floor = _middle(everything)
        if len(self._sightings) < _ENOUGH or _distance(sighting, self._floor) > 3:
            self._pause = _QUICK


@dataclass(slots=True)
class _Entry:
    """A watcher's look at a sample until that is taken, and from then on the floor as of it."""

    sample: Callable[[], Floor | None] | None
    floor: Floor | None = None


class FloorLog:
    """Keeps coarse copies of some frames, and gives them to a `FloorWatcher` on demand, in order.

    Which frames are kept depends on the frames alone: ten a second at first and whenever unusually
    much of the view changes, as when the camera is moved, and otherwise one in ten seconds. If too
    many are pending, the oldest is processed unasked, which bounds the memory. Changes are
    rationed, which bounds the time that this takes.
    """

    def __init__(self) -> None:
        self._watcher, self._lock = FloorWatcher(), threading.Lock()
        self._pending: deque[_Entry] = deque()
        self._latest = _Entry(None)
        self._view: np.ndarray | None = None
        self._changes: deque[float] = deque(maxlen=9)
        self._time, self._credit = 0.0, float(_BURST)
        self._sampled = self._checked = self._dense_until = -math.inf

    def restart(self, down: np.ndarray) -> None:
        """Start afresh, for a camera that has another way up. `down` is as for `FloorWatcher`."""
        self._watcher, self._sampled = FloorWatcher(down), -math.inf
        self._dense_until = max(self._dense_until, self._time + _AFTER_CHANGE)

    def add(self, frame: DepthFrame, skeletons: Sequence[np.ndarray]) -> Callable[[], Floor | None]:
        """Note the next frame and its people. Returns a function that gives that frame's floor."""
        time = self._time = frame.time if frame.has_time else self._time + _UNTIMED_STEP
        if time - self._checked >= _CHECK:
            self._check_view(coarse_depth(frame), time)
        if time - self._sampled >= (_QUICK if time <= self._dense_until else _SPARSE):
            copies = [skeleton.copy() for skeleton in skeletons]
            self._sampled = time
            self._latest = _Entry(
                partial(self._watcher.look, time, frame.camera, coarse_depth(frame), copies)
            )
            with self._lock:
                self._pending.append(self._latest)
                if len(self._pending) > _MOST_PENDING:
                    self._process_oldest()
        return partial(self._floor_of, self._latest)

    def _check_view(self, view: np.ndarray, time: float) -> None:
        if self._view is None:
            self._dense_until = time + _OPENING
        else:
            self._credit = min(self._credit + (time - self._checked) / _REFILL, _BURST)
            is_comparable = self._view.shape == view.shape
            change = changed_share(self._view, view, _CHANGED_DEPTH) if is_comparable else 1.0
            self._changes.append(change)
            is_unusual = change > median(self._changes) + _UNUSUAL
            if is_unusual and self._credit >= 1 and time + _AFTER_CHANGE > self._dense_until:
                self._dense_until, self._credit = time + _AFTER_CHANGE, self._credit - 1
        self._view, self._checked = view, time

    def _floor_of(self, entry: _Entry) -> Floor | None:
        with self._lock:
            while entry.sample is not None:
                self._process_oldest()
        return entry.floor

    def _process_oldest(self) -> None:
        entry = self._pending[0]
        if entry.sample is not None:
            entry.floor, entry.sample = entry.sample(), None
        self._pending.popleft()


def _squared(floor: Floor | None) -> Floor | None:
    """Straight down, roll is only noise, and would turn the world about the vertical."""
    return Floor(floor.height, 90) if floor and floor.pitch > _PLUMB else floor


def _overrule(sightings: list[Floor], floor: Floor, by: float) -> bool:
    """Whether the sightings differ from the floor `by` so much, and far less from each other."""
    middle = _middle(sightings)
    scatters = sorted(_distance(sighting, middle) for sighting in sightings)
    return _distance(middle, floor) > max(by, 3 * scatters[len(scatters) * 3 // 4])


def _middle(floors: list[Floor]) -> Floor:
    normal = np.median([floor.normal for floor in floors], axis=0)
    return Floor.from_plane(normal, float(np.median([floor.height for floor in floors])))


def _distance(one: Floor, other: Floor) -> float:
    return max(one.degrees_from(other) / _DEGREES, abs(one.height - other.height) / _METRES)
