"""Body parts as cylinders along a skeleton's bones, and how near points lie to them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bonecast.geometry.rotations import unit
from bonecast.jit import kernel
from bonecast.scene.body import Body
from bonecast.scene.skeleton import JOINTS, PART_COUNT, PARTS, SIDES, both

CYLINDER = np.dtype(
    [
        ("person", np.int32),  # a place in the list of bodies
        ("part", np.int32),  # an index into PARTS
        ("centre", np.float32, 3),  # metres, as are the rest but the axis
        ("axis", np.float32, 3),  # a unit vector
        ("half_length", np.float32),
        ("radius", np.float32),
        ("spread", np.float32),  # how far outside it the part's points commonly lie
    ]
)

# The parts of the synthetic bodies. Each runs along a bone, between two fractions of its length.
# Its radius, and how far to its own side of the bone it lies, are metres on somebody of `_HEIGHT`.
_LAYOUT = (
    ("neck", "neck", "head", 0.1, 0.5, 0.055, 0),
    ("head_bottom", "neck", "head", 0.55, 1.05, 0.07, 0.05),
    ("head_top", "neck", "head", 1.05, 1.7, 0.07, 0.05),
    ("chest", "chest", "neck", 0.1, 0.95, 0.1, 0.06),
    ("belly", "pelvis", "chest", -0.7, 1.05, 0.11, 0.06),
    ("shoulder", "shoulder", "elbow", -0.2, 0.25, 0.055, 0),
    ("upper_arm", "shoulder", "elbow", 0.25, 0.8, 0.05, 0),
    ("elbow", "shoulder", "elbow", 0.8, 1.1, 0.045, 0),
    ("elbow", "elbow", "wrist", 0, 0.2, 0.045, 0),
    ("forearm", "elbow", "wrist", 0.25, 0.75, 0.04, 0),
    ("wrist", "elbow", "wrist", 0.75, 1, 0.035, 0),
    ("hand", "wrist", "hand", 0.2, 2, 0.035, 0),
    ("thigh", "hip", "knee", 0.2, 0.8, 0.09, 0),
    ("knee", "hip", "knee", 0.8, 1.1, 0.06, 0),
    ("knee", "knee", "ankle", 0, 0.2, 0.06, 0),
    ("shin", "knee", "ankle", 0.2, 0.75, 0.055, 0),
    ("ankle", "knee", "ankle", 0.8, 0.95, 0.045, 0),
    ("foot", "ankle", "foot", 0, 1.3, 0.035, 0),
)
_HEIGHT = 1.7  # metres
_SCALES = (0.5, 1.2)  # of that height; beyond them a skeleton is more likely wrong
_SURE_SPREAD, _UNSURE_SPREAD = 0.03, 0.08
"""Metres, at a confidence of 1 and of 0. Higher blurs the parts, and gives the forest more say."""


def _index(names: tuple[str, ...], side: str, name: str) -> int:
    return names.index(name if name in names else f"{side}_{name}")


_ROWS = dict.fromkeys(  # the neck has no sides, so it comes once
    (_index(PARTS, side, part), *(_index(JOINTS, side, j) for j in (start, end)), *size, way * off)
    for side, way in zip(SIDES, (1, -1), strict=True)
    for part, start, end, *size, off in _LAYOUT
)
_PARTS, _STARTS, _ENDS, _FROM, _TO, _RADII, _LEFTWARDS = map(np.array, zip(*_ROWS, strict=True))
_LEFTS, _RIGHTS = np.transpose([both("shoulder"), both("hip")])


def cylinders_of(bodies: Sequence[Body], rotation: np.ndarray) -> np.ndarray:
    """Everybody's `CYLINDER`s, turned by `(3, 3)`. A bone that is missing has none."""
    cylinders = np.empty((len(bodies), len(_PARTS)), CYLINDER)
    middle = (_FROM + _TO) / 2
    for person, (body, own) in enumerate(zip(bodies, cylinders, strict=True)):
        joints = body.positions @ rotation.T
        scale = np.clip(np.nan_to_num(body.height / _HEIGHT, nan=1), *_SCALES)
        left = unit(np.nansum(joints[_LEFTS] - joints[_RIGHTS], axis=0))
        bones = joints[_ENDS] - joints[_STARTS]
        doubt, towards_end = 1 - np.nan_to_num(body.confidence, nan=1), middle.clip(0, 1)
        doubt = doubt[_STARTS] * (1 - towards_end) + doubt[_ENDS] * towards_end
        own["person"], own["part"], own["axis"] = person, _PARTS, unit(bones)
        own["centre"] = (
            joints[_STARTS] + middle[:, None] * bones + np.outer(_LEFTWARDS, scale * left)
        )
        own["half_length"] = np.linalg.norm(bones, axis=1) * (_TO - _FROM) / 2
        own["radius"] = scale * _RADII
        own["spread"] = _SURE_SPREAD + doubt * (_UNSURE_SPREAD - _SURE_SPREAD)
    return cylinders[cylinders["half_length"] > 0]


@kernel
def nearest_cylinders(points: np.ndarray, cylinders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For `(3, n)` float32 points: the nearest cylinder's index, and the metres to it."""
    nearest = np.full(points.shape[1], -1, np.int32)
    least = np.full(points.shape[1], np.inf, np.float32)
    for index, cylinder in enumerate(cylinders):
        squares = _squared_gaps(points, cylinder)
        for n in range(len(squares)):
            nearest[n] = index if squares[n] < least[n] else nearest[n]
            least[n] = min(squares[n], least[n])
    return nearest, np.sqrt(least)


@kernel
def part_likelihoods(points: np.ndarray, people: np.ndarray, cylinders: np.ndarray) -> np.ndarray:
    """`(parts, n)`: the density of each part of its own person at each of `(3, n)` points.

    It is Student's t of the gap, up to a constant. So an unsure limb reaches farther, but yields
    to a sure one where both fit.
    """
    likelihoods = np.zeros((PART_COUNT, len(people)), np.float32)
    for cylinder in cylinders:
        squares, best = _squared_gaps(points, cylinder), likelihoods[cylinder.part]
        person, variance = cylinder.person, cylinder.spread * cylinder.spread
        peak = np.float32(cylinder.spread**-3)
        for n in range(len(squares)):
            fall = variance / (variance + squares[n])
            density = peak * fall * fall * fall * fall
            best[n] = max(best[n], density) if people[n] == person else best[n]
    return likelihoods


@kernel
def _squared_gaps(points: np.ndarray, cylinder: Any) -> np.ndarray:
    """Square metres from each of `(3, n)` points to a solid cylinder; 0 inside it."""
    (cx, cy, cz), (ax, ay, az) = cylinder.centre, cylinder.axis
    radius, half_length, zero = cylinder.radius, cylinder.half_length, np.float32(0)
    squares = np.empty(points.shape[1], np.float32)
    for n in range(len(squares)):
        x, y, z = points[0, n] - cx, points[1, n] - cy, points[2, n] - cz
        along = x * ax + y * ay + z * az
        beside = max(np.sqrt(max(x * x + y * y + z * z - along * along, zero)) - radius, zero)
        beyond = max(abs(along) - half_length, zero)
        squares[n] = beside * beside + beyond * beyond
    return squares
