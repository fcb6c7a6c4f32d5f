"""Fit the body to one person, frame after frame, by Gauss-Newton.

The cost has their readings and their outline in each camera, the networks' joints, how people
usually hold themselves, the joints' limits, the pose in the frame before, and all that earlier
frames have shown of their shape. Each term is a square in standard deviations.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from bonecast.geometry import rigid
from bonecast.geometry.rotations import matrix_from_vectors, unit
from bonecast.jit import kernel
from bonecast.kinematics.armature import JOINT_SEGMENTS, SEGMENTS
from bonecast.kinematics.body_model import (
    FIRST_HEAD,
    FIRST_SHAPE,
    FIRST_VERTEX,
    HALO,
    HALO_UNIT,
    LIMBS,
    PARAMETERS,
    SHAPE,
    SHAPE_COUNT,
    TURNS,
    Posed,
    load_body,
)
from bonecast.kinematics.gauss_newton import add_joints, add_rows, descend, system_of
from bonecast.kinematics.surface import (
    ALONG,
    ANCHOR,
    AT,
    COLUMNS,
    MISS,
    WEIGHT,
    Patch,
    nearest_samples,
    sample_skin,
    segment_trust,
    surface_rows,
)
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, both

_FIRST_SLACKS, _SLACKS = (0.05, 0.04, 0.03, 0.02, 0.0, 0.0), (0.04, 0.01)
"""For each step, the metres by which the body may be off: from a new start, and from the last
frame's pose."""
_JOINT_ERROR, _JOINT_OUTLIER = 0.025, 0.1
"""Metres by which a sure joint is off, and at which it counts half. Higher trusts depth more."""
_DOUBT, _LEAST_TRUST = 3.0, 0.015  # how fast a joint's weight falls with confidence, and to what
_KINDS = np.array([0.25 if name.endswith(("pelvis", "hip")) else 1 for name in JOINTS])
"""Each joint's weight. The networks place the hips worst, since nothing on the skin marks them."""
_WORN = {"pelvis": 0.5, "abdomen": 0.5, "chest": 0.5, "neck": 0.25, "head": 0.25, "foot": 2.0}
_TRUSTS = np.array([_WORN.get(name.rpartition("_")[2], 1) for name in SEGMENTS])
"""The weight of each segment's pixels, which is low where clothes and hair stray from the model."""
_IS_FOOT = np.char.endswith(SEGMENTS, "foot")
_FIRST_NOISE, _BLURRED = 0.03, 0.021
"""Metres of noise in depth: the first guess, and that at which readings count half, since a
camera that noisy also melts limbs together."""
_SQUASHED, _HIDDEN = 0.015, 0.2  # metres of noise, and of depth. See `nearest_samples`
_HABIT = 1.0  # the weight of usual poses. Higher steadies hidden limbs, and pulls at rare poses
_INERTIA, _LEAD = 0.8, 0.3
"""The weight of the last pose, times the seconds since, and the share of the networks' movement
that is first added to it. Higher `_INERTIA` is steadier, and lags."""
_HALO_PRIOR = 8.0
_NEWS, _MEMORY = 0.04, 0.99
"""What a frame's evidence of the shape counts, since frames err alike, and the share of the
earlier evidence that stays. Higher settles sooner, and on more of a pose's own errors."""
_LASTING, _MOST_LASTING = 0.35, 0.05
"""The share of a network's last miss that is taken off its joint, since it errs alike from frame to
frame, and the most metres of that miss along an axis. Higher drifts where pixels tell little."""
_KEPT, _MOST_KEPT = 0.8, 0.3
"""The share and the most metres of its disagreement with the networks that a joint starts with.
Higher holds a mended limb better, and a wrong one too."""
LOST = 0.5
"""The confidence in a wrist below which its arm is tried elsewhere. Higher costs time."""
_STRAY, _FEWEST, _MOST, _MENDED = 0.06, 12, 70, 0.4
"""Metres from the skin at which a reading is unexplained, how many of those could be an arm, and
the share that may be left once it is there. Higher `_MENDED` also reaches for furniture."""
_SHARP = 0.018  # metres of noise, above which a camera's blur makes clumps of its own
_FROM_TIP, _GUESSED = (0.38, 0.14, 0.06), np.array([0.05, 0.3, 0.3])
"""For an elbow, a wrist and a hand: metres along a clump from its far end, and their weights."""
_ARMS = np.transpose([both(name) for name in ("shoulder", "elbow", "wrist", "hand")])
_IN_CLUTTER = 0.3 / _JOINT_ERROR**2 * np.isin(np.arange(JOINT_COUNT), _ARMS[:, 1:])
"""What an arm's joints gain in weight where its pixels are not trusted. It is doubted there, but
not hidden, so the networks know better than the usual pose does."""
_SAME_PLACE = 1e-4  # metres
_LEAP = 0.15  # mean metres that the joints must move in a frame for the pose to start anew

