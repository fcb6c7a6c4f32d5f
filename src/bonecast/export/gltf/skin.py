"""The body's mesh, bound to the humanoid's bones."""

from typing import NamedTuple

import numpy as np

from bonecast.export import fingers
from bonecast.export.humanoid import Humanoid
from bonecast.geometry.rotations import cross, unit
from bonecast.scene.body import Body
from bonecast.scene.skeleton import SIDES

_TRUNK = {"pelvis": "Hips", "abdomen": "Spine", "chest": "Chest", "neck": "Neck", "head": "Head"}
_LIMBS = {"collar": "Shoulder", "upper_arm": "UpperArm", "forearm": "LowerArm", "hand": "Hand"}
_LIMBS |= {"thigh": "UpperLeg", "shin": "LowerLeg", "foot": "Foot"}
_BONES = _TRUNK | {f"{s}_{name}": s.title() + bone for s in SIDES for name, bone in _LIMBS.items()}
SHAPE_FRAMES = range(0, 120, 15)
"""Which of a person's frames show their build. Each may take a fit."""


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


class Build:
    """A person's shape, from a few of their first bodies. Those from a file have none."""

    def __init__(self) -> None:
        self._shapes: list[np.ndarray] = []
        self._count = 0

    def add(self, body: Body) -> None:
        if self._count in SHAPE_FRAMES and body.figure is not None:
            self._shapes.append(body.figure.shape)
        self._count += 1

    def skin(self, rest_pose: np.ndarray) -> Skin:
        """Around `(20, 3)` joints in a T-pose, and standing on the floor."""
        from bonecast.kinematics.armature import SEGMENTS  # with Numba, which readers can spare
        from bonecast.kinematics.body_model import load_body

        model, names = load_body(), [_BONES[segment] for segment in SEGMENTS]
        shape = np.mean(self._shapes, axis=0) if self._shapes else None
        vertices = model.around(rest_pose, shape)
        on_feet = model.weights @ [name.endswith("Foot") for name in names]
        vertices[:, 1] -= on_feet * vertices[on_feet > 0.99, 1].min()

        segments = np.argsort(-model.weights, axis=1, kind="stable")[:, :4]
        weights = np.take_along_axis(model.weights, segments, axis=1)
        bones = np.array([fingers.NAMES.index(name) for name in names])[segments]
        bones = _with_fingers(bones, vertices, fingers.places(Humanoid.around(rest_pose)))
        edges, normals = np.diff(vertices[model.faces], axis=1), np.zeros_like(vertices) + 1e-12
        np.add.at(normals, model.faces, cross(edges[:, 0], edges[:, 1])[:, None])
        weights = np.rint(weights * 256) / 256  # so that they add up to exactly 1
        weights[:, 0] += 1 - weights.sum(axis=1)
        return Skin(vertices, unit(normals), bones * (weights > 0), weights, model.faces)


def _with_fingers(bones: np.ndarray, vertices: np.ndarray, places: np.ndarray) -> np.ndarray:
    """What lies beyond the knuckles goes from the hand to the nearest bone that it is beyond."""
    bones, starts = bones.copy(), places[fingers.FIRST :]
    for side, hand in enumerate(fingers.HANDS):
        own = np.flatnonzero(bones[:, 0] == hand)
        offsets = vertices[own, None] - starts
        is_beyond = (offsets[..., 0] * (1 - 2 * side) > 0) & (side == fingers.SIDE)
        nearest = np.where(is_beyond, np.linalg.norm(offsets, axis=2), np.inf).argmin(axis=1)
        bones[own, 0] = np.where(is_beyond.any(axis=1), fingers.FIRST + nearest, hand)
    return bones
