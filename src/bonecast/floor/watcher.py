"""The floor over time."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from bonecast.floor.fitting import UPRIGHT, Readings, coarse_depth
from bonecast.floor.search import floor_among, sees_under
from bonecast.scene.camera import Camera
from bonecast.scene.floor import Floor
from bonecast.scene.frame import DepthFrame

QUICK, _SEARCHING, _SETTLED = 0.095, 0.5, 1.0  # seconds between looks
_ENOUGH, _FEW = 9, 3  # sightings
_DEGREES, _METRES = 1.0, 0.03  # floors that differ by less are the same
_PLUMB = 89.0  # degrees of pitch beyond which a camera is taken to look straight down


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
            self._pause = QUICK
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
            self._pause = QUICK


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
