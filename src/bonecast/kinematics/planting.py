"""Hold a live body's feet still on the floor, from the frames so far."""

from dataclasses import replace

import numpy as np

from bonecast.geometry import rotations as q
from bonecast.scene.body import Body
from bonecast.scene.contacts import FEET, STANDING_HEIGHTS, contacts_now
from bonecast.scene.skeleton import both

_HIPS, _KNEES = both("hip"), both("knee")
_ANKLES, _TOES = FEET

_MAX_STEP = 0.35  # seconds between frames, after which it starts again
_SPEED_TIME = 0.05  # seconds over which a foot's velocity is averaged
_LIFT_SPEED = 0.4  # metres a second that free a planted foot. Higher holds better, and frees later
_REACH = 0.06  # metres that a planted foot may be from where it is seen, before it is freed
_FADE_TIME = 0.05  # seconds in which a freed foot's offset falls to a third


class FootPlanter:
    """Plants one person's feet. Give it their bodies in order, in world space.

    A foot that is slow and near the floor stays where it landed, until it is seen to move quickly
    or far. Everything else keeps this frame's own position, so nothing lags, except that the body
    is lowered by as much as a planted foot seems to have risen.
    """

    def __init__(self) -> None:
        self._time = -np.inf
        self._seen = np.zeros((2, 2, 3))  # `FEET` in the last frame, before and after
        self._shown = np.zeros((2, 2, 3))
        self._velocities = np.zeros((2, 2, 3))
        self._planted = np.zeros(2, bool)

    def update(self, body: Body, time: float) -> Body:
        """The body with planted feet, and their `foot_contacts`.

        One from the offline fit, or with a joint of the legs missing, comes back as it is.
        """
        legs = body.positions[[*_HIPS, *_KNEES, *FEET.flat]]
        if body.fitted_contacts is not None or not np.isfinite(legs).all():
            return body
        feet, step = body.positions[FEET], time - self._time
        if 0 < step <= _MAX_STEP:
            self._follow(feet, step)
        else:
            self._shown, self._velocities = feet.copy(), np.zeros_like(feet)
            self._planted = np.zeros(2, bool)
        self._shown[..., 1] -= np.minimum((self._shown[..., 1] - STANDING_HEIGHTS)[1], 0)
        self._seen, self._time = feet, time

        positions = body.positions.copy()
        positions[:, 1] += min((self._shown - feet)[0, :, 1].min(), 0)
        positions[_KNEES], positions[_ANKLES] = _reach(
            positions[_HIPS], positions[_KNEES], positions[_ANKLES], self._shown[0], self._shown[1]
        )
        positions[_TOES] = positions[_ANKLES] + self._shown[1] - self._shown[0]
        return replace(
            body, positions=positions, fitted_orientations=None, fitted_contacts=self._planted
        )

    def _follow(self, feet: np.ndarray, step: float) -> None:
        gain = -np.expm1(-step / _SPEED_TIME)
        self._velocities += gain * ((feet - self._seen) / step - self._velocities)
        speeds = np.linalg.norm(self._velocities, axis=2)
        lands = contacts_now(speeds, feet[..., 1] - STANDING_HEIGHTS).all(axis=0)
        is_near = np.linalg.norm((self._shown - feet).mean(axis=0), axis=1) < _REACH
        stays = self._planted & is_near & (speeds.min(axis=0) < _LIFT_SPEED)
        free = feet + (self._shown - self._seen) * np.exp(-step / _FADE_TIME)
        self._shown = np.where(stays[:, None], self._shown, free)
        self._planted = stays | lands


def _reach(
    hips: np.ndarray, knees: np.ndarray, ankles: np.ndarray, goals: np.ndarray, toes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Two-bone inverse kinematics: the knees and ankles of legs that reach for `goals`.

    All are `(2, 3)`. A knee keeps its direction, and one that has none bends towards its toes.
    """
    thigh, shin, wanted = (
        np.linalg.norm(vector, axis=1, keepdims=True)
        for vector in (knees - hips, ankles - knees, goals - hips)
    )
    distance = wanted.clip(np.abs(thigh - shin) + 1e-6, thigh + shin + 1e-6)
    along, was_along = q.unit(goals - hips), q.unit(ankles - hips)
    outward = knees - hips - q.dot(knees - hips, was_along) * was_along + 0.2 * (toes - goals)
    outward = q.unit(outward - q.dot(outward, along) * along)
    down = (thigh**2 - shin**2 + distance**2) / (2 * distance)
    out = np.sqrt((thigh**2 - down**2).clip(0))
    return hips + down * along + out * outward, hips + distance * along
