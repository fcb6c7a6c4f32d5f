"""Fit a skeleton of fixed bones to one person's joints over a few seconds.

The fit is iteratively reweighted least squares, in two passes. The first smooths each joint's path
by itself, which is linear, and finds the outliers and the foot contacts. The second starts from
those paths, and moves the pelvis and the joint angles of all frames at once by Gauss-Newton.

Each term of the cost is a squared distance in metres. So a weight on a velocity is a time squared,
and one on an angle is a length squared.
"""

from typing import NamedTuple

import numpy as np

from bonecast.geometry import rotations as q
from bonecast.kinematics import chain
from bonecast.kinematics.least_squares import Differences, Quadratic, differentiate, solve_banded
from bonecast.scene.anatomy import ENDS
from bonecast.scene.bone_rotations import orientations
from bonecast.scene.contacts import FEET, STANDING_HEIGHTS, contacts_over_time, foot_heights
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, REST_DIRECTIONS, REST_POSE, UP, both

_UPPER, _LOWER = both("elbow") + both("knee"), both("wrist") + both("ankle")
_ENDS = both("hand") + both("foot")

_PATH_ROUNDS = 3
# For each Gauss-Newton step: the seconds that a planted foot takes to follow its sightings, and the
# damping. Feet are held loosely while the steps are long, so that they do not drag the legs along.
_SCHEDULE = (
    (0.1, 0.003),
    (0.1, 0.003),
    (0.3, 0.003),
    (1.0, 0.003),
    (3.0, 0.01),
    (3.0, 0.1),
    (3.0, 1.0),
)
_LONGEST_STEP = 0.5  # radians
_DOUBT = 20  # how fast a sighting's weight falls with its confidence: 0.95 counts under half
_LEAST_TRUST = 0.003  # the weight of a sighting with no confidence
# Trackers cut the corner of a bent limb, so elbows and knees count less, and the ends decide more.
_MIDDLE_TRUST = (0.3, 0.3, 0.8, 0.8)
_FAR = 0.12  # metres from the fit at which a sighting counts a quarter
_NOISE = 0.005  # metres. Raising it smooths moving joints more, and cuts their peaks
_STILL_SHARE = 0.45  # of the smoothing: the time constant of a still joint
# Seconds: the time constants of the fastest joint, and of the paths that the fit starts from.
# Raising them drops longer leaps, and rounds off the tip of a punch.
_SHORTEST_TIME, _FIRST_TIME = 0.02, 0.04
_ACTIVITY_SPAN = 0.08  # seconds either way over which a joint's acceleration is averaged
_CLEARANCE = 0.015  # metres from the floor to the lowest that a joint's centre can be
_OTHER_LEVEL = 0.05  # metres under the floor: ankles that are mostly lower stand on another
_BARRIER = 300.0  # the weight of the floor
_LIMIT = 3.0  # metres that cost as much as a radian beyond a joint's limit
_REGULARIZER = 1e-7  # the weight of a missing sighting, which keeps the equations solvable
_FROZEN = 1e16  # the damping of frames that are already fitted

# Metres a radian: how strongly the swing and the twist of each kind of bone are drawn to rest.
_EASE = {
    "neck": (0.01, 0.01),
    "shoulder": (0.02, 0),
    "hip": (0.03, 0),
    "hand": (0.02, 0),
    "foot": (0.03, 0),
    "elbow": (0, 0.005),
    "knee": (0, 0.01),
}
# The same for turning, in metres for a radian a second.
_DRAG = {
    "neck": (0.004, 0.004),
    "head": (0.004, 0),
    "shoulder": (0.008, 0),
    "hip": (0.02, 0),
    "hand": (0.006, 0),
    "foot": (0.004, 0),
    "elbow": (0.001, 0.005),
    "knee": (0.001, 0.008),
    "wrist": (0.001, 0),
    "ankle": (0.001, 0),
}


def _angle_weights(table: dict[str, tuple[float, float]]) -> np.ndarray:
    pairs = [table.get(joint.rpartition("_")[2], (0, 0)) for joint in JOINTS]
    return np.array(pairs)[:, (0, 0, 1)] ** 2


class Sightings(NamedTuple):
    """One person in `n` frames, in axes with y up.

    Attributes:
        times: `(n,)` rising seconds.
        positions: `(n, 20, 3)`, NaN where missing, but not everywhere.
        confidence: `(n, 20)`.
        known: `(n, 20)`, true for joints that are there, or in a gap that may be filled. The fit
            has to put the others somewhere, but that means nothing.
        floor_error: If the floor is at y = 0, how many metres it may be off in each frame, `(n,)`.
            None if there is no floor.
    """

    times: np.ndarray
    positions: np.ndarray
    confidence: np.ndarray
    known: np.ndarray
    floor_error: np.ndarray | None


class Fit(NamedTuple):
    """`(n, 20, 3)` positions, `(n, 20, 4)` orientations, and `(n, 2)` contacts of the feet."""

    positions: np.ndarray
    orientations: np.ndarray
    contacts: np.ndarray


