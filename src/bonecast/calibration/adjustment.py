"""Refine cameras' poses together, on shared joints, shared surfaces and the floor.

Every kind of evidence is a gap along a direction between two cameras' points, so Gauss-Newton
steps treat them alike. For surfaces, that is point-to-plane ICP.
"""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bonecast.calibration.matching import Link, Matches, match, spread
from bonecast.calibration.sightings import Sightings
from bonecast.calibration.surfaces import Surface, Thinned, noise_at
from bonecast.geometry import rigid
from bonecast.geometry.rotations import matrix_from_vectors, unit
from bonecast.scene.floor import Floor

_TOLERANCES = (0.06, 0.05, 0.04, 0.03, 0.02, 0.015, 0.01, 0.01, 0.01, 0.01)
"""For each step, metres beyond the noise at which a gap between surfaces counts a quarter."""
_JOINT_NOISE, _FLOOR_NOISE = 0.03, 0.01  # metres
_MOST_JOINTS, _MOST_POINTS = 100, 200
"""How many independent readings two cameras' joints, and their surfaces, are worth at most. Errors
repeat from frame to frame, so these set the balance. Higher trusts that kind more."""
_POINTS = 1200  # of people, and as many of the room, from each frame
_BODY_REACH = 0.3  # metres from a joint
_PARALLEL = 0.7  # the cosine from which two normals can be of one surface
_OPPOSED = -0.8  # the cosine under which two cameras' rays meet the two sides of a thing
_SAME_FLOOR = 0.1  # metres
_SAME_POSE = 0.15  # mean metres between the joints of two skeletons that make the same errors


@dataclass
class Witness:
    """All that one camera has seen. `depths` are some of its frames, by their index."""

    sightings: Sightings
    depths: Mapping[int, Thinned]
    floor: Floor | None
    _surfaces: dict[int, Surface] = field(default_factory=dict)

    def surface(self, frame: int) -> Surface:
        if frame not in self._surfaces:
            self._surfaces[frame] = Surface(self.depths[frame])
        return self._surfaces[frame]


class Gaps(NamedTuple):
    """Between two cameras' points, in the second camera's axes."""

    points: np.ndarray  # (n, 3) of the first camera
    directions: np.ndarray  # (n, 3) unit vectors
    gaps: np.ndarray  # (n,) metres along those, from the second camera's points
    weights: np.ndarray  # (n,) inverse variances


class _Sample(NamedTuple):
    """Points of one camera's frame, moved to the time of the other's `surface`."""

    points: np.ndarray
    normals: np.ndarray
    surface: Surface


