"""What one camera has seen of people, tracked alone, for comparison with other cameras."""

import os
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bonecast.scene.body import Body
from bonecast.scene.frame import DepthFrame
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.tracking.tracker import Tracker

_LONGEST_STEP = 0.35  # seconds between frames beyond which they are unrelated stills
_NEAR = 0.11  # seconds within which a frame stands for a time
_VELOCITY_REACH = 0.06  # seconds on each side over which velocity is measured
_MAX_SPEED = 5.0  # metres a second, beyond which a joint has jumped


class Poses(NamedTuple):
    """Skeletons in any leading shape. Where there is nobody, the weights are 0."""

    positions: np.ndarray  # (..., 20, 3) metres
    weights: np.ndarray  # (..., 20) from 0 to 1
    velocities: np.ndarray  # (..., 20, 3) metres a second


@dataclass(frozen=True)
class Sightings:
    """Each frame's people, in `(frames, people)` tables that are padded with nobody.

    Attributes:
        times: Rising, on the camera's clock; or for stills, the numbers of their moments.
        ids: -1 for nobody.
    """

    times: np.ndarray
    ids: np.ndarray
    poses: Poses
    is_video: bool

    def frames_at(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest frame to each of the times, and whether it is near enough."""
        frames = np.searchsorted((self.times[1:] + self.times[:-1]) / 2, times)
        return frames, np.abs(self.times[frames] - times) < _NEAR

    def at(self, times: np.ndarray) -> Poses:
        """`(times, people)`: everybody, moved from the nearest frame to each time."""
        frames, is_near = self.frames_at(times)
        positions, weights, velocities = (field[frames] for field in self.poses)
        leads = (times - self.times[frames])[:, None, None, None]
        return Poses(positions + leads * velocities, weights * is_near[:, None, None], velocities)

    def later(self, frames: np.ndarray, places: np.ndarray, seconds: float) -> Poses:
        """The people at those frames and places in the tables, so many seconds later."""
        then, is_near = self.frames_at(self.times[frames] + seconds)
        is_same = self.ids[then] == self.ids[frames, places, None]
        positions, weights, velocities = (f[then, is_same.argmax(axis=1)] for f in self.poses)
        return Poses(positions, weights * (is_near & is_same.any(axis=1))[:, None], velocities)


class Observer:
    """Tracks one camera's frames, and collects its `Sightings`."""

    def __init__(self, model: str | os.PathLike[str] | None) -> None:
        self._tracker = Tracker(model=model, smoothing=0)
        self._times: list[float] = []
        self._numbers: list[int] = []
        self._bodies: list[list[Body]] = []

    def add(self, frame: DepthFrame, number: int) -> Scene:
        """Take the frame of the moment with this number."""
        if self._times and not 0 < frame.time - self._times[-1] <= _LONGEST_STEP:
            self._tracker.reset()
        scene = self._tracker.update(frame)
        self._times.append(frame.time)
        self._numbers.append(number)
        self._bodies.append(
            [
                Body(id=b.id, positions=b.positions, confidence=b.confidence, seen=b.seen)
                for b in scene.bodies
            ]
        )
        return scene

    @property
    def is_video(self) -> bool:
        steps = np.diff(self._times)
        return bool(len(steps) and steps.min() >= 0 and 0 < np.median(steps) <= _LONGEST_STEP)

    @property
    def has_seen_anybody(self) -> bool:
        return any(self._bodies)

    def sightings(self, is_video: bool) -> Sightings:
        shape = len(self._bodies), max(*map(len, self._bodies), 1)
        ids, weights = np.full(shape, -1), np.zeros((*shape, JOINT_COUNT))
        positions, velocities = np.zeros((2, *shape, JOINT_COUNT, 3))
        for frame, bodies in enumerate(self._bodies):
            for place, body in enumerate(bodies):
                ids[frame, place], positions[frame, place] = body.id, body.positions
                weights[frame, place] = body.confidence**2 * np.where(body.seen, 1, 0.6)
        times = np.array(self._times if is_video else self._numbers, float)
        sightings = Sightings(times, ids, Poses(positions, weights, velocities), is_video)
        if is_video:
            velocities[ids >= 0] = _velocities(sightings, *np.nonzero(ids >= 0))
        return sightings


def _velocities(sightings: Sightings, frames: np.ndarray, places: np.ndarray) -> np.ndarray:
    """By central differences, and 0 where those fail."""
    times = sightings.times
    reach = max(_VELOCITY_REACH, float(np.median(np.diff(times))))
    before, after = (sightings.later(frames, places, side * reach) for side in (-1, 1))
    first, last = (times[sightings.frames_at(times[frames] + s * reach)[0]] for s in (-1, 1))
    spans = np.maximum(last - first, reach / 2)[:, None, None]
    velocities = (after.positions - before.positions) / spans
    is_sound = (before.weights * after.weights > 0) & (
        np.linalg.norm(velocities, axis=2) < _MAX_SPEED
    )
    return velocities * is_sound[..., None]
