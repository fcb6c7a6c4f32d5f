"""Fit one body to all of a person's frames over a few seconds.

The cost has two parts, and each is easy alone. One is on each joint's path: its sightings, its
smoothness, the floor and planted feet. The other is on each frame's body: how people hold
themselves, the joints' limits, and any pixels. The alternating direction method of multipliers
(ADMM) solves them in turn, until the paths are those of the body.

Each term on the paths is a squared distance in metres, so a weight on a velocity is a time squared.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from bonecast.geometry import rotations as q
from bonecast.jit import kernel
from bonecast.kinematics.armature import ARMS, LEGS, SEGMENTS
from bonecast.kinematics.body_fit import Glimpse, pixel_cost
from bonecast.kinematics.body_model import (
    FIRST_SHAPE,
    LIMBS,
    PLACE,
    SHAPE,
    TURNS,
    UPPER_SEGMENTS,
    UPPERS,
    Posed,
    load_body,
    pose_segments,
    rotation_vectors,
    twisted,
)
from bonecast.kinematics.gauss_newton import add_joints, descend, system_of
from bonecast.kinematics.least_squares import Differences, Quadratic, differentiate
from bonecast.scene.anatomy import TWINS, skeleton_lengths, typical_lengths
from bonecast.scene.bone_rotations import orientations
from bonecast.scene.contacts import FEET, STANDING_HEIGHTS, contacts_over_time, foot_heights
from bonecast.scene.skeleton import (
    BONES,
    JOINT_COUNT,
    REST_DIRECTIONS,
    REST_POSE,
    UP,
    bone_vectors,
    both,
)

_BONES = np.array(BONES)

_PATH_ROUNDS = 3
_HOLD = 3.0  # seconds that a planted foot takes to follow its sightings
_PLANTED_TIES = (0.0, 0.0, 0.0, 0.0, 2.0, 10.0, 50.0, 50.0)
"""ADMM's weight between a planted foot's path and the body, in each round. A high one keeps the
foot still, but also where it is, so it comes once the legs have settled."""
_TIE, _LEAST_TIE, _PIXEL_TIE = 0.5, 0.1, 1.0
"""The same for a sure joint, for any, and for one with pixels."""
_ANGLE_TIE = 4.0  # the same for the segments' turns, in the body's units
_SURE = 1 / 0.025**2  # the weight in those units of a sure sighting
_FIRST_STEPS = 2  # that bring the bodies to the paths before those rounds
_SLACKS = {0: 0.02, 2: 0.01, 4: 0.0}
"""The rounds in which pixels are matched anew, and the metres by which the body may be off."""
_HABIT, _PIXEL_HABIT = 0.1, 1.0
"""The weight of usual poses, without pixels and with. Higher pulls at rare poses."""
_DRAG, _SWING_DRAG, _TWIST_DRAG = 0.04, 0.002, 0.3
"""The weight of a segment that turns by a radian a second, and of a limb that swings or twists.
The last carries a straight limb's twist over from the frames in which it is bent."""
_STRAIGHTEST = 0.07  # radians of a knee's bend, at which hip, knee and ankle are in line
_SWEEPS = 8  # over the bones, to give them their lengths. Fewer let planted feet creep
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
_REGULARIZER = 1e-7  # the weight of a missing sighting, which keeps the equations solvable
_FROZEN = 1e12  # the weight of frames that are already fitted


