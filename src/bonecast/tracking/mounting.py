"""Where a camera is, and which way is up for it."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from bonecast.detection.calibration import SURE
from bonecast.detection.follower import long_axis
from bonecast.detection.forest.working_image import FOCAL, resampler_for
from bonecast.floor.alignment import Lens
from bonecast.floor.fitting import UPRIGHT, Readings, coarse_depth
from bonecast.floor.log import FloorLog
from bonecast.floor.odometry import Odometry
from bonecast.floor.search import floor_among
from bonecast.geometry import rigid
from bonecast.geometry.rotations import unit
from bonecast.scene.camera import Camera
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
_LEARNING = 0.1
"""One person's part in the room's way down, which a camera keeps to as it turns."""
_ANKLES, _ORIGIN = both("ankle"), np.eye(4)


class Mounting:
    """The one owner of a camera's pose, its way up and its floor.

    It takes the camera to be upright until nobody in view agrees with that. Give each frame to
    `follow` before it is tracked, and to `note` after.

    Attributes:
        pose: `(4, 4)`, from the camera's axes to the room's, which are the rig's if there is one.
            It changes in place.
        place: The same, as an array that is replaced instead.
        start: `(4, 4)`, from the room's axes to those of the frames' own poses, if those differ.
        down: `(3,)`, roughly, as a unit vector in the camera's axes.
        roll: The degrees by which the camera's right side dips, as a multiple of 45.
        levelling: `(3, 3)` from the room's axes to ones whose y is `down`; None if they are such.
        floor: Gives the floor in the room's axes, as of the last `note`.
        own_floor: The same in the camera's axes.
        lost_at: When the view last changed in a way that no motion explains.
    """

    def __init__(self, pose: np.ndarray) -> None:
        self.pose, self.is_origin = pose, bool((pose == _ORIGIN).all())
        self.place = self._first_place = _ORIGIN if self.is_origin else pose.copy()
        self.place.flags.writeable = False  # scenes share it
        self._inverse, self._floors, self._odometry = rigid.invert(pose), FloorLog(), Odometry()
        self.floor: Callable[[], Floor | None] = lambda: None
        self.own_floor: Callable[[], Floor | None] = self.floor
        self.lost_at = -math.inf
        self.start: np.ndarray | None = None
        self._from_map: np.ndarray | None = None
        self._given: np.ndarray | None = None
        self._spare: tuple[np.ndarray, float, Sequence[np.ndarray]] | None = None
        self._camera: Camera | None = None
        self._time = self._agreed = self._checked = -math.inf
        self._first_doubt = math.inf
        self._level(UPRIGHT)

    @property
    def has_moved(self) -> bool:
        return self.place is not self._first_place

    def to_camera(self, points: np.ndarray) -> np.ndarray:
        """`(n, 3)`, from the room's axes."""
        return points if self.is_origin else rigid.apply(self._inverse, points)

    def follow(self, frame: DepthFrame, time: float) -> None:
        """Move to where the next frame was taken: by its own pose, or else by odometry."""
        self._time, odometry = time, self._odometry
        if frame.camera is not self._camera and frame.camera != self._camera:
            self._camera, self._lens, self._spare = frame.camera, _lens_of(frame.camera), None
            odometry.forget()
        if frame.pose is not None:
            odometry.forget()
            if self._from_map is None:
                start = frame.pose @ self._inverse
                self._from_map = rigid.invert(start)
                self.start = None if (start == _ORIGIN).all() else start
            elif self._given is None or (frame.pose != self._given).any():
                self._move(self._from_map @ frame.pose)
            self._given = frame.pose
        elif frame.has_time:
            if spare := self._spare:
                odometry.keep(spare[0], self._lens, spare[1], np.reshape(spare[2], (-1, 3)))
                self._spare = None
            if (step := odometry.follow(frame.millimetres, self._lens, time)) is not None:
                self._given = None
                self._move(self.place @ step)
            elif odometry.is_lost:
                self.lost_at = time
                self._floors.doubt(time)

    def note(self, frame: DepthFrame, skeletons: Sequence[np.ndarray], others: np.ndarray) -> None:
        """Learn the room from the frame, with its bodies and all its `SIGHTING`s, in its axes."""
        if frame.pose is not None:  # the key frame, should the next lack its pose
            self._spare = frame.millimetres, self._time, skeletons
        elif frame.has_time and self._odometry.wants_key():  # made later, so a still pays nothing
            self._spare = frame.millimetres, self._time, others["positions"][others["is_live"]]
        floor = self._floors.add(frame, self._time, skeletons, self.place, self.down)
        self.floor, self.own_floor = partial(floor, _ORIGIN), partial(floor, self.place)

    def observe(self, frame: DepthFrame, time: float, people: np.ndarray) -> None:
        """Take in which way a frame's `MEASUREMENT`s point."""
        leaning = []
        for person in people:
            if person["log_odds"] > SURE:
                if (axis := long_axis(person["positions"])) @ self.down >= _AGREES:
                    self._agreed, self._first_doubt = time, math.inf
                    self._gravity += _LEARNING * (self.pose[:3, :3] @ axis - self._gravity)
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
            self._level(down)
            self._floors.restart(self._time)

    def _move(self, pose: np.ndarray) -> None:
        self.pose[:], self.place, self.is_origin = pose, pose, False
        self._inverse, down = rigid.invert(pose), unit(self._gravity @ pose[:3, :3])
        if down @ self.down < _AGREES:
            self._turn(down)

    def _turn(self, down: np.ndarray) -> None:
        self.down = UPRIGHT if down @ UPRIGHT >= _AGREES else down
        self.roll = roll_towards(self.down, step=45) or 0

    def _level(self, down: np.ndarray) -> None:
        """Take `down` for the room's, too."""
        self._turn(down)
        self._gravity, back = self.pose[:3, :3] @ down, self.pose[:3, :3].T
        self.levelling: np.ndarray | None = None if self.is_origin else back
        if down[1] < _AGREES:
            self.levelling = np.diag([1, -1, -1]) @ Floor.from_plane(-down, 1).rotation @ back


def _lens_of(camera: Camera) -> Lens:
    resampler = resampler_for(camera, 0)
    return Lens(resampler.sources, np.array([FOCAL, resampler.working.cx, resampler.working.cy]))


def roll_towards(down: np.ndarray, step: int) -> int | None:
    """The roll in degrees, as a multiple of `step`, at which a unit vector points down the image.

    None if it points along the view.
    """
    x, y, _ = down.tolist()
    if math.hypot(x, y) < _FORESHORTENED:
        return None
    return round(math.degrees(math.atan2(x, y)) / step) * step % 360
