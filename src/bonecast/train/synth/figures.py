"""Dress a body and pose it."""

from typing import NamedTuple

import numpy as np

from bonecast.geometry.rotations import matrix_from_vectors as from_vectors
from bonecast.geometry.rotations import unit
from bonecast.kinematics import armature
from bonecast.kinematics.armature import JOINT_SEGMENTS, chain_shifts, skin
from bonecast.scene.skeleton import BACKGROUND, JOINTS, PARTS, both
from bonecast.train.synth.bodies import Bodies
from bonecast.train.synth.meshes import Mesh, box, cushion, join, lathe, ripples, sheet

KINDS = [name.removeprefix("left_").removeprefix("right_") for name in armature.SEGMENTS]
_HEAD, _CHEST, _PELVIS = (JOINTS.index(name) for name in ("head", "chest", "pelvis"))
_HIPS, _KNEES, _HANDS = map(both, ("hip", "knee", "hand"))


class Figure(NamedTuple):
    """A posed person."""

    mesh: Mesh
    face_parts: np.ndarray
    joints: np.ndarray

    def moved(self, offset: np.ndarray, matrix: np.ndarray) -> "Figure":
        joints = self.joints @ matrix.T + offset
        return Figure(self.mesh.moved(offset, matrix), self.face_parts, joints)

    def faces_of(self, *parts: str) -> np.ndarray:
        """Whether each face belongs to a part whose name has one of these endings."""
        return np.array([name.endswith(parts) for name in PARTS])[self.face_parts]

    def with_faces(self, kept: np.ndarray) -> "Figure":
        mesh = Mesh(self.mesh.vertices, self.mesh.faces[kept])
        return Figure(mesh, self.face_parts[kept], self.joints)


class _Accessory(NamedTuple):
    mesh: Mesh  # relative to the joint
    joint: int
    part: str | None  # its left or right is added; None is not part of the person


class Person:
    """One random body in random clothes."""

    def __init__(self, rng: np.random.Generator, bodies: Bodies) -> None:
        self._bodies = bodies
        self._index = int(rng.integers(len(bodies.vertices)))
        self._scale = rng.normal(1, 0.025) * rng.normal(1, (0.04, 0.0, 0.05))
        self._vertices = dress(rng, bodies, self._index) * self._scale
        self._accessories = _accessories(rng)
        self._skirt = (rng.uniform(0.4, 1.6), rng.uniform(0, 0.08)) if rng.random() < 0.1 else None

    def wear_long_skirt(self, rng: np.random.Generator) -> None:
        self._skirt = (rng.uniform(1.5, 2.15), rng.uniform(0, 0.09))

    def posed(self, pose: np.ndarray) -> Figure:
        """Standing on the floor with the pelvis above the origin."""
        bodies, index = self._bodies, self._index
        heads = bodies.heads[index] * self._scale
        world = armature.to_global(pose)
        turns = world @ bodies.straighten[index]
        shifts = chain_shifts(turns, heads)
        vertices = skin(self._vertices, bodies.weights, turns, shifts)
        joints = (turns[JOINT_SEGMENTS] @ (bodies.joints[index] * self._scale)[..., None])[..., 0]
        joints += shifts[JOINT_SEGMENTS]
        meshes, parts = [Mesh(vertices, bodies.faces)], [bodies.face_parts]
        for mesh, joint, part in self._accessories:
            meshes.append(mesh.moved(joints[joint], world[JOINT_SEGMENTS[joint]]))
            parts.append(sided_parts(part, mesh.vertices[mesh.faces, 0].sum(axis=1) > 0))
        if self._skirt:
            meshes.append(_skirt(joints, world[0], *self._skirt))
            across = (meshes[-1].vertices - joints[_PELVIS]) @ world[0][:, 0]
            parts.append(sided_parts("thigh", across[meshes[-1].faces].sum(axis=1) > 0))
        origin = np.array([joints[_PELVIS, 0], vertices[:, 1].min(), joints[_PELVIS, 2]])
        return Figure(join(meshes).moved(-origin), np.concatenate(parts), joints - origin)