_BUILD = slice(FIRST_SHAPE, PARAMETERS)  # the shape and the halo
_POSE, _PELVIS = slice(0, FIRST_SHAPE), slice(3, 6)
_UNKNOWN_BUILD = np.diag([*[1.0] * SHAPE_COUNT, _HALO_PRIOR])
_UPPER = np.triu(np.ones_like(_UNKNOWN_BUILD))
_STIFFNESS = np.repeat([0, 20.0], [3, FIRST_SHAPE - 3])
_TIGHT = np.full(JOINT_COUNT, 1e4)


class Sight(NamedTuple):
    """What one camera sees of the person."""

    camera: int
    patch: Patch
    readings: np.ndarray  # from `readings_near`
    around: np.ndarray | None = None  # the same out to an arm's length, if an arm is doubted


class Glimpse(NamedTuple):
    """A body as it was fitted in one frame, with its sights and their cameras' noise."""

    heading: np.ndarray
    parameters: np.ndarray
    joints: np.ndarray
    sights: Sequence[Sight]
    noises: dict[int, float]

    def moved_to(self, joints: np.ndarray) -> "Glimpse | None":
        """The same in other axes, where its joints are these. None if they are not its own."""
        if not np.isfinite(joints).all():
            return None
        pose = rigid.fit(self.joints, joints, np.ones(JOINT_COUNT))
        if np.abs(rigid.apply(pose, self.joints) - joints).max() > _SAME_PLACE:
            return None
        sights = [s._replace(patch=s.patch._replace(pose=pose @ s.patch.pose)) for s in self.sights]
        return self._replace(heading=pose[:3, :3] @ self.heading, joints=joints, sights=sights)


class _Prior(NamedTuple):
    """The cost `x precision x / 2 - pull x` of the parameters."""

    precision: np.ndarray
    pull: np.ndarray

    def holding(self, parameters: np.ndarray, weights: np.ndarray) -> "_Prior":
        return _Prior(self.precision + np.diag(weights), self.pull + weights * parameters)


@cache
def _anchors() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The samples' corners. Then, for the joints and the samples, their basis and segments."""
    model = load_body()
    corners = model.faces[model.samples]
    bases = model.basis[:FIRST_HEAD], model.basis[FIRST_VERTEX:][corners].mean(axis=1)
    segments = JOINT_SEGMENTS, model.weights[corners].sum(axis=1).argmax(axis=1)
    return corners, np.concatenate(bases), np.concatenate(segments)


