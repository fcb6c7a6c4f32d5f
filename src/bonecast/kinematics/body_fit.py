"""Fit the body to one person, frame after frame, by Gauss-Newton.

The cost has their readings and their outline in each camera, the networks' joints, how people
usually hold themselves, the joints' limits, the pose in the frame before, and all that earlier
frames have shown of their shape. Each term is a square in standard deviations.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from bonecast.geometry.rotations import matrix_from_vectors
from bonecast.jit import kernel
from bonecast.kinematics.armature import JOINT_SEGMENTS, PARENTS
from bonecast.kinematics.body_model import (
    FIRST_HEAD,
    FIRST_SHAPE,
    FIRST_VERTEX,
    HALO,
    PARAMETERS,
    SEGMENT_COUNT,
    SHAPE,
    SHAPE_COUNT,
    TURNS,
    Posed,
    load_body,
)
from bonecast.kinematics.surface import (
    ALONG,
    ANCHOR,
    AT,
    BY_HALO,
    COLUMNS,
    MISS,
    WEIGHT,
    Patch,
    nearest_samples,
    sample_skin,
    surface_rows,
)
from bonecast.scene.skeleton import JOINT_COUNT

_HALO_UNIT = 0.01  # metres
_FIRST_SLACKS, _SLACKS = (0.05, 0.04, 0.03, 0.02, 0.0, 0.0), (0.04, 0.01)
"""For each step, the metres by which the body may be off: from a new start, and from the last
frame's pose."""
_JOINT_ERROR, _JOINT_OUTLIER = 0.025, 0.1
"""Metres by which a sure joint is off, and at which it counts half. Higher trusts depth more."""
_FIRST_NOISE, _BLURRED = 0.03, 0.025
"""Metres of noise in depth: the first guess, and that at which readings count half, since a
camera that noisy also melts limbs together."""
_SQUASHED, _HIDDEN = 0.015, 0.1  # metres of noise, and of depth. See `nearest_samples`
_HABIT = 1.2  # the weight of usual poses. Higher steadies hidden limbs, and pulls at rare poses
_INERTIA = 0.4
"""The weight of the last pose, times the seconds since. Higher is steadier, and lags."""
_LIMIT, _DAMPING, _LONGEST_STEP = 300.0, 3.0, 0.6  # two weights, and radians
_HALO_PRIOR = 4.0
_NEWS, _MEMORY = 0.04, 0.99
"""What a frame's evidence of the shape counts, since frames err alike, and the share of the
earlier evidence that stays. Higher settles sooner, and on more of a pose's own errors."""
_KEPT, _MOST_KEPT = 0.8, 0.08
"""The share and the most metres of its disagreement with the networks that a joint starts with.
Higher holds a mended limb better, and a wrong one too."""
_LEAP = 0.15  # mean metres that the joints must move in a frame for the pose to start anew

_BUILD = slice(FIRST_SHAPE, PARAMETERS)  # the shape and the halo
_PELVIS, _LIMBS = slice(3, 6), slice(6, FIRST_SHAPE)
_UNKNOWN_BUILD = np.diag([*[1.0] * SHAPE_COUNT, _HALO_PRIOR])
_STIFFNESS = np.repeat([0, 20, 1e4], [3, FIRST_SHAPE - 3, PARAMETERS - FIRST_SHAPE])
_TIGHT = np.full(JOINT_COUNT, 1e4)


