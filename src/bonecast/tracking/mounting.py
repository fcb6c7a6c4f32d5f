"""Where a camera is, and which way is up for it."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bonecast.detection.calibration import SURE
from bonecast.detection.follower import long_axis
from bonecast.floor.fitting import UPRIGHT, Readings, coarse_depth
from bonecast.floor.search import floor_among
from bonecast.floor.watcher import FloorLog
from bonecast.geometry import rigid
from bonecast.scene.floor import Floor
from bonecast.scene.frame import DepthFrame
from bonecast.scene.skeleton import CHEST, both

_AGREES = math.cos(math.radians(35))
"""Between a body's axis and down. A wider angle checks less often, and leaves more tilt."""
_FORESHORTENED = 0.5
"""The share of a direction that must lie across the view for it to have a roll."""
_PATIENCE = 0.5
"""Seconds for which all must lean before a known mounting is doubted. Higher checks fewer falls."""
_MAX_PAUSE = 5.0
"""Seconds between checks while somebody lies. Higher saves time, and notices a turn later."""
_STANDING_HEIGHT, _LYING_HEIGHT = 0.3, 1.0
"""The most metres from the floor to the ankles of one who stands, and the chest of one in bed."""
_ANKLES, _ORIGIN = both("ankle"), np.eye(4)


class Mounting:
    """The one owner of a camera's pose, its way up and its floor.

    It takes the camera to be upright until nobody in view agrees with that.

    Attributes:
        pose: `(4, 4)`, from the camera's axes to the room's, which are the rig's if there is one.
        down: `(3,)`, roughly, as a unit vector in the camera's axes.
        roll: The degrees by which the camera's right side dips, as a multiple of 45.
        levelling: `(3, 3)` from the room's axes to ones whose y is `down`; None if they are such.
        floor: Gives the floor in the room's axes, as of the last `note_floor`.
    """

    def __init__(self, pose: np.ndarray) -> None:
        self.pose, self.is_origin = pose, bool((pose == _ORIGIN).all())
        self._floors = FloorLog()
        self.floor: Callable[[], Floor | None] = lambda: None
        self._agreed = self._checked = -math.inf
        self._first_doubt = math.inf
        self._turn(UPRIGHT)

    def to_camera(self, points: np.ndarray) -> np.ndarray:
        """`(n, 3)`, from the room's axes."""
        return points if self.is_origin else rigid.apply(rigid.invert(self.pose), points)

    def note_floor(self, frame: DepthFrame, skeletons: Sequence[np.ndarray]) -> None:
        """Take in the next frame, and its people in the camera's axes."""
        own, pose = self._floors.add(frame, skeletons), self.pose
        self.floor = own if self.is_origin else lambda: (it := own()) and it.transformed(pose)

    def observe(self, frame: DepthFrame, time: float, people: np.ndarray) -> None:
        """Take in which way a frame's `MEASUREMENT`s point."""
        leaning = []
        for person in people:
            if person["log_odds"] > SURE:
                if long_axis(person["positions"]) @ self.down >= _AGREES:
                    self._agreed, self._first_doubt = time, math.inf
                    return
                leaning.append(person)
        if leaning and time - self._agreed > _PATIENCE:
            self._first_doubt = min(self._first_doubt, time)
            if time - self._checked > min((time - self._first_doubt) / 2, _MAX_PAUSE):
                self._checked = time
                self._check(frame, max(leaning, key=lambda one: one["good_joints"])["positions"])

    def _check(self, frame: DepthFrame, pose: np.ndarray) -> None:
        """Somebody who points another way than down either lies, or shows a new mounting."""
        coarse, axis = coarse_depth(frame), long_axis(pose)
        is_known = self._agreed > -math.inf
        old = floor_among(Readings(frame.camera, coarse, self.down), [pose])
        lies = old is not None and old.to_world(pose[CHEST])[1] < _LYING_HEIGHT
        if lies and is_known:
            return
        new = floor_among(Readings(frame.camera, coarse, axis), [pose])
        if new is not None and new.to_world(pose[_ANKLES])[:, 1].min() < _STANDING_HEIGHT:
            self._adopt(-new.normal)
        elif old is None and not is_known:
            self._adopt(axis)

    def _adopt(self, down: np.ndarray) -> None:
        if down @ self.down < _AGREES:
            self._turn(UPRIGHT if down @ UPRIGHT >= _AGREES else down)
            self._floors.restart(self.down)

    def _turn(self, down: np.ndarray) -> None:
        self.down, self.roll, back = down, roll_towards(down, step=45) or 0, self.pose[:3, :3].T
        self.levelling: np.ndarray | None = None if self.is_origin else back
        if down[1] < _AGREES:
            self.levelling = np.diag([1, -1, -1]) @ Floor.from_plane(-down, 1).rotation @ back


def roll_towards(down: np.ndarray, step: int) -> int | None:
    """The roll in degrees, as a multiple of `step`, at which a unit vector points down the image.

    None if it points along the view.
    """
    x, y, _ = down.tolist()
    if math.hypot(x, y) < _FORESHORTENED:
        return None
    return round(math.degrees(math.atan2(x, y)) / step) * step % 360