def pixel_rows(
    sights: Sequence[Sight],
    noises: dict[int, float],
    rest: np.ndarray,
    posed: Posed,
    halo: float,
    slack: float,
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each camera's `surface_rows`, and the most `segment_trust`. It renews their `noises`."""
    rows, (corners, _, segments) = [], _anchors()
    owners, best = segments[JOINT_COUNT:], np.full(len(SEGMENTS), 0.0 if sights else 1.0)
    if sights:
        vertices = load_body().skinned(rest, posed)
    for camera, patch, readings, _ in sights:
        noise = noises.get(camera, _FIRST_NOISE)
        samples = sample_skin(vertices, corners, patch.pose)
        hidden, squash = _HIDDEN + 2 * noise + slack, min(_SQUASHED / noise, 1.0)
        matches = nearest_samples(patch, samples, readings, hidden, squash)
        trust = segment_trust(samples, readings, matches, owners, noise)
        best = np.maximum(best, trust)
        trust = (trust * _TRUSTS)[owners] / (1 + (noise / _BLURRED) ** 2)
        own, noises[camera] = surface_rows(
            patch,
            samples,
            readings,
            matches,
            halo * HALO_UNIT,
            noise,
            slack,
            trust,
            _IS_FOOT[owners],
        )
        rows.append(own)
    return rows, best


def pixel_cost(
    glimpse: Glimpse, rest: np.ndarray, heading: np.ndarray, parameters: np.ndarray, slack: float
) -> _Prior:
    """The quadratic in the pose that stands for the cost of a frame's pixels, near that body."""
    model, system = load_body(), np.zeros((PARAMETERS, PARAMETERS + 1))
    posed, noises = model.posed(rest, heading, parameters), dict(glimpse.noises)
    for rows in pixel_rows(glimpse.sights, noises, rest, posed, parameters[HALO], slack)[0]:
        add_rows(system, rows, posed, model.basis, *_anchors()[1:])
    upper = system[_POSE, _POSE]
    precision = upper + upper.T - np.diag(upper.diagonal())
    return _Prior(precision, precision @ parameters[_POSE] - system[_POSE, -1])


class BodyFit:
    """One person's body. `body_model` describes its `heading` and `parameters`.

    Each update replaces those arrays, so a caller may keep them.

    Attributes:
        joints: `(20, 3)`, the body's own.
        has_restarted: Whether the last pose owes nothing to the one before.
    """

    def __init__(self) -> None:
        self._model, self._noises = load_body(), dict[int, float]()
        self.heading, self.parameters = np.eye(3), np.zeros(PARAMETERS)
        self.has_restarted, self._rest = True, self._model.points
        self._sights: Sequence[Sight] = ()
        self.joints = self._targets = np.full((JOINT_COUNT, 3), np.nan)
        self._evidence, self._pull = np.zeros_like(_UNKNOWN_BUILD), np.zeros(len(_UNKNOWN_BUILD))

    def update(
        self, targets: np.ndarray, confidence: np.ndarray, sights: Sequence[Sight], step: float = 0
    ) -> None:
        """Fit a frame that comes `step` seconds after the last, or with 0 owes it only the shape.

        Args:
            targets, confidence: The networks' `(20, 3)` joints, and `(20,)`.
        """
        weights = (
            _KINDS
            * (confidence**3 / (1 + _DOUBT * (1 - confidence)) + _LEAST_TRUST)
            / _JOINT_ERROR**2
        )
        prior = _Prior(np.zeros((PARAMETERS, PARAMETERS)), np.zeros(PARAMETERS))
        prior.precision[TURNS, TURNS] = _HABIT * self._model.precision
        prior.precision[_BUILD, _BUILD] = _UNKNOWN_BUILD + self._evidence
        prior.pull[_BUILD] = self._pull
        slacks: Sequence[float] = _FIRST_SLACKS
        aims = targets
        moved = np.linalg.norm(targets - self._targets, axis=1).mean()
        self.has_restarted = not (step and moved < _LEAP)
        if not self.has_restarted:
            inertia, last = np.zeros(PARAMETERS), self.parameters
            inertia[LIMBS] = _INERTIA / step
            self._move_along(targets, prior)
            prior, slacks = prior.holding(last + _LEAD * (self.parameters - last), inertia), _SLACKS
            aims = targets + _LASTING * (self.joints - self._targets).clip(
                -_MOST_LASTING, _MOST_LASTING
            )
        else:
            build = self.parameters[_BUILD]
            self.heading, self.parameters = self._model.roughly_like(targets)
            self.parameters[_BUILD] = build
            for _ in range(3):
                self._step(prior, targets, weights, np.inf)
        for slack in slacks:
            factor = self._step(prior, aims, weights, _JOINT_OUTLIER, sights, slack)
        self._learn_build(factor)
        self._place_joints()
        for arm in _ARMS[confidence[_ARMS[:, 2]] < LOST]:
            self._try_elsewhere(arm, prior, weights, sights)
        self._targets, self._sights = targets.copy(), sights

    def glimpse(self) -> Glimpse:
        """Of the last frame."""
        return Glimpse(self.heading, self.parameters, self.joints, self._sights, dict(self._noises))

    def _place_joints(self) -> None:
        self._rest = self._model.at_rest(self.parameters[SHAPE])
        self.joints = self._model.posed(self._rest, self.heading, self.parameters).joints

    def _try_elsewhere(
        self, arm: np.ndarray, prior: _Prior, weights: np.ndarray, sights: Sequence[Sight]
    ) -> None:
        """Start an arm again at the readings that nothing explains, and keep it if it does."""
        shoulder, before = self.joints[arm[0]], self.parameters
        reach = np.linalg.norm(np.diff(self.joints[arm], axis=0), axis=1).sum() + 2 * _STRAY
        wider = [one._replace(readings=one.around) for one in sights if one.around is not None]
        if not wider or self._noises[wider[0].camera] > _SHARP:
            return
        camera, patch, readings, _ = wider[0]
        points = rigid.apply(patch.pose, readings.T)
        is_near = np.linalg.norm(points - shoulder, axis=1) < reach
        points, readings = points[is_near], readings[:, is_near].copy()
        gaps = self._gaps(camera, patch, readings)
        is_arm = loose_end(points, gaps)
        if not is_arm.any():
            return
        strays = points[is_arm]
        aims, weights = self.joints.copy(), weights.copy()
        tip = strays[np.linalg.norm(strays - shoulder, axis=1).argmax()]
        aims[arm[1:]] = tip + np.outer(_FROM_TIP, unit(strays.mean(axis=0) - tip))
        weights[arm[1:]], tight = _GUESSED / _JOINT_ERROR**2, _TIGHT.copy()
        tight[arm[1:]] *= _GUESSED
        for _ in range(4):
            self._reach_for(prior, aims, tight)
        for slack in _FIRST_SLACKS[::2]:
            self._step(prior, aims, weights, _JOINT_OUTLIER, wider, slack)
            self._place_joints()
            aims[arm] = self.joints[arm]  # the guess was only a start
        left = self._gaps(camera, patch, readings) > _STRAY
        if (left & (is_arm | (gaps <= _STRAY))).sum() > _MENDED * len(strays):
            self.parameters = before
            self._place_joints()

    def _gaps(self, camera: int, patch: Patch, readings: np.ndarray) -> np.ndarray:
        """The metres from each reading to the skin that faces the camera."""
        posed = self._model.posed(self._rest, self.heading, self.parameters)
        samples = sample_skin(self._model.skinned(self._rest, posed), _anchors()[0], patch.pose)
        squash = min(_SQUASHED / self._noises[camera], 1.0)
        return np.sqrt(nearest_samples(patch, samples, readings, np.inf, squash)[1])

    def _move_along(self, targets: np.ndarray, prior: _Prior) -> None:
        """Move the last frame's body as the networks' joints have moved."""
        if np.abs(self.parameters[_PELVIS]).max() > 0.5:  # rotation vectors are for small turns
            self.heading = self.heading @ matrix_from_vectors(self.parameters[_PELVIS])
            self.parameters = self.parameters.copy()
            self.parameters[_PELVIS] = 0
        gaps = self.joints - self._targets
        gaps *= _MOST_KEPT / np.linalg.norm(gaps, axis=1, keepdims=True).clip(_MOST_KEPT / _KEPT)
        self._reach_for(prior, targets + gaps, _TIGHT)

    def _reach_for(self, prior: _Prior, targets: np.ndarray, weights: np.ndarray) -> None:
        """One step of the pose alone, towards joints alone."""
        model, now = self._model, self.parameters.copy()
        held = _Prior(prior.precision[_POSE, _POSE], prior.pull[_POSE]).holding(
            now[_POSE], _STIFFNESS
        )
        system, posed = system_of(*held, now), model.posed(self._rest, self.heading, now)
        add_joints(system, posed, targets, weights)
        descend(system, model.limits, now)
        self.parameters = now

    def _step(
        self,
        prior: _Prior,
        targets: np.ndarray,
        weights: np.ndarray,
        far: float,
        sights: Sequence[Sight] = (),
        slack: float = 0.0,
    ) -> np.ndarray:
        """One step towards the least cost. Returns the Cholesky factor of the cost's Hessian."""
        model, now = self._model, self.parameters.copy()
        posed = model.posed(rest := model.at_rest(now[SHAPE]), self.heading, now)
        system = system_of(*prior, now)
        rows, trust = pixel_rows(sights, self._noises, rest, posed, now[HALO], slack)
        weights = weights + _IN_CLUTTER * (1 - trust[JOINT_SEGMENTS]) ** 4
        rows.append(joint_rows(posed.joints, targets, weights, far))
        add_rows(system, np.concatenate(rows), posed, model.basis, *_anchors()[1:])
        descend(system, model.limits, now)
        self.parameters = now
        return system

    def _learn_build(self, factor: np.ndarray) -> None:
        """An information filter. The Schur complement is what is known, whatever the pose was."""
        corner = factor[_BUILD, _BUILD] * _UPPER
        known = corner.T @ corner
        self._pull = (_MEMORY - _NEWS) * self._pull + _NEWS * known @ self.parameters[_BUILD]
        self._evidence = (_MEMORY - _NEWS) * self._evidence + _NEWS * (known - _UNKNOWN_BUILD)


@kernel
def loose_end(points: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Which points make the largest clump of strays that is near the skin and could be an arm."""
    clumps, queue = np.zeros(len(points), np.int64), np.empty(len(points), np.int64)
    best, most = -1, _FEWEST - 1
    for seed in range(len(points)):
        if clumps[seed] or not _STRAY < gaps[seed] < 2 * _STRAY:
            continue
        clumps[seed], queue[0], done, count = seed + 1, seed, 0, 1
        while done < count:
            for n in range(len(points)):
                square = 0.0
                for axis in range(3):
                    square += (points[n, axis] - points[queue[done], axis]) ** 2
                if square < _STRAY**2 and gaps[n] > _STRAY and not clumps[n]:
                    clumps[n], queue[count], count = seed + 1, n, count + 1
            done += 1
        if most < count < _MOST:
            best, most = seed + 1, count
    is_chosen = np.empty(len(points), np.bool_)
    for n in range(len(points)):
        is_chosen[n] = clumps[n] == best
    return is_chosen


@kernel
def joint_rows(
    joints: np.ndarray, targets: np.ndarray, weights: np.ndarray, far: float
) -> np.ndarray:
    """Rows that draw joints to `(20, 3)` targets. One that is `far` metres off counts half."""
    rows = np.zeros((3 * JOINT_COUNT, COLUMNS), np.float32)
    for joint in range(JOINT_COUNT):
        square = 0.0
        for axis in range(3):
            square += (joints[joint, axis] - targets[joint, axis]) ** 2
        for axis in range(3 * (not np.isnan(square))):
            row = rows[3 * joint + axis]
            row[ANCHOR], row[ALONG + axis] = joint, 1
            row[AT], row[AT + 1], row[AT + 2] = joints[joint, 0], joints[joint, 1], joints[joint, 2]
            row[MISS] = joints[joint, axis] - targets[joint, axis]
            row[WEIGHT] = weights[joint] / (1 + square / far**2)
    return rows
