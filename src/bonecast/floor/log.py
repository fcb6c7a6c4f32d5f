"""The floor of every frame, computed only when somebody asks, and the same whoever asks when."""

import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median

import numpy as np

from bonecast.floor.fitting import coarse_depth
from bonecast.floor.watcher import QUICK, FloorWatcher
from bonecast.scene.floor import Floor
from bonecast.scene.frame import DepthFrame, changed_share

_OPENING, _AFTER_CHANGE = 45.0, 4.0  # seconds of dense sampling
_CHECK, _SPARSE = 1.0, 10.0  # seconds between comparisons of the view, and between other samples
_CHANGED_DEPTH = 0.03  # a reading that differs by more than this share of itself has changed
_UNUSUAL = 0.15  # the share of readings that must change, beyond what noise and people lately did
_BURST, _REFILL = 3, 30.0  # changes that are sampled in a row, and seconds to earn one more
_MOST_PENDING = 900  # samples, of about 10 kB each
_UNTIMED_STEP = 1 / 30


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
        if time - self._sampled >= (QUICK if time <= self._dense_until else _SPARSE):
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
