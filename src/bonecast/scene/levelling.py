"""Turns from a scene's axes to ones whose y is roughly down, as forecasts and tells need."""

import numpy as np

from bonecast.geometry.rotations import Z, matrix_about
from bonecast.scene.body import LEVEL
from bonecast.scene.floor import Floor
from bonecast.scene.motion import Y_DOWN
from bonecast.scene.scene import Scene

_UPRIGHT = Floor(0)
_HALF_TURN = np.diag(Y_DOWN["world"])
_QUARTER_TURNS = list(matrix_about(Z, [0, 90, 180, 270]).round())


def levelling_of(floor: Floor | None) -> np.ndarray | None:
    """`Body.levelling` for a camera above this floor: None if it is upright, or there is none."""
    return None if floor is None or -floor.normal[1] >= LEVEL else _HALF_TURN @ floor.rotation


def is_same_turn(one: np.ndarray | None, other: np.ndarray | None) -> bool:
    """Whether two levellings are equal, so that motion can go on from one to the other."""
    return one is other or (one is not None and other is not None and bool((one == other).all()))


def mounting_of(scene: Scene) -> Floor | None:
    """The pitch and roll that the bodies' `levelling` tells, if any has one. The height is 0."""
    for body in scene.bodies if scene.space == "camera" else ():
        if body.levelling is not None:
            return Floor.from_plane(-body.levelling[1], 0)
    return None


class Leveller:
    """Levels one recording's scenes by their floor, or else by their bodies' `levelling`.

    It takes a quarter turn of the image wherever that will do, so a camera on its side gives the
    very poses that it would give upright.

    Args:
        kept_pitch: Degrees up to which a camera's pitch is left as it is, even beyond `MAX_TILT`.
    """

    def __init__(self, kept_pitch: float = 0) -> None:
        self._kept_pitch, self._turn = kept_pitch, _QUARTER_TURNS[0]

    def __call__(self, scene: Scene) -> np.ndarray | None:
        """`(3, 3)` for the next scene with somebody in it, or None if that is level already.

        It stays the same for as long as it will do.
        """
        if scene.space == "world":
            return _HALF_TURN
        floor = scene.start_floor or mounting_of(scene.in_room()) or _UPRIGHT
        if abs(floor.pitch) < self._kept_pitch:
            floor = Floor(0, roll=floor.roll)
        if -floor.normal @ self._turn[1] < LEVEL:
            turns = (turn for turn in _QUARTER_TURNS if -floor.normal @ turn[1] >= LEVEL)
            self._turn = next(turns, _HALF_TURN @ floor.rotation)
        return None if self._turn is _QUARTER_TURNS[0] else self._turn