def _drags() -> np.ndarray:
    drags = np.full((len(SEGMENTS), 3), _DRAG)
    for arm, leg in zip(ARMS, LEGS, strict=True):
        drags[arm[1:3], 1:] = drags[leg[:2], ::2] = _SWING_DRAG
        drags[arm[1], 0] = drags[leg[0], 1] = _TWIST_DRAG
    return drags[1:]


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
        glimpses: For each frame, any pixels that the positions were fitted to, in these axes.
    """

    times: np.ndarray
    positions: np.ndarray
    confidence: np.ndarray
    known: np.ndarray
    floor_error: np.ndarray | None
    glimpses: Sequence[Glimpse | None]


class Build(NamedTuple):
    """What stays the same of a person.

    Attributes:
        lengths: `(19,)` in the order of `BONES`.
        hip_width: Metres between the hips, which count where there are no `parameters`.
        parameters: Of the body, if pixels have shown its shape. Their pose means nothing.
    """

    lengths: np.ndarray
    hip_width: float = np.nan
    parameters: np.ndarray | None = None

    def at_rest(self) -> np.ndarray:
        """The body's points. Without `parameters`, it has no skin."""
        if self.parameters is None:
            return load_body().stretched(self.lengths, self.hip_width)
        return load_body().at_rest(self.parameters[SHAPE])

    @classmethod
    def of_joints(cls, positions: np.ndarray, confidence: np.ndarray) -> Self:
        """From `(n, 20, 3)` and `(n, 20)`. It keeps the proportions of any kind of skeleton."""
        lengths, hips = skeleton_lengths(positions, confidence), positions[:, both("hip")]
        widths = np.linalg.norm(hips[:, 0] - hips[:, 1], axis=1)
        widths = widths[np.isfinite(widths)]
        return cls(lengths, float(np.median(widths)) if len(widths) else np.nan)

    @classmethod
    def of_glimpses(cls, glimpses: Sequence[Glimpse]) -> Self:
        """Each frame's shape draws on those before it, so the later half tells most."""
        later = glimpses[len(glimpses) // 2 :]
        parameters = np.mean([one.parameters for one in later], axis=0)
        joints = np.array([one.joints for one in glimpses])
        lengths = typical_lengths(joints, np.ones(joints.shape[:2]))
        return cls((lengths + lengths[TWINS]) / 2, parameters=parameters)


class Fit(NamedTuple):
    """A person in `n` frames.

    Attributes:
        positions, orientations: `(n, 20, 3)` and `(n, 20, 4)`, of a skeleton with fixed bones.
        contacts: `(n, 2)`, of the feet.
        headings, parameters: Of the body, whose spine, shoulders and hips give a little.
    """

    positions: np.ndarray
    orientations: np.ndarray
    contacts: np.ndarray
    headings: np.ndarray
    parameters: np.ndarray


def fit_take(
    sightings: Sightings, build: Build, smoothing: float, done: int = 0, last: Fit | None = None
) -> Fit:
    """The person in the frames of `sightings` but the first `done`, which are already fitted.

    Args:
        smoothing: About the seconds over which a still joint is averaged.
        last: The last two of those, or the only one, from which the fit carries on.
    """
    cost = _PathCost(sightings, smoothing)
    paths = cost.first_guess
    for _ in range(_PATH_ROUNDS):
        paths = cost.near(paths).minimum()
    cost.plant_feet(paths)
    paths = cost.near(paths).minimum()

    frozen = len(last.positions) if last else 0
    start = done - frozen
    bodies = _Bodies(build, paths[start:], sightings.glimpses[start:], last)
    usual, planted = (one[start:] for one in cost.ties())
    ties = usual = usual + _PIXEL_TIE * bodies.has_pixels
    on_turns = Quadratic(bodies.limbs.shape)
    on_turns.penalize(_drags(), Differences(sightings.times[start:]).velocity)
    if last:
        on_turns.bands[0, :frozen] += _FROZEN
        on_turns.right[:frozen] += _FROZEN * bodies.limbs[:frozen]
    gaps, turn_gaps = np.zeros_like(bodies.positions), np.zeros_like(bodies.limbs)
    for _ in range(_FIRST_STEPS):
        bodies.step(paths[start:], ties, bodies.limbs)
    for turn, tie in enumerate(_PLANTED_TIES):
        before, ties = ties, usual * (1 + tie) ** planted
        gaps *= (before / ties)[..., None]
        on_paths, own = cost.near(paths).since(start), on_turns.since(0)
        if last:
            on_paths.bands[0, :frozen] += _FROZEN
            on_paths.right[:frozen] += _FROZEN * last.positions
        on_paths.pull(ties[..., None], bodies.positions + gaps)
        own.pull(np.array(_ANGLE_TIE), bodies.limbs + turn_gaps)
        paths[start:], limbs = on_paths.minimum(), own.minimum()
        gaps += bodies.positions - paths[start:]
        turn_gaps += bodies.limbs - limbs
        if turn in _SLACKS:
            bodies.match_pixels(_SLACKS[turn])
        bodies.step(paths[start:] - gaps, ties, limbs - turn_gaps)
    turns = bodies.orientations()
    if last:
        turns[:frozen] = last.orientations
    contacts = cost.planted[start:].max(axis=1)
    whole = bodies.positions, _without_sign_jumps(turns), contacts
    return Fit(*(one[frozen:] for one in (*whole, bodies.headings, bodies.parameters)))


class _Bodies:
    """Each frame's body, and the terms on it alone."""

    def __init__(
        self, build: Build, paths: np.ndarray, glimpses: Sequence[Glimpse | None], last: Fit | None
    ) -> None:
        self._model, self._rest, self._lengths = load_body(), build.at_rest(), build.lengths
        self.headings, self.parameters = self._model.roughly_like(paths)
        self._glimpses = {n: one for n, one in enumerate(glimpses) if one}
        if build.parameters is None:
            self._glimpses.clear()
        else:
            self.parameters[:, FIRST_SHAPE:] = build.parameters[FIRST_SHAPE:]
        self.has_pixels = bool(self._glimpses)
        for n, one in self._glimpses.items():
            self.headings[n], self.parameters[n, TURNS] = one.heading, one.parameters[TURNS]
        if last:
            self.parameters[: len(last.parameters), LIMBS] = last.parameters[:, LIMBS]
        self._prior = np.zeros((FIRST_SHAPE, FIRST_SHAPE))
        self._prior[TURNS, TURNS] = self._model.precision
        self._prior *= _PIXEL_HABIT if self.has_pixels else _HABIT
        self._prior[LIMBS, LIMBS] += _ANGLE_TIE * np.eye(FIRST_SHAPE - LIMBS.start)
        self._precisions = np.tile(self._prior, (len(paths) if self.has_pixels else 1, 1, 1))
        self._pulls = np.zeros((len(paths), FIRST_SHAPE))
        self.positions, self._uppers = paths.copy(), np.empty((len(paths), 4, 3, 3))
        self._is_placed, self._limits = False, self._model.limits.copy()
        for _, shin, _ in LEGS:  # noise would bend a straight knee backwards as often as forwards
            self._limits[0, 3 * shin] = _STRAIGHTEST - rotation_vectors(self._model.usual[shin])[0]

    @property
    def limbs(self) -> np.ndarray:
        """`(n, segments - 1, 3)`: the turns of all but the pelvis."""
        return self.parameters[:, LIMBS].reshape(len(self.parameters), -1, 3).copy()

    def match_pixels(self, slack: float) -> None:
        """Renew the quadratics that stand for the pixels' cost."""
        for n, one in self._glimpses.items():
            body = self._rest, self.headings[n], self.parameters[n]
            precision, self._pulls[n] = pixel_cost(one, *body, slack)
            self._precisions[n] = self._prior + precision

    def step(self, targets: np.ndarray, ties: np.ndarray, limbs: np.ndarray) -> None:
        """One Gauss-Newton step in every frame, towards those joints and turns."""
        model, pulls = self._model, self._pulls.copy()
        pulls[:, LIMBS] += _ANGLE_TIE * limbs.reshape(len(limbs), -1)
        body = model.usual, model.straighten, self._rest, self.headings, self.parameters
        if not self._is_placed:
            _pose_all(*body, self.positions, self._uppers)
            self.parameters[:, PLACE] += (targets - self.positions).mean(axis=1)
            self._is_placed = True
        _step_all(*body, self._limits, self._precisions, pulls, targets, _SURE * ties)
        _pose_all(*body, self.positions, self._uppers)
        _fix_bones(self.positions, self._lengths, ties)

    def orientations(self) -> np.ndarray:
        """Those of the `positions`, but each limb is twisted as the body's is, even if straight."""
        model, along = self._model, REST_DIRECTIONS[UPPERS]
        turns, bones = orientations(self.positions), q.unit(bone_vectors(self.positions))
        bent = model.usual[UPPER_SEGMENTS + 1] @ along[..., None]
        bends = (self._uppers @ (model.straighten[UPPER_SEGMENTS].swapaxes(1, 2) @ bent))[..., 0]
        return twisted(turns, bones, bends)


@kernel
def _step_all(
    usual: np.ndarray,
    straighten: np.ndarray,
    rest: np.ndarray,
    headings: np.ndarray,
    parameters: np.ndarray,
    limits: np.ndarray,
    precisions: np.ndarray,
    pulls: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
) -> None:
    """`precisions` has one for each frame, or one for all."""
    for t in range(len(parameters)):
        posed = Posed(*pose_segments(usual, straighten, rest, headings[t], parameters[t]))
        system = system_of(precisions[t % len(precisions)], pulls[t], parameters[t])
        add_joints(system, posed, targets[t], weights[t])
        descend(system, limits, parameters[t])


@kernel
def _pose_all(
    usual: np.ndarray,
    straighten: np.ndarray,
    rest: np.ndarray,
    headings: np.ndarray,
    parameters: np.ndarray,
    positions: np.ndarray,
    uppers: np.ndarray,
) -> None:
    """Write each frame's joints, and the turns of its upper arms and thighs."""
    for t in range(len(parameters)):
        turns, _, joints, _, _ = pose_segments(usual, straighten, rest, headings[t], parameters[t])
        for i in range(3):
            for joint in range(JOINT_COUNT):
                positions[t, joint, i] = joints[joint, i]
            for limb in range(len(UPPER_SEGMENTS)):
                for j in range(3):
                    uppers[t, limb, i, j] = turns[UPPER_SEGMENTS[limb], i, j]


@kernel
def _fix_bones(positions: np.ndarray, lengths: np.ndarray, weights: np.ndarray) -> None:
    """Give `(n, 20, 3)` joints their bones' exact lengths, and move those of most weight least."""
    for sweep in range(_SWEEPS):
        for bone in range(len(_BONES)):
            parent, child = _BONES[bone, 0], _BONES[bone, 1]
            for t in range(len(positions)):
                square = 1e-24
                for i in range(3):
                    square += (positions[t, child, i] - positions[t, parent, i]) ** 2
                stretch = lengths[bone] / np.sqrt(square) - 1
                share = weights[t, child] / (weights[t, parent] + weights[t, child])
                share *= sweep < _SWEEPS - 1
                for i in range(3):
                    shift = stretch * (positions[t, child, i] - positions[t, parent, i])
                    positions[t, child, i] += (1 - share) * shift
                    positions[t, parent, i] -= share * shift


class _PathCost:
    """The terms on the joints' positions: sightings, smoothness, the floor and planted feet."""

    def __init__(self, sightings: Sightings, smoothing: float) -> None:
        self._times, positions, confidence, self._known, self._floor_error, _ = sightings
        self._differences = Differences(self._times)
        present = np.isfinite(positions).all(axis=2)
        sure = np.nan_to_num(confidence, nan=1.0).clip(0, 1)
        trust = sure**3 / (1 + _DOUBT * (1 - sure)) + _LEAST_TRUST
        self._trust = present * trust / np.percentile(trust[present], 75)
        self._trust[:, UPPERS] *= _MIDDLE_TRUST
        self._targets = _filled(self._times, positions, present)
        self._still_time = _STILL_SHARE * smoothing
        nearby = np.exp(
            -(((self._times[:, None] - self._times) / _ACTIVITY_SPAN) ** 2).clip(max=50)
        )
        self._averaging, self._inner_averaging = (
            one / one.sum(axis=1, keepdims=True) for one in (nearby, nearby[1:-1, 1:-1])
        )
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

    def ties(self) -> tuple[np.ndarray, np.ndarray]:
        """`(n, 20)` weights for ADMM, and how planted each joint is. Both change smoothly."""
        planted = np.zeros_like(self._trust)
        planted[:, FEET] = self.planted
        return self._averaging @ (_TIE * self._trust + _LEAST_TIE), self._averaging @ planted

    def near(self, paths: np.ndarray) -> Quadratic:
        """The quadratic that stands for the cost near `paths`."""
        cost, differences = Quadratic(paths.shape), self._differences
        misses = q.dot(paths - self._targets, paths - self._targets)
        cost.pull(
            self._trust[..., None] / (1 + misses / _FAR**2) ** 2 + _REGULARIZER, self._targets
        )

        # Each joint is expected to accelerate as it does in the frames around, which keeps peaks.
        accelerations = differentiate(differences.acceleration, paths)
        activity = self._inner_averaging @ np.vecdot(accelerations, accelerations)
        stiffness = 1 / (self._still_time**-4 + activity / (3 * _NOISE**2)) + _SHORTEST_TIME**4
        cost.penalize(stiffness[..., None], differences.acceleration)

        held = np.zeros((len(paths) - 1, JOINT_COUNT, 1))
        held[:, FEET, 0] = _HOLD**2 * (self.planted[1:] & self.planted[:-1])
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


def _without_sign_jumps(turns: np.ndarray) -> np.ndarray:
    """The same `(n, 20, 4)` rotations, each by the quaternion nearer to the frame's before."""
    turns[1:] *= np.where(q.dot(turns[1:], turns[:-1]) < 0, -1, 1).cumprod(axis=0)
    return turns
