"""A plain figure's skin, made of tubes around the humanoid's bones."""

from typing import NamedTuple

import numpy as np

from bonecast.export.fingers import FINGERS, NAMES, PARENTS, places
from bonecast.export.humanoid import Humanoid
from bonecast.geometry import rotations as q
from bonecast.scene.skeleton import FORWARD, LEFT, SIDES, UP

_CORNERS = 12
_ANGLES = np.linspace(0, 2 * np.pi, _CORNERS, endpoint=False)[:, None]


class _Ring(NamedTuple):
    """An ellipse of a tube. Metres are those of a figure of `REST_POSE`'s size.

    Attributes:
        bone: The ring is where this begins, and is shared with its parent, unless `shift` is given.
        width, depth: Its radii, along the tube's two axes.
        shift: From there, on the left side. The ring then moves with `bone` alone.
    """

    bone: str
    width: float
    depth: float
    shift: tuple[float, float, float] | None = None


# Each tube's two axes, whose cross product is the way that it runs, and its rings.
_Tube = tuple[np.ndarray, np.ndarray, list[_Ring]]
# fmt: off
_MIDDLE: list[_Tube] = [
    (LEFT, -FORWARD, [
        _Ring("Hips", 0, 0, (0, -0.16, 0)), _Ring("Hips", 0.11, 0.08, (0, -0.14, 0)),
        _Ring("Hips", 0.16, 0.105, (0, -0.07, 0)), _Ring("Spine", 0.13, 0.09),
        _Ring("Chest", 0.135, 0.095), _Ring("UpperChest", 0.145, 0.105),
        _Ring("UpperChest", 0.155, 0.09, (0, 0.12, 0)), _Ring("Neck", 0.075, 0.06),
        _Ring("Neck", 0.045, 0.048, (0, 0.03, 0)), _Ring("Head", 0.046, 0.052),
        _Ring("Head", 0.062, 0.082, (0, 0.01, 0.02)), _Ring("Head", 0.076, 0.095, (0, 0.09, 0.01)),
        _Ring("Head", 0.066, 0.082, (0, 0.145, 0)), _Ring("Head", 0.038, 0.048, (0, 0.178, 0)),
        _Ring("Head", 0, 0, (0, 0.19, 0)),
    ]),
    (LEFT, UP, [  # the nose
        _Ring("Head", 0.022, 0.035, (0, 0.065, 0.085)), _Ring("Head", 0, 0, (0, 0.05, 0.13)),
    ]),
]
_LIMBS: list[_Tube] = [
    (-FORWARD, UP, [
        _Ring("Shoulder", 0.055, 0.04, (0.03, 0, 0)), _Ring("UpperArm", 0.055, 0.052),
        _Ring("UpperArm", 0.046, 0.046, (0.06, 0, 0)), _Ring("LowerArm", 0.038, 0.036),
        _Ring("LowerArm", 0.04, 0.037, (0.05, 0, 0)), _Ring("Hand", 0.027, 0.02),
        _Ring("Hand", 0.042, 0.017, (0.05, 0, 0)), _Ring("Hand", 0.044, 0.013, (0.088, 0, 0)),
        _Ring("Hand", 0, 0, (0.098, 0, 0)),
    ]),
    *((-FORWARD, UP, [
        _Ring(f"{finger}Proximal", 0.01, 0.011), _Ring(f"{finger}Intermediate", 0.0095, 0.01),
        _Ring(f"{finger}Distal", 0.009, 0.009), _Ring(f"{finger}Distal", 0, 0, (0.022, 0, 0)),
    ]) for finger in FINGERS),
    (LEFT, FORWARD, [
        _Ring("UpperLeg", 0, 0, (-0.02, 0.06, 0)), _Ring("UpperLeg", 0.075, 0.085),
        _Ring("UpperLeg", 0.075, 0.08, (0, -0.09, 0)), _Ring("LowerLeg", 0.052, 0.055),
        _Ring("LowerLeg", 0.054, 0.058, (0, -0.09, 0)), _Ring("Foot", 0.032, 0.036),
        _Ring("Foot", 0, 0, (0, -0.03, 0)),
    ]),
    (LEFT, UP, [
        _Ring("Foot", 0, 0, (0, -0.045, -0.06)), _Ring("Foot", 0.03, 0.032, (0, -0.043, -0.045)),
        _Ring("Foot", 0.038, 0.045, (0, -0.03, 0.02)), _Ring("Toes", 0.046, 0.025),
        _Ring("Toes", 0.035, 0.017, (0, -0.008, 0.04)), _Ring("Toes", 0, 0, (0, -0.01, 0.055)),
    ]),
]
# fmt: on


class Skin(NamedTuple):
    """A mesh in the T-pose.

    Attributes:
        vertices, normals: `(n, 3)`.
        bones, weights: `(n, 4)`: the humanoid's bones that move each vertex, and how much.
        triangles: `(m, 3)`, anticlockwise from outside.
    """

    vertices: np.ndarray
    normals: np.ndarray
    bones: np.ndarray
    weights: np.ndarray
    triangles: np.ndarray


def mannequin(rig: Humanoid) -> Skin:
    size, starts = rig.size, places(rig)
    tubes = [("", *tube) for tube in _MIDDLE]
    tubes += [(side.title(), *tube) for side in SIDES for tube in _LIMBS]
    ellipses: list[np.ndarray] = []
    bones, weights, triangles = [], [], []
    corners = np.arange(_CORNERS)
    for side, across, through, rings in tubes:
        sign = -1 if side == "Right" else 1  # the mirror image also runs round the other way
        for number, ring in enumerate(rings):
            if number:
                a, b = np.array([corners, np.roll(corners, -1)]) + (len(ellipses) - 1) * _CORNERS
                triangles += [(a, b, b + _CORNERS), (a, b + _CORNERS, a + _CORNERS)]
            ellipse = np.cos(_ANGLES) * ring.width * across
            ellipse += np.sin(sign * _ANGLES) * ring.depth * through + (ring.shift or 0)
            bone = NAMES.index(side + ring.bone)
            ellipses.append(starts[bone] + size * ellipse * (sign, 1, 1))
            bones.append((bone, 0 if ring.shift else PARENTS[bone], 0, 0))
            weights.append((1, 0, 0, 0) if ring.shift else (0.5, 0.5, 0, 0))

    vertices, faces = np.concatenate(ellipses), np.hstack(triangles).T
    edges = np.diff(vertices[faces], axis=1)
    normals = np.zeros_like(vertices) + 1e-12
    np.add.at(normals, faces, q.cross(edges[:, 0], edges[:, 1])[:, None])
    return Skin(
        vertices,
        q.unit(normals),
        np.repeat(bones, _CORNERS, axis=0),
        np.repeat(weights, _CORNERS, axis=0),
        faces,
    )