def fit_skeleton(
    sightings: Sightings,
    lengths: np.ndarray,
    smoothing: float,
    earlier: tuple[np.ndarray, np.ndarray] | None = None,
) -> Fit:
    """The skeleton's poses in the frames of `sightings`.

    Args:
        lengths: `(19,)` in the order of `BONES`.
        smoothing: About the seconds over which a still joint is averaged.
        earlier: The pelvis's positions and the orientations that are already fitted to the first
            few frames. The fit carries on from those, and its own rows for them mean nothing.
    """
    cost = _PathCost(sightings, smoothing)
    paths = cost.first_guess
    for _ in range(_PATH_ROUNDS):
        paths = cost.near(paths).minimum()
    cost.plant_feet(paths)

    offsets = REST_DIRECTIONS.copy()
    offsets[ENDS] *= lengths[:, None]
    # The last two of the earlier frames are all that the later ones are tied to.
    done = 0 if earlier is None else len(earlier[0])
    start, frozen = max(done - 2, 0), min(done, 2)
    turns = orientations(paths)
    if earlier is not None:
        paths[:done, 0], turns[:done] = earlier
    differences = Differences(sightings.times[start:])
    angles = chain.angles_of(turns[start:])
    angles[frozen:] = _hinged(angles, differences, frozen)[frozen:]
    poses = chain.pose(offsets, paths[start:, 0], q.to_matrix(turns[start:, 0]), angles)
    paths[start:done] = poses.positions[:frozen]
    for hold, damping in _SCHEDULE:
        on_paths = cost.near(paths, hold)
        on_paths.bands, on_paths.right = on_paths.bands[:, start:], on_paths.right[start:]
        dampings = np.where(np.arange(len(angles)) < frozen, _FROZEN, damping)
        poses = _stepped(poses, offsets, on_paths, _angle_cost(poses.angles, differences), dampings)
        paths[start:] = poses.positions
    turns[done:] = q.from_matrix(poses.rotations[frozen:])
    return Fit(paths, _without_sign_jumps(turns), cost.planted.max(axis=1))


class _PathCost:
    """The terms on the joints' positions: sightings, smoothness, the floor and planted feet."""

    def __init__(self, sightings: Sightings, smoothing: float) -> None:
        self._times, positions, confidence, self._known, self._floor_error = sightings
        self._differences = Differences(self._times)
        present = np.isfinite(positions).all(axis=2)
        sure = np.nan_to_num(confidence, nan=1.0).clip(0, 1)
        trust = sure**3 / (1 + _DOUBT * (1 - sure)) + _LEAST_TRUST
        self._trust = present * trust / np.percentile(trust[present], 75)
        self._trust[:, _UPPER] *= _MIDDLE_TRUST
        self._targets = _filled(self._times, positions, present)
        self._still_time = _STILL_SHARE * smoothing
        middles = self._times[1:-1]
        nearby = np.exp(-(((middles[:, None] - middles) / _ACTIVITY_SPAN) ** 2))
        self._averaging = nearby / nearby.sum(axis=1, keepdims=True)
        self.planted = np.zeros((len(positions), *FEET.shape), bool)
        self.first_guess = self._stiff_paths()
        if np.median(self.first_guess[:, FEET[0], 1].min(axis=1)) < -_OTHER_LEVEL:
            self._floor_error = None

    def _stiff_paths(self) -> np.ndarray:
        """Paths that are too smooth to follow a leap, so that it shows as an outlier."""
        padded = np.concatenate([self._targets[:1], self._targets, self._targets[-1:]])
        medians = np.median([padded[:-2], padded[1:-1], padded[2:]], axis=0)
        cost = Quadratic(medians.shape)
        cost.pull(self._trust[..., None] + _REGULARIZER, medians)
        cost.penalize(np.array(_FIRST_TIME**4), self._differences.acceleration)
        return cost.minimum()

    def plant_feet(self, paths: np.ndarray) -> None:
        """From now on, hold the feet still in the frames where `paths` rest on the floor."""
        if self._floor_error is None:
            heights = foot_heights(paths)
        else:
            heights = paths[:, FEET, 1] - STANDING_HEIGHTS - self._floor_error[:, None, None]
        self.planted = (
            contacts_over_time(self._times, paths[:, FEET], heights) & self._known[:, FEET]
        )

    def near(self, paths: np.ndarray, hold: float = 0.0) -> Quadratic:
        """The quadratic that stands for the cost near `paths`. For `hold`, see `_SCHEDULE`."""
        cost, differences = Quadratic(paths.shape), self._differences
        misses = q.dot(paths - self._targets, paths - self._targets)
        cost.pull(
            self._trust[..., None] / (1 + misses / _FAR**2) ** 2 + _REGULARIZER, self._targets
        )

        # Each joint is expected to accelerate as it does in the frames around, which keeps peaks.
        accelerations = differentiate(differences.acceleration, paths)
        activity = self._averaging @ np.vecdot(accelerations, accelerations)
        stiffness = 1 / (self._still_time**-4 + activity / (3 * _NOISE**2)) + _SHORTEST_TIME**4
        cost.penalize(stiffness[..., None], differences.acceleration)

        held = np.zeros((len(paths) - 1, JOINT_COUNT, 1))
        held[:, FEET, 0] = hold**2 * (self.planted[1:] & self.planted[:-1])
        cost.penalize(held, differences.velocity)

        if self._floor_error is not None:
            lowest = (_CLEARANCE - self._floor_error)[:, None, None]
            cost.pull(_BARRIER * UP * (paths < lowest) * self._known[..., None], lowest)
        return cost