class Sight(NamedTuple):
    """What one camera sees of the person."""

    camera: int
    patch: Patch
    readings: np.ndarray  # from `readings_near`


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
        self.has_restarted = True
        self.joints = self._targets = np.full((JOINT_COUNT, 3), np.nan)
        self._evidence, self._pull = np.zeros_like(_UNKNOWN_BUILD), np.zeros(len(_UNKNOWN_BUILD))

    def update(
        self, targets: np.ndarray, confidence: np.ndarray, sights: Sequence[Sight], step: float = 0
    ) -> None:
        """Fit a frame that comes `step` seconds after the last, or with 0 owes it only the shape.

        Args:
            targets, confidence: The networks' `(20, 3)` joints, and `(20,)`.
        """
        weights = (confidence**3 / (11 - 10 * confidence) + 0.01) / _JOINT_ERROR**2
        prior = _Prior(np.zeros((PARAMETERS, PARAMETERS)), np.zeros(PARAMETERS))
        prior.precision[TURNS, TURNS] = _HABIT * self._model.precision
        prior.precision[_BUILD, _BUILD] = _UNKNOWN_BUILD + self._evidence
        prior.pull[_BUILD] = self._pull
        slacks: Sequence[float] = _FIRST_SLACKS
        moved = np.linalg.norm(targets - self._targets, axis=1).mean()
        self.has_restarted = not (step and moved < _LEAP)
        if not self.has_restarted:
            inertia, last = np.zeros(PARAMETERS), self.parameters
            inertia[_LIMBS] = _INERTIA / step
            self._move_along(targets, prior)
            prior, slacks = prior.holding(last, inertia), _SLACKS
        else:
            build = self.parameters[_BUILD]
            self.heading, self.parameters = self._model.roughly_like(targets)
            self.parameters[_BUILD] = build
            for _ in range(3):
                self._step(prior, targets, weights, np.inf)
        for slack in slacks:
            hessian = self._step(prior, targets, weights, _JOINT_OUTLIER, sights, slack)
        self._learn_build(hessian)
        rest = self._model.at_rest(self.parameters[SHAPE])
        self.joints = self._model.posed(rest, self.heading, self.parameters).joints
        self._targets = targets.copy()

    def _move_along(self, targets: np.ndarray, prior: _Prior) -> None:
        """Move the last frame's body as the networks' joints have moved."""
        if np.abs(self.parameters[_PELVIS]).max() > 0.5:  # rotation vectors are for small turns
            self.heading = self.heading @ matrix_from_vectors(self.parameters[_PELVIS])
            self.parameters = self.parameters.copy()
            self.parameters[_PELVIS] = 0
        gaps = self.joints - self._targets
        gaps *= _MOST_KEPT / np.linalg.norm(gaps, axis=1, keepdims=True).clip(_MOST_KEPT / _KEPT)
        self._step(prior.holding(self.parameters, _STIFFNESS), targets + gaps, _TIGHT, np.inf)

    def _step(
        self,
        prior: _Prior,
        targets: np.ndarray,
        weights: np.ndarray,
        far: float,
        sights: Sequence[Sight] = (),
        slack: float = 0.0,
    ) -> np.ndarray:
        """One step towards the least cost. Returns the cost's Hessian."""
        model, now, (corners, bases, segments) = self._model, self.parameters, _anchors()
        posed = model.posed(rest := model.at_rest(now[SHAPE]), self.heading, now)
        rows = [joint_rows(posed.joints, targets, weights, far)]
        if sights:
            vertices = model.skinned(rest, posed)
        for camera, patch, readings in sights:
            noise, halo = self._noises.get(camera, _FIRST_NOISE), now[HALO] * _HALO_UNIT
            samples = sample_skin(vertices, corners, patch.pose)
            hidden, squash = _HIDDEN + 2 * noise + slack, min(_SQUASHED / noise, 1.0)
            matches = nearest_samples(patch, samples, readings, hidden, squash)
            trust = 1 / (1 + (noise / _BLURRED) ** 2)
            own, self._noises[camera] = surface_rows(
                patch, samples, readings, matches, halo, noise, slack, trust
            )
            rows.append(own)
        slopes = jacobian(np.concatenate(rows), posed, model.basis, bases, segments)
        hessian, gradient = _with_prior(slopes.T @ slopes, *prior, now, model.limits)
        move = np.linalg.solve(hessian, gradient)
        move[TURNS] /= max(np.abs(move[TURNS]).max() / _LONGEST_STEP, 1)
        self.parameters = now - move
        return hessian

    def _learn_build(self, hessian: np.ndarray) -> None:
        """An information filter. The Schur complement is what is known, whatever the pose was."""
        corner = np.linalg.cholesky(hessian)[_BUILD, _BUILD]
        known = corner @ corner.T
        self._pull = (_MEMORY - _NEWS) * self._pull + _NEWS * known @ self.parameters[_BUILD]
        self._evidence = (_MEMORY - _NEWS) * self._evidence + _NEWS * (known - _UNKNOWN_BUILD)


