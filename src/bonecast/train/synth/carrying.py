"""Large things that people hold before them in both hands, and which hide their trunks."""

import numpy as np

from bonecast.geometry.rotations import unit
from bonecast.scene.skeleton import CHEST, both
from bonecast.train.synth.figures import Figure, sided_parts
from bonecast.train.synth.meshes import Mesh, cushion, join, ripples, sheet

_HANDS = both("hand")
_LEAST_REACH, _LEAST_SPAN = 0.15, 0.2  # metres ahead of the chest, and across between the hands


def can_carry(figure: Figure) -> bool:
    """Whether somebody who faces +z has both hands out in front, and apart."""
    hands = figure.joints[_HANDS] - figure.joints[CHEST]
    return bool(hands[:, 2].min() > _LEAST_REACH and hands[0, 0] - hands[1, 0] > _LEAST_SPAN)


def carrying(rng: np.random.Generator, figure: Figure) -> Figure:
    """With a cloth, a board or a box. Like a backpack, it counts as part of the chest."""
    left, right = figure.joints[_HANDS]
    load = (_cloth if rng.random() < 0.55 else _box)(rng, left, right)
    is_left = load.vertices[load.faces, 0].mean(axis=1) > figure.joints[CHEST, 0]
    parts = np.concatenate([figure.face_parts, sided_parts("chest", is_left)])
    return Figure(join([figure.mesh, load]), parts, figure.joints)


def _cloth(rng: np.random.Generator, left: np.ndarray, right: np.ndarray) -> Mesh:
    """Hanging from the hands in folds, and narrower at its hem."""
    across, down = np.linspace(-1, 1, 9)[:, None], np.linspace(0, 1, 7)[:, None, None]
    half = (left - right) / 2 + unit(left - right) * rng.uniform(0, 0.15)
    taper = 1 - rng.uniform(0, 0.45) * down ** rng.uniform(0.4, 1.5)
    points = (left + right) / 2 + across * taper * half - down * (0, rng.uniform(0.35, 1), 0)
    points[..., 2] += 0.04 + rng.uniform(0, 0.03) * ripples(rng, points * (1, 0.3, 1), 0.3)
    return sheet(points)


def _box(rng: np.random.Generator, left: np.ndarray, right: np.ndarray) -> Mesh:
    width, height = np.linalg.norm(left - right) + rng.uniform(-0.05, 0.2), rng.uniform(0.2, 0.75)
    depth = rng.choice([0.02, rng.uniform(0.1, 0.4)])
    centre = (0, rng.uniform(-0.4, 0.4) * height, 0.3 * depth)
    across = unit((left - right) * (1, 0, 1))
    turn = np.column_stack([across, (0, 1, 0), np.cross(across, (0, 1, 0))])
    load = cushion(centre, (width, height, depth), rng.uniform(0.05, 0.5))
    return load.moved((left + right) / 2, turn)
