"""The floor as told by people who stand on it, for views that show none of it."""

from collections import deque

import numpy as np

from bonecast.floor.fitting import UPRIGHT
from bonecast.floor.search import could_be_floor
from bonecast.geometry.rotations import unit
from bonecast.scene.floor import Floor
from bonecast.scene.skeleton import JOINTS, REST_POSE, both

_NECK = JOINTS.index("neck")
_HIPS, _KNEES, _ANKLES = both("hip"), both("knee"), both("ankle")
_ANKLE_HEIGHT = float(REST_POSE[_ANKLES[0], 1])
_STRAIGHT = np.cos(np.radians(18))  # each part of a standing body lies this close to its axis
_MOST_POSES = 300
_APART = 0.5
"""Metres between the places where people stand, before they tell that a camera is not upright.
Higher takes fewer who lie straight for standing, and needs a longer walk."""


class Stance:
    """Takes up to be the way that standing people point, and the floor to be under their ankles."""

    def __init__(self) -> None:
        self._axes: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_MOST_POSES)

    def __len__(self) -> int:
        """How many poses it goes by."""
        return len(self._axes)

    def add(self, positions: np.ndarray, seen: np.ndarray) -> None:
        """Note a pose in the camera's axes, if it stands upright with its lower legs in view."""
        neck, hips, knees, ankles = (positions[j] for j in (_NECK, _HIPS, _KNEES, _ANKLES))
        base = ankles.mean(axis=0)
        up = unit(neck - base)
        parts = unit(np.vstack([neck - hips.mean(axis=0), hips - knees, knees - ankles]))
        in_view = seen[_ANKLES].any() or seen[_KNEES].all()
        if in_view and (parts @ up > _STRAIGHT).all():
            self._axes.append((up, base))

    def floor(self) -> Floor | None:
        if not self._axes:
            return None
        up, bases = np.array(self._axes).swapaxes(0, 1)
        normal = unit(np.median(up, axis=0))
        height = _ANKLE_HEIGHT - float(np.median(bases @ normal))
        places = bases[up @ normal > _STRAIGHT]
        has_spread = len(places) and np.linalg.norm(np.ptp(places, axis=0)) > _APART
        if height <= 0 or not could_be_floor(-normal / height, -normal if has_spread else UPRIGHT):
            return None
        return Floor.from_plane(normal, height)