def dress(rng: np.random.Generator, bodies: Bodies, index: int) -> np.ndarray:
    """Clothes, shoes and short hair, as smooth swellings of the skin."""
    top, trousers = (0.002 + 0.04 * rng.beta(1.5, 2.3) for _ in range(2))
    thickness = {
        "pelvis": max(top, trousers),
        "abdomen": top * 1.2,
        "chest": top * 0.9,
        "collar": top * 0.7,
        "neck": top * rng.random(),
        "head": 0.0,
        "upper_arm": top * 0.8,
        "forearm": top * 0.7 * (rng.random() < 0.6),
        "hand": 0.003,
        "thigh": trousers * 0.7,
        "shin": trousers * (rng.random() < 0.85),
        "foot": rng.uniform(0.002, 0.015),
    }
    bare, normals = bodies.vertices[index], bodies.normals[index]
    swell = bodies.weights @ np.array([thickness[kind] for kind in KINDS], dtype=np.float32)
    loose = np.minimum(swell / 0.012, 1)[:, None]
    swell *= 1 + 0.4 * ripples(rng, bare, 0.35) + 0.25 * ripples(rng, bare, 0.1)
    _, up, forward = (bare - bodies.joints[index, _HEAD]).T
    scalp = ((up - forward + 0.04) * 20).clip(0, 1) * bodies.weights[:, armature.INDEX["head"]]
    swell += scalp * rng.exponential(0.012)
    return bare + loose * (bodies.draped[index] - bare) + normals * swell[:, None]


def _accessories(rng: np.random.Generator) -> list[_Accessory]:
    worn = []
    if rng.random() < 0.2:
        length = rng.uniform(0.25, 0.45)
        size = (rng.uniform(0.17, 0.26), length, rng.uniform(0.15, 0.21))
        worn.append(
            _Accessory(cushion((0, 0.12 - length / 2, -0.05), size, 0.8), _HEAD, "head_bottom")
        )
    if rng.random() < 0.06:
        hat = lathe([0.04, 0.05, 0.13, 0.15], [rng.uniform(0.1, 0.18), 0.1, 0.085, 0])
        worn.append(_Accessory(hat, _HEAD, "head_top"))
    if rng.random() < 0.06:
        size = tuple(rng.uniform((0.24, 0.3, 0.12), (0.36, 0.5, 0.24)))
        worn.append(_Accessory(cushion((0, 0.06, -0.11 - size[2] / 2), size, 0.6), _CHEST, "chest"))
    if rng.random() < 0.08:
        held = box((0, 0, 0), rng.uniform(0.02, (0.15, 0.15, 0.4)))
        held = held.moved(rng.normal(0, 0.04, 3), from_vectors(rng.normal(size=(1, 3)))[0])
        worn.append(_Accessory(held, _HANDS[rng.integers(2)], None))
    return worn


def _skirt(joints: np.ndarray, pelvis_turn: np.ndarray, length: float, flare: float) -> Mesh:
    """A skirt or coat tail from the waist to `length` thighs below the hips, around both legs."""
    angle = np.linspace(0, 2 * np.pi, 17)[:, None]
    hips, knees = joints[_HIPS], joints[_KNEES]
    girth = np.linalg.norm(hips[0] - hips[1])
    down = unit((knees - hips).sum(axis=0))
    left = pelvis_turn[:, 0]
    around = np.cos(angle) * left + np.sin(angle) * unit(np.cross(down, left))
    towards_left = (np.cos(angle) * 1.5).clip(-1, 1) / 2 + 0.5
    rings = []
    for along, radius in ((-0.2, 0.25), (0.05, 0.55), (length / 2, 0.5), (length, 0.45)):
        legs = hips + (knees - hips) * min(along, 1) - (0, 0.4 * max(along - 1, 0), 0)
        centre = towards_left * legs[0] + (1 - towards_left) * legs[1]
        rings.append(centre + around * (radius * girth + flare * max(along, 0)))
    return sheet(np.stack(rings))


def sided_parts(part: str | None, is_left: np.ndarray) -> np.ndarray:
    """Each face's label: the left or the right `part`, or the background for None."""
    if part is None:
        return np.full(len(is_left), BACKGROUND, dtype=np.uint8)
    left, right = PARTS.index(f"left_{part}"), PARTS.index(f"right_{part}")
    return np.where(is_left, left, right).astype(np.uint8)
