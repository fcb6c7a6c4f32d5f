"""One person in a glTF document: their rig, skin and keyframes."""

import colorsys
from collections.abc import Generator, Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from bonecast.export import fingers
from bonecast.export.animation import end_turns, positions_and_turns
from bonecast.export.fingers import NAMES, PARENTS
from bonecast.export.gltf.container import INDICES, VERTICES, Glb
from bonecast.export.gltf.skin import Skin
from bonecast.export.humanoid import HUMANOID, Humanoid
from bonecast.geometry import rotations as q
from bonecast.scene.bone_rotations import relative_to
from bonecast.scene.skeleton import FORWARD, JOINTS, LEFT, REST_DIRECTIONS, UP

_REACH = 1.3  # metres from the hips, within which all of an adult lies
_HUE_STEP = 0.382  # the golden angle, which keeps any few hues apart


def _bone_axes() -> np.ndarray:
    """Each bone's own axes at rest. y runs along it, which is how Blender draws a bone."""
    along = REST_DIRECTIONS[[JOINTS.index(bone.end) for bone in HUMANOID]]
    along = np.vstack([along, along[fingers.HANDS][fingers.SIDE]])
    along[0] = UP
    along[[name.endswith("Toes") for name in NAMES]] = FORWARD
    across = np.where(np.abs(along[:, :1]) > 0.5, q.unit(q.cross(along, FORWARD)), LEFT)
    return q.from_matrix(np.stack([across, along, q.cross(across, along)], axis=-1))


_AXES = _bone_axes()
_FROM_PARENT = q.inverse(np.where(PARENTS[:, None] < 0, q.IDENTITY, _AXES[PARENTS]))
# For each bone, the first that always has the same local rotation: a hand's fingers all do.
_LIKE = [*range(fingers.FIRST), *(fingers.FIRST + np.searchsorted(fingers.SIDE, fingers.SIDE))]


class Keyframes(NamedTuple):
    """A person's movement.

    Attributes:
        chunks: Rising times `(n,)` in seconds, and poses `(n, 23, 7)` from an `Animation`.
        total: The sum of those `n`.
        shown: `(k, 2)`: each time from which the person is shown or hidden, and 1 or 0.
    """

    chunks: Iterable[tuple[np.ndarray, np.ndarray]]
    total: int
    shown: np.ndarray


def add_figure(
    glb: Glb, person: int, rig: Humanoid, mesh: Skin, keyframes: Keyframes
) -> Iterator[None]:
    """Add to the document's one scene and one animation, in short steps."""
    if "scenes" not in glb.document:
        glb.document["scene"] = glb.add("scenes", nodes=[])
        glb.add("animations", name="Bonecast", channels=[], samplers=[])
    name = f"Person {person}"
    places = fingers.places(rig)
    bones = _add_bones(glb, places)
    root = glb.add("nodes", name="Root", children=bones[:1])
    top = glb.add("nodes", name=name, children=[root])
    binds = np.tile(np.eye(4), (len(bones) + 1, 1, 1))  # transposed, as glTF stores matrices
    binds[:-1, :3, :3], binds[:-1, 3, :3] = q.to_matrix(_AXES), -q.rotate(q.inverse(_AXES), places)
    skin = glb.add("skins", name=name, joints=[*bones, root], inverseBindMatrices=glb.array(binds))

    travel = yield from _animate_bones(glb, bones, rig, keyframes)
    times, shown = keyframes.shown.T
    if not shown.all():  # core glTF can hide a thing only by giving it no size
        sizes = glb.array(np.repeat(shown[:, None], 3, axis=1))
        _add_channel(glb, bones[0], "scale", glb.array(times), sizes, "STEP")
    body = glb.add(
        "nodes", name=f"{name} body", mesh=_add_mesh(glb, person, rig, mesh, travel), skin=skin
    )
    glb.document["scenes"][0]["nodes"] += [top, body]