class Pair:
    """One camera's evidence against another's, from up to `count` frames.

    `offset` is seconds from the first's clock to the second's. Each method's `pose` leads from the
    first's axes to the second's.
    """

    def __init__(self, one: Witness, other: Witness, offset: float, count: int) -> None:
        self._one, self._other, self._offset = one, other, offset
        self._most_joints: float = _MOST_JOINTS
        self._people: list[_Sample] = []
        self._room: list[_Sample] = []
        own, theirs = np.array(list(one.depths)), np.array(list(other.depths))
        leads = other.sightings.times[theirs] - offset - one.sightings.times[own, None]
        nearest = np.abs(leads).argmin(axis=1)
        leads = leads[np.arange(len(own)), nearest]
        usable = np.flatnonzero((np.abs(leads) < 0.11) & (one.sightings.ids[own, 0] >= 0))
        for n in spread(usable, count):
            self._add(own[n], leads[n], other.surface(theirs[nearest[n]]))

    def gaps(self, pose: np.ndarray, tolerance: float) -> Iterator[Gaps]:
        joints = self._joint_gaps(pose)
        if len(joints.gaps):
            yield joints
            yield from self._floor_gaps(pose, joints.points.mean(axis=0))
            for samples in (self._people, self._room) if self._people else ():
                yield _surface_gaps(samples, pose, tolerance)

    def without_repeats(self, pose: np.ndarray) -> "Pair":
        """No more evidence than there are different skeletons: a still video is one still."""
        own, _, weights, *_ = self._matches(pose)
        kept: list[int] = []
        for n, joints in enumerate(own.positions):
            apart = np.linalg.norm(own.positions[kept] - joints, axis=-1).mean(axis=-1)
            kept += [n] * bool((apart > _SAME_POSE).all())
        fewer = copy(self)
        fewer._most_joints = min(weights[kept].sum() / 4, _MOST_JOINTS)
        fewer._people, fewer._room = self._people[: len(kept)], self._room[: len(kept)]
        return fewer

    def joint_errors(self, pose: np.ndarray) -> np.ndarray:
        """Metres between the joints that both cameras are sure of."""
        own, other, *_ = self._matches(pose)
        errors = np.linalg.norm(rigid.apply(pose, own.positions) - other.positions, axis=-1)
        return errors[own.weights * other.weights > 0.3]

    def surface_errors(self, pose: np.ndarray) -> np.ndarray:
        """Metres between the people's surfaces, where both cameras see the same."""
        return np.abs(_surface_gaps(self._people, pose, 1).gaps) if self._people else np.zeros(0)

    def clearances(self, pose: np.ndarray, of_room: bool = False) -> np.ndarray:
        """Empty space that the second camera sees behind the first's points, beyond noise."""
        found = [np.zeros(0)]
        for points, _, surface in self._room if of_room else self._people:
            moved = rigid.apply(pose, points)
            noise = np.hypot(noise_at(points[:, 2]), noise_at(moved[:, 2]))
            found.append(
                surface.clearances(moved * (1 + 2 * noise / moved[:, 2].clip(0.3))[:, None])
            )
        return np.concatenate(found)

    def _matches(self, pose: np.ndarray) -> Matches:
        return match(self._one.sightings, self._other.sightings, Link(pose, self._offset))

    def _add(self, frame: int, lead: float, other: Surface) -> None:
        surface, sightings = self._one.surface(frame), self._one.sightings
        is_there = sightings.ids[frame] >= 0
        joints = sightings.poses.positions[frame, is_there].reshape(-1, 3)
        velocities = sightings.poses.velocities[frame, is_there].reshape(-1, 3)
        points, normals = surface.points[surface.usable], surface.normals[surface.usable]
        squared = np.vecdot(joints, joints) - 2 * points @ joints.T
        nearest = squared.argmin(axis=1)
        is_body = squared.min(axis=1) + np.vecdot(points, points) < _BODY_REACH**2
        body, room = (spread(np.flatnonzero(kind), _POINTS) for kind in (is_body, ~is_body))
        moved = points[body] + lead * velocities[nearest[body]]
        self._people.append(_Sample(moved, normals[body], other))
        self._room.append(_Sample(points[room], normals[room], other))

    def _joint_gaps(self, pose: np.ndarray) -> Gaps:
        own, other, weights, *_ = self._matches(pose)
        points = rigid.apply(pose, own.positions).reshape(-1, 3)
        return Gaps(
            points.repeat(3, axis=0),
            np.tile(np.eye(3), (len(points), 1)),
            (points - other.positions.reshape(-1, 3)).ravel(),
            _capped(weights.ravel() / 4, self._most_joints).repeat(3) / _JOINT_NOISE**2,
        )

    def _floor_gaps(self, pose: np.ndarray, middle: np.ndarray) -> Iterator[Gaps]:
        """At the corners of a square around the people, if both cameras show the same floor."""
        if (own := self._one.floor) and (theirs := self._other.floor):
            under = own.to_world(rigid.apply(rigid.invert(pose), middle[None])) * (1, 0, 1)
            corners = under + np.array([(1, 0, 1), (1, 0, -1), (-1, 0, 1), (-1, 0, -1)])
            points = rigid.apply(pose, own.to_camera(corners))
            heights = theirs.to_world(points)[:, 1]
            if np.abs(heights).max() < _SAME_FLOOR:
                yield Gaps(
                    points, np.tile(theirs.normal, (4, 1)), heights, np.full(4, _FLOOR_NOISE**-2)
                )


