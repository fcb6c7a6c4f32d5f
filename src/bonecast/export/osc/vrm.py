"""An avatar's bones at rest: the standard ones, or those in its VRM file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from bonecast.export.fingers import FIRST, NAMES, PARENTS, PHALANGES, places
from bonecast.export.gltf.container import read_document
from bonecast.export.humanoid import Humanoid
from bonecast.geometry import rotations as q
from bonecast.scene.bone_rotations import relative_to
from bonecast.scene.skeleton import REST_POSE
from bonecast.system.errors import BonecastError

_OPTIONAL = ("Chest", "Neck", "Shoulder", "Toes", *PHALANGES)  # the ends of their names
_HALF_TURN = np.diag([-1.0, 1, -1, 1])  # VRM 0 faces -z


@dataclass(frozen=True, eq=False)
class AvatarRig:
    """The `n` humanoid bones that an avatar has, which faces +z in right-handed axes.

    Attributes:
        rows: `(n,)`, each one's index in `NAMES`.
        parents: `(n,)`, the nearest of them that each hangs from, or -1.
        offsets: `(n, 3)`, from its parent node, which need not be a humanoid bone.
        axes, parent_axes: `(n, 4)`, how it and that node are turned at rest.
        to_hips_parent: `(4, 4)`, from the avatar's axes to those of the node above Hips.
    """

    humanoid: Humanoid
    rows: list[int]
    parents: np.ndarray
    offsets: np.ndarray
    axes: np.ndarray
    parent_axes: np.ndarray
    to_hips_parent: np.ndarray

    @classmethod
    def standard(cls) -> Self:
        """An adult of 1.66 m, with every bone, and no rotations at rest."""
        rig, unturned = Humanoid.around(REST_POSE), np.tile(q.IDENTITY, (len(NAMES), 1))
        offsets = places(rig) - places(rig)[PARENTS]
        return cls(rig, list(range(len(NAMES))), PARENTS, offsets, unturned, unturned, np.eye(4))

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a file of VRM 0 or 1."""
        try:
            with np.errstate(all="raise", under="ignore"):
                return cls._from_document(read_document(path), path)
        except BonecastError:
            raise
        except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError) as error:
            raise BonecastError(
                f"{path} is not a VRM avatar, or is damaged; give the .vrm that the receiver shows"
            ) from error

    @classmethod
    def _from_document(cls, document: Any, path: Path) -> Self:
        nodes, extensions = document["nodes"], document["extensions"]
        if "VRMC_vrm" in extensions:
            bones, facing = dict(extensions["VRMC_vrm"]["humanoid"]["humanBones"]), np.eye(4)
        else:
            listed, facing = extensions["VRM"]["humanoid"]["humanBones"], _HALF_TURN
            bones = {bone["bone"]: bone for bone in listed}
        above = {
            child: n for n, node in enumerate(nodes) for child in dict(node).get("children", ())
        }

        def placed(node: int | None) -> np.ndarray:
            if node is None:
                return np.eye(4)
            return placed(above.get(node)) @ facing @ _local_matrix(nodes[node]) @ facing

        rows: list[int] = []
        nearest = {-1: -1}  # for each of `NAMES`, which of `rows` stands for it
        own, theirs = [], []
        for row, name in enumerate(NAMES):
            if (bone := bones.get(name[0].lower() + name[1:])) is not None:
                nearest[row] = len(rows)
                rows.append(row)
                own.append(placed(bone["node"]))
                theirs.append(placed(above.get(bone["node"])))
            elif name.endswith(_OPTIONAL):
                nearest[row] = nearest[PARENTS[row]]
            else:
                raise BonecastError(f"{path} has no {name} bone; give a humanoid VRM avatar")
        matrices, inverses = np.array(own), np.linalg.inv(theirs)
        if not np.isfinite(matrices).all():
            raise ValueError("not a number")
        return cls(
            Humanoid(matrices[[nearest[row] for row in range(FIRST)], :3, 3]),
            rows,
            np.array([nearest[PARENTS[row]] for row in rows]),
            (inverses @ matrices)[:, :3, 3],
            _rotations(matrices),
            _rotations(np.array(theirs)),
            inverses[0],
        )

    def local_transforms(
        self, hips: np.ndarray, turns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each node's offset `(n, 3)` and rotation `(n, 4)`, from each of `NAMES`' in the world."""
        offsets = np.vstack([(self.to_hips_parent @ (*hips, 1))[:3], self.offsets[1:]])
        bends = relative_to(turns[self.rows], self.parents)
        return offsets, q.multiply(q.inverse(self.parent_axes), q.multiply(bends, self.axes))


def _local_matrix(node: dict[str, Any]) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    matrix, turn = np.eye(4), np.array(node.get("rotation", (0, 0, 0, 1)), float)
    matrix[:3, :3] = q.to_matrix(q.unit(np.roll(turn, 1))) * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _rotations(matrices: np.ndarray) -> np.ndarray:
    scaled = matrices[:, :3, :3]
    return q.from_matrix(scaled / np.linalg.norm(scaled, axis=1, keepdims=True))