def _add_bones(glb: Glb, places: np.ndarray) -> list[int]:
    offsets = q.rotate(_FROM_PARENT, places - places[PARENTS] * (PARENTS[:, None] >= 0))
    turns = _xyzw(q.multiply(_FROM_PARENT, _AXES))
    nodes: list[int] = []
    for name, parent, offset, turn in zip(NAMES, PARENTS, offsets, turns, strict=True):
        nodes.append(
            glb.add("nodes", name=name, translation=offset.tolist(), rotation=turn.tolist())
        )
        if parent >= 0:
            glb.document["nodes"][nodes[parent]].setdefault("children", []).append(nodes[-1])
    return nodes


def _add_mesh(glb: Glb, person: int, rig: Humanoid, skin: Skin, travel: np.ndarray) -> int:
    """`travel` is `(2, 3)`: the least and greatest place of the hips."""
    name = f"Person {person}"
    # three.js measures a skin once, and does not draw it while that place is out of view. So eight
    # vertices of no triangle, which stay with the root, span everywhere that the person goes.
    reach = _REACH * rig.size
    corners = np.array(list(product(*zip(travel[0] - reach, travel[1] + reach, strict=True))))
    extra = corners, *(np.tile(row, (8, 1)) for row in (UP, (len(NAMES), 0, 0, 0), (1, 0, 0, 0)))
    skin = Skin._make([*map(np.vstack, zip(skin, extra, strict=False)), skin.triangles])
    colour = colorsys.hsv_to_rgb((0.58 + person * _HUE_STEP) % 1, 0.75, 0.7)
    surface = {"baseColorFactor": [*colour, 1], "metallicFactor": 0, "roughnessFactor": 0.7}
    primitive = {
        "attributes": {
            "POSITION": glb.array(skin.vertices, target=VERTICES),
            "NORMAL": glb.array(skin.normals, target=VERTICES),
            "JOINTS_0": glb.array(skin.bones, "|u1", VERTICES),
            "WEIGHTS_0": glb.array(skin.weights, target=VERTICES),
        },
        "indices": glb.array(skin.triangles.ravel(), "<u2", INDICES),
        "material": glb.add("materials", name=name, pbrMetallicRoughness=surface),
    }
    return glb.add("meshes", name=name, primitives=[primitive])


def _animate_bones(
    glb: Glb, bones: list[int], rig: Humanoid, keyframes: Keyframes
) -> Generator[None, None, np.ndarray]:
    """Returns the least and greatest place of the hips."""
    count, done, low, high = keyframes.total, 0, np.full(3, np.inf), np.full(3, -np.inf)
    clock, travel = glb.reserve((count,)), glb.reserve((count, 3))
    rotations = {row: glb.reserve((count, 4)) for row in sorted(set(_LIKE))}
    _add_channel(glb, bones[0], "translation", clock, travel)
    for bone, row in zip(bones, _LIKE, strict=True):
        _add_channel(glb, bone, "rotation", clock, rotations[row])

    bounds: dict[str, Any] = glb.document["accessors"][clock]
    for times, poses in keyframes.chunks:
        hips, turns = rig.pose(*positions_and_turns(poses))
        turns = fingers.with_ends(turns, end_turns(poses))
        local = _xyzw(q.unit(relative_to(q.multiply(turns, _AXES), PARENTS)))
        glb.fill(clock, times, done)
        glb.fill(travel, hips, done)
        for bone, accessor in rotations.items():
            glb.fill(accessor, local[:, bone], done)
        bounds.setdefault("min", [float(times[0])])
        bounds["max"] = [float(times[-1])]
        done, low, high = done + len(times), np.fmin(low, hips.min(0)), np.fmax(high, hips.max(0))
        yield
    return np.array([low, high])


def _add_channel(
    glb: Glb, node: int, path: str, times: int, values: int, interpolation: str = "LINEAR"
) -> None:
    animation = glb.document["animations"][0]
    target = {"node": node, "path": path}
    animation["channels"].append({"sampler": len(animation["samplers"]), "target": target})
    animation["samplers"].append({"input": times, "output": values, "interpolation": interpolation})


def _xyzw(turns: np.ndarray) -> np.ndarray:
    return np.roll(turns, -1, axis=-1)