def adjust(
    poses: np.ndarray, pairs: Mapping[tuple[int, int], Pair], free: Sequence[int]
) -> np.ndarray:
    """`(cameras, 4, 4)` poses with those of the `free` cameras refined."""
    poses = poses.copy()
    for tolerance in _TOLERANCES:
        hessian, gradient = _normal_equations(poses, pairs, free, tolerance)
        turns, shifts = np.linalg.solve(hessian, -gradient).reshape(-1, 2, 3).swapaxes(0, 1)
        poses[list(free)] = rigid.compose(matrix_from_vectors(turns), shifts) @ poses[list(free)]
    return poses


def uncertainties(poses: np.ndarray, pairs: Mapping[tuple[int, int], Pair]) -> np.ndarray:
    """`(cameras, 2)`: each camera's standard error against the first, in metres and degrees.

    Gaps cannot show this. Two skeletons fit each other as well when one camera is turned about
    them, unless a shared surface or a walk through the room holds it.
    """
    count = len(poses)
    pairs = {ends: pair.without_repeats(between(poses, *ends)) for ends, pair in pairs.items()}
    hessian, _ = _normal_equations(poses, pairs, range(1, count), _TOLERANCES[-1])
    covariance = np.linalg.inv(hessian).reshape(count - 1, 6, count - 1, 6)
    found = np.zeros((count, 2))
    for n in range(1, count):
        own = covariance[n - 1, :, n - 1]
        moves = np.hstack([np.cross(np.eye(3), poses[n, :3, 3]).T, np.eye(3)])
        found[n] = np.trace(moves @ own @ moves.T), np.trace(own[:3, :3])
    return np.sqrt(found) * (1, 180 / np.pi)


def _normal_equations(
    poses: np.ndarray, pairs: Mapping[tuple[int, int], Pair], free: Sequence[int], tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The damped Hessian and the gradient, for a small turn and shift of each `free` camera."""
    count = len(poses)
    hessian, gradient = np.zeros((count, 6, count, 6)), np.zeros((count, 6))
    for (a, b), pair in pairs.items():
        for points, directions, gaps, weights in pair.gaps(between(poses, a, b), tolerance):
            turned = directions @ poses[b, :3, :3].T
            slopes = np.hstack([np.cross(rigid.apply(poses[b], points), turned), turned])
            square, pull = slopes.T * weights @ slopes, slopes.T @ (weights * gaps)
            for one, other, sign in ((a, b, 1), (b, a, -1)):
                hessian[one, :, one] += square
                hessian[one, :, other] -= square
                gradient[one] += sign * pull
    unknowns = np.arange(6 * count).reshape(count, 6)[list(free)].ravel()
    system = hessian.reshape(6 * count, -1)[np.ix_(unknowns, unknowns)]
    return system + np.eye(len(system)), gradient.ravel()[unknowns]


def between(poses: np.ndarray, one: int, other: int) -> np.ndarray:
    """The pose that leads from one camera's axes to another's."""
    return rigid.invert(poses[other]) @ poses[one]


def _surface_gaps(samples: Sequence[_Sample], pose: np.ndarray, tolerance: float) -> Gaps:
    found = []
    for points, normals, surface in samples:
        moved = rigid.apply(pose, points)
        own, theirs = surface.partners(moved)
        turned, apart = normals[own] @ pose[:3, :3].T, moved[own] - surface.points[theirs]
        is_same = np.vecdot(turned, surface.normals[theirs]) > _PARALLEL
        is_same &= np.vecdot(apart, apart) < 0.15**2
        is_same &= np.vecdot(unit(moved[own]), unit(moved[own] - pose[:3, 3])) > _OPPOSED
        directions = unit(turned + surface.normals[theirs])
        noise = np.hypot(noise_at(points[own, 2]), noise_at(moved[own, 2]))
        fields = (moved[own], directions, np.vecdot(apart, directions), noise)
        found.append([each[is_same] for each in fields])
    points, directions, gaps, noise = map(np.concatenate, zip(*found, strict=True))
    if len(gaps):  # a stereo camera is far noisier than is typical
        noise *= max(2.5 * np.median(np.abs(gaps) / noise), 1)
    shares = 1 / (1 + (gaps / (tolerance + noise)) ** 2) ** 2
    return Gaps(points, directions, gaps, _capped(shares / 4, _MOST_POINTS) / noise**2)


def _capped(weights: np.ndarray, most: float) -> np.ndarray:
    return weights * min(1, most / (weights.sum() + 1e-9))
