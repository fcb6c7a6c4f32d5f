"""Where a camera has gone, from the depth of what is not people."""

import math

import numpy as np

from bonecast.floor.alignment import PATCH, PATCHES, Lens, align, changed_share, find_patches
from bonecast.geometry import rigid

_LEAST_PATCHES = PATCHES // 8
_SENTINELS, _TOLERANCE = 100, 2.0
"""How many patches a still camera reads in each frame, and how many times its noise one may be
off. With fewer, or less, it aligns more frames in vain."""
_ALARM, _STALE, _LOST = 0.12, 0.25, 0.5
"""Shares of the sentinels that change: beyond the usual for a frame to be aligned, for the key
frame to be renewed, and for the camera to be taken to have gone to some unknown place."""
_STARTS, _GOES_ON = 0.16, 0.02
"""By how much a motion must lower the mean cost, which is from 0 to 1, to be believed of a still
camera, and of a moving one. Lower notices slighter motion, and takes more noise for it."""
_MAJORITY = 4  # patches that must speak for a first motion, for each that speaks against it
_LEAST_BREADTH = 0.25
"""Metres: the standard deviation, across their longest direction, of the patches that speak for a
first motion. Lower takes an unnoticed person, or a door, for the room."""
_AGREEING = 0.4  # the least share of the patches in view that a motion must explain
_SEEN_THROUGH = 0.12  # the most that may then be empty space, as where somebody unnoticed stood
_MOST_NOISE, _NOISIER = 3.0, 1.75
"""Times what a key frame's own roughness tells, and for a first motion what still frames showed."""
_PAUSE = 1.0  # seconds for which a key frame, or a verdict on it, will do
_LEAST_OVERLAP = 0.75
"""The share of its patches in view under which a key frame is renewed. Higher drifts sooner."""
_SLACKS = np.array([0.06, 0.03, 0.015, 0.006, 0.0, 0.0])
_FIRST_SLACKS = np.array([0.2, 0.2, 0.15, 0.1, 0.1, 0.06, *_SLACKS])
_NO_PATCHES = np.zeros(0, PATCH)
_NO_STEPS, _ORIGIN = np.zeros(0), np.eye(4)