def _filled(times: np.ndarray, positions: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Gaps bridged by straight lines. A joint that never shows rests, and turns with the others."""
    filled = positions.copy()
    for joint in np.flatnonzero(present.any(axis=0) & ~present.all(axis=0)):
        known = present[:, joint]
        for axis in range(3):
            filled[:, joint, axis] = np.interp(times, times[known], positions[known, joint, axis])
    shown = present.any(axis=0)
    rest, middle = REST_POSE - REST_POSE[shown].mean(axis=0), filled[:, shown].mean(axis=1)[:, None]
    around, at_rest = (filled[:, shown] - middle) @ (1j, 0, 1), rest[shown] @ (1j, 0, 1)
    heading = q.about(UP, np.angle(around @ at_rest.conj())[:, None, None])
    filled[:, ~shown] = q.rotate(heading, rest[~shown]) + middle
    return filled


def _hinged(angles: np.ndarray, differences: Differences, frozen: int) -> np.ndarray:
    """Angles to start from: within their limits, and each limb twisted into its plane of bending.

    A limb that is straight, or seems to bend the wrong way, takes its twist from the frames around.
    """
    forward, sideways = np.moveaxis(angles[:, _LOWER, :2], 2, 0)
    bend = np.hypot(forward, sideways)
    twist = angles[:, _UPPER, 2] + np.arctan2(sideways, forward) * (1, 1, -1, -1)
    twist = (twist + np.pi) % (2 * np.pi) - np.pi
    low, high = chain.LIMITS[_UPPER, 2].T
    allowed = twist.clip(low, high)
    weights = np.minimum(bend, 1) ** 4 * (np.abs(twist - allowed) < 0.5)
    weights[:frozen] = 1
    cost = Quadratic((*twist.shape, 1))
    cost.pull(weights[..., None], allowed[..., None])
    cost.pull(np.array(1e-5), 0)
    cost.penalize(np.array(0.02**2), differences.velocity)
    angles = angles.copy()
    angles[:, _UPPER, 2] = cost.minimum()[..., 0]
    angles[:, _LOWER, 0] = bend * np.cos(twist - angles[:, _UPPER, 2])
    angles[:, _ENDS] = 0
    return angles.clip(*np.moveaxis(chain.LIMITS, 2, 0))


def _angle_cost(angles: np.ndarray, differences: Differences) -> Quadratic:
    """The terms on the angles: their limits, a slight pull to rest, and a drag on turning.

    The drag is what carries a straight limb's twist over from the frames in which it is bent.
    """
    cost = Quadratic(angles.shape)
    allowed = angles.clip(*np.moveaxis(chain.LIMITS, 2, 0))
    cost.pull(_LIMIT**2 * (allowed != angles), allowed)
    cost.pull(_angle_weights(_EASE), 0)
    cost.penalize(_angle_weights(_DRAG), differences.velocity)
    return cost


def _stepped(
    poses: chain.Poses,
    offsets: np.ndarray,
    on_paths: Quadratic,
    on_angles: Quadratic,
    damping: np.ndarray,
) -> chain.Poses:
    """The poses after one Gauss-Newton step, with `(n,)` damping."""
    moves = chain.jacobian(poses)
    frames, size, _ = moves.shape
    slope = (moves @ on_paths.gradient(poses.positions).reshape(frames, -1, 1))[..., 0]
    slope[:, 3:] += on_angles.gradient(poses.angles)[:, chain.FREE]
    blocks, every = np.zeros((frames, size, 3, size)), np.arange(size)
    for lag in range(min(3, frames)):
        weighted = moves[lag:] * on_paths.bands[lag, lag:].reshape(frames - lag, 1, -1)
        np.matmul(weighted, moves[: frames - lag].swapaxes(1, 2), out=blocks[lag:, :, 2 - lag])
        blocks[:, every[3:], 2 - lag, every[3:]] += on_angles.bands[lag][:, chain.FREE]
    blocks[:, every, 2, every] += damping[:, None]
    step = -solve_banded(blocks, slope)
    step /= np.maximum(np.abs(step[:, 3:]).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
    angles = poses.angles.copy()
    angles[:, chain.FREE] += step[:, 3:]
    return chain.pose(offsets, poses.positions[:, 0] + step[:, :3], poses.headings, angles)


def _without_sign_jumps(turns: np.ndarray) -> np.ndarray:
    """The same `(n, 20, 4)` rotations, each by the quaternion nearer to the frame's before."""
    turns[1:] *= np.where(q.dot(turns[1:], turns[:-1]) < 0, -1, 1).cumprod(axis=0)
    return turns