@kernel
def _with_prior(
    squares: np.ndarray,
    precision: np.ndarray,
    pull: np.ndarray,
    now: np.ndarray,
    limits: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The Hessian and the gradient of the whole cost, from `jacobian`'s result times itself."""
    hessian, gradient = np.empty((len(now), len(now))), np.empty(len(now))
    for i in range(len(now)):
        slope = squares[len(now), i] - pull[i]
        for j in range(len(now)):
            hessian[i, j] = squares[i, j] + precision[i, j]
            slope += precision[i, j] * now[j]
        hessian[i, i] += _DAMPING * (i < FIRST_SHAPE) + 1e-5 * squares[i, i]  # and its rounding
        if 3 <= i < FIRST_SHAPE and not limits[0, i - 3] <= now[i] <= limits[1, i - 3]:
            slope += _LIMIT * (now[i] - min(max(now[i], limits[0, i - 3]), limits[1, i - 3]))
            hessian[i, i] += _LIMIT
        gradient[i] = slope
    return hessian, gradient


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


@kernel
def jacobian(
    rows: np.ndarray, posed: Posed, basis: np.ndarray, bases: np.ndarray, segments: np.ndarray
) -> np.ndarray:
    """For each row, how its miss grows with each parameter, and then the miss itself.

    All are times the root of its weight. A point is taken to move with one segment alone.

    Args:
        basis: The model's.
        bases, segments: For each anchor, its `(3, shapes)` basis and the segment that moves it.
    """
    turns, pivots, axes = posed.turns, posed.pivots, posed.axes
    growth = np.zeros((SEGMENT_COUNT, 3, SHAPE_COUNT), np.float32)  # of each segment's shift
    for segment in range(1, SEGMENT_COUNT):
        parent = PARENTS[segment]
        for i in range(3):
            for k in range(SHAPE_COUNT):
                total = growth[parent, i, k]
                for j in range(3):
                    swing = turns[parent, i, j] - turns[segment, i, j]
                    total += swing * basis[FIRST_HEAD + segment, j, k]
                growth[segment, i, k] = total
    slopes = np.zeros((len(rows), PARAMETERS + 1), np.float32)
    for n in range(len(rows)):
        anchor, scale = np.uint32(rows[n, ANCHOR]), np.sqrt(rows[n, WEIGHT])
        nx, ny, nz = scale * rows[n, ALONG], scale * rows[n, ALONG + 1], scale * rows[n, ALONG + 2]
        slopes[n, 0], slopes[n, 1], slopes[n, 2] = nx, ny, nz
        slopes[n, HALO] = scale * _HALO_UNIT * rows[n, BY_HALO]
        slopes[n, PARAMETERS] = scale * rows[n, MISS]
        own = np.uint32(segments[anchor])
        rx = np.float32(nx * turns[own, 0, 0] + ny * turns[own, 1, 0] + nz * turns[own, 2, 0])
        ry = np.float32(nx * turns[own, 0, 1] + ny * turns[own, 1, 1] + nz * turns[own, 2, 1])
        rz = np.float32(nx * turns[own, 0, 2] + ny * turns[own, 1, 2] + nz * turns[own, 2, 2])
        for k in range(SHAPE_COUNT):
            moved = rx * bases[anchor, 0, k] + ry * bases[anchor, 1, k] + rz * bases[anchor, 2, k]
            moved += nx * growth[own, 0, k] + ny * growth[own, 1, k] + nz * growth[own, 2, k]
            slopes[n, FIRST_SHAPE + k] = moved
        segment = segments[anchor]
        while segment >= 0:
            x, y = rows[n, AT] - pivots[segment, 0], rows[n, AT + 1] - pivots[segment, 1]
            z = rows[n, AT + 2] - pivots[segment, 2]
            x, y, z = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
            for i in range(3):
                turn = x * axes[segment, i, 0] + y * axes[segment, i, 1] + z * axes[segment, i, 2]
                slopes[n, 3 + 3 * segment + i] = turn
            segment = PARENTS[segment]
    return slopes