class Odometry:
    """Aligns each frame with a key frame. While the camera is still, it only glances at them.

    Give each frame to `follow`, and then, if it `wants_key`, to `keep`.

    Attributes:
        is_moving: Whether every frame is being aligned.
        is_lost: Whether the view changed, in the last frame, in a way that no motion explains.
    """

    def __init__(self) -> None:
        self._patches = self._sentinels = _NO_PATCHES
        self._since_key, self._velocity = _ORIGIN, np.zeros(6)
        self._noise, self._usual_change = 1.0, 0.0
        self._due = self._time = self._keyed = self._checked = self._fitted = -math.inf
        self.is_moving = self.is_lost = self._was_calm = False

    def forget(self) -> None:
        """Take the next frame to be where the last one was."""
        self._sentinels, self._due, self.is_moving = _NO_PATCHES, -math.inf, False

    def wants_key(self) -> bool:
        return self._time >= self._due

    def keep(self, millimetres: np.ndarray, lens: Lens, time: float, joints: np.ndarray) -> None:
        """Make a frame the key frame, without what lies around `(n, 3)` joints."""
        patches = self._patches = find_patches(millimetres.reshape(-1), *lens, joints)
        self._keyed = self._checked = self._fitted = self._time = time
        self._since_key, self._usual_change, self._due = _ORIGIN, 0.0, math.inf
        self._was_calm = False
        if len(patches) >= _LEAST_PATCHES:
            chosen = np.linspace(0, len(patches) - 1, _SENTINELS).astype(int)
            self._sentinels = patches[chosen]
        else:
            self.forget()
            self._due = self._time + _PAUSE / 2

    def follow(self, millimetres: np.ndarray, lens: Lens, time: float) -> np.ndarray | None:
        """`(4, 4)` from this frame's axes to those of the one before, or None if they are one."""
        step, self._time, self.is_lost = time - self._time, time, False
        if not len(self._sentinels):
            return None
        flat = millimetres.reshape(-1)
        if self.is_moving:
            motion = self._velocity * min(step, 0.2)
            pose = self._go_on(flat, lens, motion)
        else:
            change = changed_share(self._sentinels, flat, _TOLERANCE * self._noise)
            if change < _STALE:
                self._fitted, self._was_calm = time, True
            is_due = change > _ALARM and time - self._checked >= _PAUSE / 2
            if change < self._usual_change + _ALARM and not is_due:
                self._usual_change += 0.03 * min(change - self._usual_change, 0)
                return None
            motion = np.zeros(6)
            pose = self._start(flat, lens, change)
        if pose is None:
            return None
        moved, self._since_key = self._since_key @ rigid.invert(pose), pose
        self._velocity = motion / max(step, 0.01)
        return moved

    def _start(self, flat: np.ndarray, lens: Lens, change: float) -> np.ndarray | None:
        """The pose from the key frame's axes to this one's, if the room as a whole has moved."""
        pose, gaps = self._align(flat, lens, _ORIGIN, np.zeros(6), _FIRST_SLACKS)
        self._checked, self._usual_change = self._time, change
        most = min(_NOISIER * self._noise, _MOST_NOISE) if self._was_calm else _MOST_NOISE
        if self._explains(gaps, most):
            gains = self._gains(flat, lens, gaps)
            witnesses, objectors = self._patches["point"][gains > 0.4], np.sum(gains < -0.4)
            is_clear = gains.mean() > _STARTS and len(witnesses) > _MAJORITY * objectors
            if is_clear and _breadth(witnesses) > _LEAST_BREADTH:
                self.is_moving, self._keyed = True, self._time
                return pose
        if self._time - self._fitted > (_PAUSE / 4 if change > _LOST else 2 * _PAUSE):
            self._due, self.is_lost = self._time, change > _LOST
        return None

    def _go_on(self, flat: np.ndarray, lens: Lens, motion: np.ndarray) -> np.ndarray | None:
        pose, gaps = self._align(flat, lens, self._since_key, motion, _SLACKS)
        if not self._explains(gaps):
            motion[:] = 0
            pose, gaps = self._align(flat, lens, self._since_key, motion, _FIRST_SLACKS)
            if not self._explains(gaps):
                self._due, self.is_moving, self.is_lost = self._time, False, True
                return None
        if np.count_nonzero(np.abs(gaps) < math.inf) < _LEAST_OVERLAP * len(gaps):
            self._due = self._time
        elif self._time - self._keyed >= _PAUSE:
            self._due, self.is_moving = self._time, self._gains(flat, lens, gaps).mean() > _GOES_ON
        return pose

    def _align(
        self,
        flat: np.ndarray,
        lens: Lens,
        start: np.ndarray,
        motion: np.ndarray,
        slacks: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        return align(self._patches, flat, *lens, start, motion, slacks, self._noise)

    def _explains(self, gaps: np.ndarray, most_noise: float = _MOST_NOISE) -> bool:
        """Whether enough patches fit. Since they also tell how noisy the camera is, learn that."""
        sizes = np.sort(np.abs(gaps[gaps == gaps]))
        if len(sizes) < _LEAST_PATCHES / 2:
            return False
        noise = max(1.9 * float(sizes[int(_AGREEING * len(sizes))]), 1.0)
        is_seen_through = np.count_nonzero(gaps > 6 * noise) > _SEEN_THROUGH * len(sizes)
        if noise > most_noise or is_seen_through:
            return False
        self._noise += (noise - self._noise) * (1 if noise > self._noise else 0.2)
        return True

    def _gains(self, flat: np.ndarray, lens: Lens, gaps: np.ndarray) -> np.ndarray:
        """For each patch, by how much less it costs with these gaps than had the camera stayed."""
        stayed = self._align(flat, lens, _ORIGIN, np.zeros(6), _NO_STEPS)[1]
        fits = 1 / (1 + (np.array([gaps, stayed]) / (2 * self._noise)) ** 2)
        return np.where(np.isnan(gains := fits[0] - fits[1]), 0, gains)


def _breadth(points: np.ndarray) -> float:
    if len(points) < 10:
        return 0.0
    nearest = np.linalg.norm(points - np.median(points, axis=0), axis=1).argsort()
    most = points[nearest[: len(points) * 9 // 10]]
    return math.sqrt(max(np.linalg.eigvalsh(np.cov(most.T))[:2].sum(), 0))
