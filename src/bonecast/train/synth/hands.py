"""Hands with posed fingers, in place of the bodies' own, which are always flat."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bonecast.geometry.rotations import X, Y, Z, cross, unit
from bonecast.geometry.rotations import matrix_about as about
from bonecast.scene.skeleton import BACKGROUND, PARTS, SIDES, both
from bonecast.train.synth.figures import Figure
from bonecast.train.synth.meshes import Mesh, cushion, join, sheet

# An adult's left hand in metres. The wrist is the origin, fingers point along +x, the palm faces -y
# and the thumb is towards +z. Fingers run from the index to the little one.
_FOREARM = 0.23  # of that adult
_KNUCKLES = np.array([(0.092, 0, 0.03), (0.094, 0, 0.01), (0.089, 0, -0.01), (0.081, 0, -0.028)])
_PHALANGES = np.array([(42, 24, 19), (46, 28, 20), (43, 26, 20), (34, 19, 17)]) / 1000
_FAN = np.array([1, 0.2, -0.6, -1.5])  # each finger's share of the spread
_FIST = np.array([85, 100, 65])  # degrees at each joint of a finger
_THUMBS = {  # its base, two joints and tip
    "out": [(15, -6, 18), (45, -12, 50), (66, -12, 77), (80, -8, 99)],
    "alongside": [(15, -6, 18), (53, -12, 42), (85, -12, 52), (110, -10, 55)],
    "forward": [(15, -6, 18), (48, -28, 36), (74, -46, 43), (96, -56, 44)],
    "clenched": [(15, -6, 18), (50, -24, 38), (76, -43, 31), (84, -52, 8)],
}
_CURLS = {False: (-0.08, 0.33), True: (0.75, 1.02)}  # from flat at 0 to a fist at 1
_RING = np.linspace(0, 2 * np.pi, 7)[:, None]
_ELBOWS, _WRISTS = both("elbow"), both("wrist")
_IS_REPLACED = np.isin(np.arange(len(PARTS)), [PARTS.index(f"{side}_hand") for side in SIDES])
_IS_REPLACED[BACKGROUND] = True  # things that the flat hands hold


class Hand(NamedTuple):
    mesh: Mesh
    joint: np.ndarray  # where the skeleton's hand joint is
    is_closed: bool


def without_hands(figure: Figure) -> Figure:
    return figure.with_faces(~_IS_REPLACED[figure.face_parts])


def hand_mesh(rng: Generator, is_closed: bool) -> Mesh:
    """A left hand, flat to relaxed, or a loose to tight fist."""
    curls = rng.uniform(*_CURLS[is_closed]) + rng.normal(0, 0.04, (4, 1))
    bends = np.radians(curls * _FIST + rng.normal(0, 5, 3)).cumsum(axis=1)[..., None]
    spread = np.radians(rng.uniform(-2, 2) if is_closed else rng.uniform(-1, 14)) * _FAN
    ahead = np.column_stack([np.cos(spread), 0 * spread, np.sin(spread)])[:, None]
    bones = (np.cos(bends) * ahead - np.sin(bends) * (0, 1, 0)) * _PHALANGES[..., None]
    fingers = _KNUCKLES[:, None] + np.insert(bones.cumsum(axis=1), 0, 0, axis=1)
    shares = rng.dirichlet((0.02, 0.25, 0.25, 1.5) if is_closed else (0.8, 0.7, 0.3, 0.02))
    thumb = np.tensordot(shares, list(_THUMBS.values()), 1) / 1000
    stout = rng.uniform(0.9, 1.25)
    parts = [_tube(finger, stout * np.array([11, 10, 9, 8]), (0, 0, 1)) for finger in fingers]
    parts.append(
        _tube(thumb, stout * np.array([18, 15, 11, 9]), cross(*np.diff(thumb, axis=0)[::2]))
    )
    parts.append(cushion((0.052, -0.003, 0), (0.106, 0.031 * stout, 0.084), 0.6))
    parts.append(cushion((0, 0, 0), (0.08, 0.04 * stout, 0.058), 0.7))  # the wrist
    return join(parts).moved(0, np.diag(rng.normal(1, (0.03, 0.03, 0.05))))


def _tube(joints: np.ndarray, millimetres: np.ndarray, hinge: np.ndarray | tuple) -> Mesh:
    """A finger through `(4, 3)` joints, with those radii, that bends about `hinge`."""
    along = unit(np.gradient(joints, axis=0))
    normals = unit(cross(along, np.asarray(hinge)))[:, None]
    rings = np.cos(_RING) * normals + np.sin(_RING) * cross(along[:, None], normals)
    rings = joints[:, None] + rings * millimetres[:, None, None] / 1000
    return sheet(np.concatenate([rings, 0 * rings[:1] + joints[-1] + 0.006 * along[-1]]))


class HandMaker:
    """Puts random hands on figures, out of `count` shapes that it makes once."""

    def __init__(self, rng: Generator, count: int = 400) -> None:
        self._meshes = [hand_mesh(rng, bool(n % 2)) for n in range(count)]
        roll, deviation = rng.uniform(-110, 70, 8 * count), rng.normal(0, 12, 8 * count)
        extension = rng.normal(12, 30, 8 * count).clip(-60, 80)
        self._wrists = about(X, roll) @ about(Z, extension) @ about(Y, deviation)

    def attach(
        self, rng: Generator, joints: np.ndarray, side: int, forearm: np.ndarray, eye: np.ndarray
    ) -> Hand:
        """A hand at a figure's wrist. A third are shown to a camera at `eye`, as people do.

        `forearm` `(3, 3)` is that segment's rotation from the T.
        """
        wrist, choice = joints[_WRISTS[side]], int(rng.integers(len(self._meshes)))
        tries = rng.integers(len(self._wrists), size=5 if rng.random() < 1 / 3 else 1)
        turns = (forearm * (1 - 2 * side, 1, 1)) @ self._wrists[tries]
        size = np.linalg.norm(wrist - joints[_ELBOWS[side]]) / _FOREARM * rng.normal(1, 0.04)
        matrix = turns[(turns[..., 1] @ (wrist - eye)).argmax()] * size
        mesh = self._meshes[choice].moved(wrist, matrix)
        return Hand(mesh, wrist + 0.075 * matrix[:, 0], bool(choice % 2))
