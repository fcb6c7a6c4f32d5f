"""The floor of every frame, computed only when somebody asks, and the same whoever asks when."""

import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np

from bonecast.floor.fitting import UPRIGHT, Readings, coarse_depth
from bonecast.floor.search import floor_among, sees_under
from bonecast.geometry import rigid
from bonecast.scene.camera import Camera
from bonecast.scene.floor import Floor
from bonecast.scene.frame import DepthFrame

_QUICK, _SEARCHING, _SETTLED, _SPARSE = 0.095, 0.5, 1.0, 10.0  # seconds between looks
_OPENING, _AFTER_DOUBT = 45.0, 2.0  # seconds of dense sampling
_ENOUGH, _FEW = 9, 3  # sightings
_DEGREES, _METRES = 1.0, 0.03  # floors that differ by less are the same
_PLUMB = 89.0  # degrees of pitch beyond which a camera is taken to look straight down
_MOST_PENDING = 900  # samples, of about 10 kB each


class _Sighting(NamedTuple):
    """A floor, in the axes of a camera with that pose."""

    floor: Floor
    pose: np.ndarray

    def seen_from(self, pose: np.ndarray) -> Floor | None:
        if pose is self.pose:
            return self.floor
        return self.floor.transformed(rigid.invert(pose) @ self.pose)


@dataclass(slots=True)
class _Entry:
    """A look at a sample until that is taken, and from then on the floor as of it."""

    sample: Callable[[], _Sighting | None] | None
    floor: _Sighting | None = None


class FloorLog:
    """Keeps coarse copies of some frames, and looks for the floor in them on demand, in order.

    It keeps ten a second at first, and then one a second if the camera moves, or else one in ten
    seconds. If too many are pending, the oldest is processed unasked, which bounds the memory.
    """

    def __init__(self) -> None:
        self._consensus, self._lock = _Consensus(), threading.Lock()
        self._pending: deque[_Entry] = deque()
        self._latest, self._pose, self._is_doubted = _Entry(None), np.eye(4), False
        self._sampled = self._dense_until = -math.inf

    def restart(self, time: float) -> None:
        """Start afresh, for a camera that has another way up than was thought."""
        self._consensus = _Consensus()
        self._dense_until = max(self._dense_until, time + 2 * _AFTER_DOUBT)
        self._sampled = min(self._sampled, time - _QUICK - 1e-6)

    def doubt(self, time: float) -> None:
        """Look again soon, as the camera may have gone anywhere."""
        self._is_doubted = True
        if time > self._dense_until + _SPARSE:
            self._dense_until = time + _AFTER_DOUBT

    def add(
        self,
        frame: DepthFrame,
        time: float,
        skeletons: Sequence[np.ndarray],
        pose: np.ndarray,
        down: np.ndarray = UPRIGHT,
    ) -> Callable[[np.ndarray], Floor | None]:
        """Note the next frame. Returns what gives its floor, as seen from any pose.

        Args:
            pose: The camera's, which must be the same object for as long as it stays there.
            skeletons, down: The people, and roughly the way to the floor, in the camera's axes.
        """
        if self._sampled == -math.inf:
            self._dense_until = time + _OPENING
        pause = _SPARSE if pose is self._pose else _SETTLED
        if time - self._sampled >= (_QUICK if time <= self._dense_until else pause):
            copies = [skeleton.copy() for skeleton in skeletons]
            sample = (time, frame.camera, coarse_depth(frame), down, copies, pose, self._is_doubted)
            self._latest = _Entry(partial(self._consensus.look, *sample))
            self._sampled, self._pose, self._is_doubted = time, pose, False
            with self._lock:
                self._pending.append(self._latest)
                if len(self._pending) > _MOST_PENDING:
                    self._process_oldest()
        return partial(self._floor_of, self._latest)

    def _floor_of(self, entry: _Entry, pose: np.ndarray) -> Floor | None:
        with self._lock:
            while entry.sample is not None:
                self._process_oldest()
        return entry.floor.seen_from(pose) if entry.floor else None

    def _process_oldest(self) -> None:
        entry = self._pending[0]
        if entry.sample is not None:
            entry.floor, entry.sample = entry.sample(), None
        self._pending.popleft()


class _Consensus:
    """The median of the latest sightings. It stays exactly as it is until they clearly differ."""

    def __init__(self) -> None:
        self._floor: _Sighting | None = None
        self._sightings: list[_Sighting] = []
        self._count, self._due, self._pause = 0, -math.inf, _QUICK

    def look(
        self,
        time: float,
        camera: Camera,
        coarse: np.ndarray,
        down: np.ndarray,
        skeletons: Sequence[np.ndarray],
        pose: np.ndarray,
        is_doubted: bool,
    ) -> _Sighting | None:
        if is_doubted:
            self._sightings, self._due = self._sightings[-1:], time
        elif self._pause > _SETTLED and self._sightings and self._sightings[-1].pose is not pose:
            self._due = time
        if time >= self._due:
            readings = Readings(camera, coarse, down)
            floor = self._floor.seen_from(pose) if self._floor else None
            pause = _SETTLED if floor else _SEARCHING
            if found := floor_among(readings, skeletons):
                is_still = bool(self._sightings) and self._sightings[-1].pose is pose
                if not self._weigh(_Sighting(found, pose), floor):
                    pause = _QUICK
                elif is_still and not is_doubted:  # the longer it holds, the fewer looks
                    pause = min(max(2 * self._pause, _SETTLED), _SPARSE)
            elif floor and sees_under(readings, floor):
                self._sightings, pause = self._sightings[_FEW:], _QUICK
                if not self._sightings:
                    self._floor, self._count = None, 0
            self._due, self._pause = time + pause, pause
        return self._floor

    def _weigh(self, sighting: _Sighting, floor: Floor | None) -> bool:
        """Take in a sighting, beside the floor so far in the same axes. Says if that is settled."""
        pose, self._count = sighting.pose, self._count + 1
        # A moving camera's pose drifts, so its older sightings soon cease to count.
        has_moved = bool(self._sightings) and self._sightings[-1].pose is not pose
        kept = _FEW if has_moved and self._count > _ENOUGH else _ENOUGH
        self._sightings = [*self._sightings, sighting][-kept:]
        floors = [own for each in self._sightings if (own := each.seen_from(pose))]
        *normal, height = map(
            median, zip(*((*f.normal.tolist(), f.height) for f in floors), strict=True)
        )
        middle = Floor.from_plane(normal, height)
        scatter = sorted(_distance(each, middle) for each in floors)[(len(floors) - 1) * 3 // 4]
        is_learning = self._count in (_FEW, _ENOUGH)
        if not floor or is_learning or _distance(middle, floor) > max(1, 3 * scatter):
            # Straight down, roll is only noise, and would turn the world about the vertical.
            floor = Floor(middle.height, 90) if middle.pitch > _PLUMB else middle
            self._floor = _Sighting(floor, pose)
        return self._count >= _ENOUGH and _distance(sighting.floor, floor) <= 3


def _distance(one: Floor, other: Floor) -> float:
    return max(one.degrees_from(other) / _DEGREES, abs(one.height - other.height) / _METRES)
