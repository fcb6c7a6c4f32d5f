"""One predictor state for each of several people who already have ids."""

import math
from copy import copy
from typing import Self

import numpy as np

from bonecast.forecast.predictor import Predictor
from bonecast.geometry import rigid
from bonecast.scene.body import Body, MotionEstimate, TransformedMotion
from bonecast.scene.levelling import Leveller
from bonecast.scene.motion import MAX_HIDDEN, Motion, checked_joints, elapsed
from bonecast.scene.scene import Scene


class Crowd:
    """Keeps a `Motion` for each id, and drops it after `MAX_HIDDEN` seconds without an update."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._people: dict[int, tuple[float, Motion]] = {}

    def update(
        self, person: int, positions: np.ndarray, time: float, levelling: np.ndarray | None = None
    ) -> Motion:
        """The person's motion after checked `positions`, as `Predictor.advance` gives it."""
        last, motion = self._people.get(person, (-math.inf, None))
        step = elapsed(last, time)
        time = float(time) if step else last
        motion = motion if step <= MAX_HIDDEN else None
        motion = self._predictor.advance(motion, positions, time, levelling)
        self._people = {n: pair for n, pair in self._people.items() if time - pair[0] <= MAX_HIDDEN}
        self._people[person] = time, motion
        return motion


class SceneCrowd:
    """A `Crowd` for one recording's scenes, in any space and from any mounting."""

    def __init__(self, predictor: Predictor) -> None:
        self._crowd, self._leveller = Crowd(predictor), Leveller()

    def copy(self) -> Self:
        """One that goes on from here by itself."""
        other = copy(self)
        other._crowd, other._leveller = copy(self._crowd), copy(self._leveller)
        return other

    def motion(self, scene: Scene, body: Body) -> MotionEstimate:
        """The motion of one of the next scene's bodies, in that scene's axes."""
        positions, pose = checked_joints(body.positions), scene.to_room
        positions = positions if pose is None else rigid.apply(pose, positions)
        motion = self._crowd.update(body.id, positions, scene.time, self._leveller(scene))
        if pose is None:
            return motion
        back = rigid.invert(pose)
        return TransformedMotion(motion, back[:3, :3], back[:3, 3])
