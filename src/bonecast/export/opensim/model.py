"""OpenSim's axes, a simple model with markers, and how to stand a model where somebody starts."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple, Self
from xml.etree.ElementTree import Element

import numpy as np

from bonecast.export.opensim.elements import as_text, document, element, object_set, read_xml
from bonecast.geometry.rotations import Y, matrix_about
from bonecast.scene.skeleton import FORWARD, JOINTS, LEFT, SIDES, UP, both
from bonecast.system.errors import BonecastError

FROM_REST = np.array([FORWARD, UP, -LEFT])
"""Takes a direction from the rest pose's axes to OpenSim's."""
_HIPS = both("hip")


class Start(NamedTuple):
    """Axes on the floor under a person's first pose, with x the way that they face.

    Attributes:
        origin: `(3,)` in the world.
        heading: Degrees about y from the world's axes to these.
    """

    origin: np.ndarray
    heading: float

    @classmethod
    def under(cls, pose: np.ndarray) -> Self:
        """From `(20, 3)` in world space."""
        left, right = pose[_HIPS]
        x, _, z = right - left
        return cls((left + right) / 2 * (1, 0, 1), float(np.degrees(np.arctan2(x, z))))

    def from_world(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ matrix_about(Y, self.heading)


SUFFIXES = dict(zip(SIDES, ("_l", "_r"), strict=True))
# Each limb's body has its origin at the joint that it hangs from.
_ORIGINS = {
    "shoulder": "humerus",
    "elbow": "ulna",
    "wrist": "hand",
    "hip": "femur",
    "knee": "tibia",
    "ankle": "talus",
    "foot": "toes",
}
# Metres, on an unscaled adult: above the hips, and from the torso's origin in the lower back.
_ABOVE_HIPS = {"pelvis": 0.09, "chest": 0.29}
_OUR_SPINE = (0.18, 0.41)  # the range of the first of those over the second
_ON_TORSO = {
    "neck": (0.02, 0.44, 0),
    "head": (0.06, 0.65, 0),
    "left_shoulder": (0.02, 0.37, -0.17),
    "right_shoulder": (0.02, 0.37, 0.17),
}


class Marker(NamedTuple):
    body: str
    location: tuple[float, ...]


def has_our_spine(pose: np.ndarray) -> bool:
    """Whether `pelvis` and `chest` lie where ours do. Each Kinect has them elsewhere."""
    spine = pose[[JOINTS.index(joint) for joint in _ABOVE_HIPS]]
    pelvis, chest = np.linalg.norm(spine - pose[both("hip")].mean(axis=0), axis=1)
    return bool(_OUR_SPINE[0] * chest < pelvis < _OUR_SPINE[1] * chest)


def markers_on(
    bodies: Collection[str], between_hips: np.ndarray, *, with_spine: bool
) -> dict[str, Marker]:
    """A marker for each joint whose body the model has.

    Args:
        between_hips: `(3,)` in the frame of the model's pelvis.
        with_spine: Include `pelvis` and `chest`.
    """
    x, y, z = between_hips.tolist()
    spine = _ABOVE_HIPS if with_spine else {}
    markers = {joint: Marker("pelvis", (x, y + up, z)) for joint, up in spine.items()}
    markers |= {joint: Marker("torso", place) for joint, place in _ON_TORSO.items()}
    for side, suffix in SUFFIXES.items():
        for joint, body in _ORIGINS.items():
            if body + suffix in bodies:
                markers[f"{side}_{joint}"] = Marker(body + suffix, (0, 0, 0))
    return {joint: marker for joint, marker in markers.items() if marker.body in bodies}


Vector = tuple[float, float, float]
_X, _Y, _Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)
_FREE = None


class _Body(NamedTuple):
    """A body on the right side or in the middle, and the joint that it hangs from.

    Attributes:
        place: The joint, in the parent's frame.
        mass: Kilograms.
        centre, radii: Of the ellipsoid that gives the body's looks and inertia.
        angles: Each coordinate's axis, and its limits in degrees, in the order of the rotations.
    """

    parent: str
    joint: str
    place: Vector
    mass: float
    centre: Vector
    radii: Vector
    angles: dict[str, tuple[Vector, tuple[int, int] | None]]


def _ball(*names: str) -> dict[str, tuple[Vector, tuple[int, int] | None]]:
    return {name: (axis, _FREE) for name, axis in zip(names, (_Z, _X, _Y), strict=True)}


HIP: Vector = (-0.07, -0.07, 0.085)
"""The right hip in the pelvis's frame, whose origin is between the front tips of the hip bones."""
_TRAVEL = {"pelvis_tx": _X, "pelvis_ty": _Y, "pelvis_tz": _Z}
_STANDING_PELVIS = 0.95
# fmt: off
_TRUNK = {
    "pelvis": _Body("ground", "ground_pelvis", (0, 0, 0), 11.5, (-0.07, 0, 0), (0.1, 0.11, 0.15),
                    _ball("pelvis_tilt", "pelvis_list", "pelvis_rotation")),
    "torso": _Body("pelvis", "back", (-0.09, 0.08, 0), 28, (0.02, 0.24, 0), (0.11, 0.25, 0.16),
                   _ball("lumbar_extension", "lumbar_bending", "lumbar_rotation")),
}
_LIMBS = {
    "femur": _Body("pelvis", "hip", HIP, 9, (0, -0.2, 0), (0.07, 0.21, 0.07),
                   _ball("hip_flexion", "hip_adduction", "hip_rotation")),
    "tibia": _Body("femur", "knee", (0, -0.41, 0), 3.5, (0, -0.2, 0), (0.05, 0.21, 0.05),
                   {"knee_angle": ((0, 0, -1), (0, 170))}),
    "talus": _Body("tibia", "ankle", (0, -0.42, 0), 1.1, (0.04, -0.04, 0), (0.11, 0.035, 0.045),
                   {"ankle_angle": (_Z, (-80, 60))}),
    "toes": _Body("talus", "mtp", (0.14, -0.05, 0), 0.2, (0.02, 0, 0), (0.04, 0.02, 0.045), {}),
    "humerus": _Body("torso", "acromial", (0.02, 0.37, 0.17), 2, (0, -0.14, 0), (0.04, 0.15, 0.04),
                     _ball("arm_flex", "arm_add", "arm_rot")),
    "ulna": _Body("humerus", "elbow", (0, -0.29, 0), 1.2, (0, -0.12, 0), (0.035, 0.13, 0.035),
                  {"elbow_flex": (_Z, (0, 170))}),
    "hand": _Body("ulna", "wrist", (0, -0.25, 0), 0.45, (0, -0.07, 0), (0.04, 0.08, 0.02), {}),
}
# fmt: on
_HEAD = ((0.06, 0.63, 0), (0.1, 0.12, 0.08))


def simple_model() -> Element:
    """Bones and joints with no muscles, and names and signs as in Rajagopal's model."""
    bodies = dict(_TRUNK)
    for suffix in SUFFIXES.values():
        bodies |= {name + suffix: _sided(body, suffix) for name, body in _LIMBS.items()}
    return document(
        element(
            "Model",
            "bonecast",
            object_set("BodySet", (_body(*pair) for pair in bodies.items()), "bodyset"),
            object_set("JointSet", (_joint(*pair) for pair in bodies.items()), "jointset"),
            credits="Written by Bonecast, for kinematics. Masses and inertias are rough.",
            length_units="meters",
        )
    )


def read_model(path: Path) -> Element:
    """The document in an `.osim` file, if our markers fit it."""
    root = read_xml(path)
    if root.find("Model") is None:
        raise BonecastError(f"{path} holds no model; give an OpenSim .osim file")
    if root.find("Model/JointSet/objects/*/frames") is None:
        raise BonecastError(f"{path} is in an old format; open it in OpenSim 4, and save it again")
    legs = [f"{body}{suffix}" for body in ("femur", "tibia", "talus") for suffix in ("_r", "_l")]
    if missing := [name for name in ("pelvis", "torso", *legs) if name not in body_names(root)]:
        raise BonecastError(
            f"{path} has no body called {missing[0]}; give a model whose bodies are named as in "
            "gait2392 or Rajagopal's"
        )
    for body in ("pelvis", "torso", "femur_r", "femur_l"):
        _hanging(root, body)
    return root


def body_names(root: Element) -> list[str]:
    return [body.attrib["name"] for body in root.iterfind("Model/BodySet/objects/Body")]


def between_hips(root: Element) -> np.ndarray:
    """The middle of the hip joints, in the pelvis's frame."""
    hips = (_hanging(root, f"femur{suffix}")[1] for suffix in SUFFIXES.values())
    return np.array([hip.findtext("translation", "0 0 0").split() for hip in hips], float).mean(0)


def back_flexion(root: Element) -> str | None:
    """The first coordinate of the joint under the torso, which by custom bends it forwards."""
    coordinate = _hanging(root, "torso")[0].find("coordinates/Coordinate")
    return None if coordinate is None else coordinate.get("name")


def stand_at(root: Element, start: Start) -> None:
    """Move the axes of the pelvis's coordinates to `start`, and free those of their limits."""
    joint, frame = _hanging(root, "pelvis")
    _set(frame, "translation", tuple(start.origin.tolist()))
    _set(frame, "orientation", (0, math.radians(start.heading), 0))
    for coordinate in joint.iterfind("coordinates/Coordinate"):
        _set(coordinate, "clamped", False)


def _hanging(root: Element, body: str) -> tuple[Element, Element]:
    """The joint that a body hangs from, and that joint's frame on the parent."""
    for joint in root.iterfind("Model/JointSet/objects/*"):
        frames = {frame.get("name"): frame for frame in joint.iterfind("frames/*")}
        parent, child = (
            frames.get(_last_name(joint, f"socket_{end}_frame")) for end in ("parent", "child")
        )
        if parent is not None and child is not None and _last_name(child, "socket_parent") == body:
            return joint, parent
    raise BonecastError(
        f"the model's {body} hangs from no joint with offset frames; give a model built like "
        "gait2392 or Rajagopal's"
    )


def _last_name(owner: Element, socket: str) -> str:
    return owner.findtext(socket, "").strip().rpartition("/")[2]


def _set(owner: Element, key: str, value: object) -> None:
    if (field := owner.find(key)) is None:
        owner.append(field := Element(key))
    field.text = as_text(value)


def _sided(body: _Body, suffix: str) -> _Body:
    sign = 1 if suffix == "_r" else -1
    x, y, z = body.place
    return body._replace(
        parent=body.parent + ("" if body.parent in _TRUNK else suffix),
        joint=body.joint + suffix,
        place=(x, y, sign * z),
        angles={
            name + suffix: ((sign * axis[0], sign * axis[1], axis[2]), limits)
            for name, (axis, limits) in body.angles.items()
        },
    )


def _body(name: str, body: _Body) -> Element:
    squares = np.square(body.radii)
    shapes = [(body.centre, body.radii), *([_HEAD] if name == "torso" else [])]
    frames = [
        element(
            "PhysicalOffsetFrame",
            f"{name}_shape_{n}",
            element(
                "attached_geometry",
                None,
                element("Ellipsoid", "shape", socket_frame="..", radii=radii),
            ),
            socket_parent="..",
            translation=centre,
        )
        for n, (centre, radii) in enumerate(shapes)
    ]
    return element(
        "Body",
        name,
        element("components", None, *frames),
        mass=body.mass,
        mass_center=body.centre,
        inertia=(*(body.mass / 5 * (squares.sum() - squares)).tolist(), 0, 0, 0),
    )


def _joint(name: str, body: _Body) -> Element:
    is_root = body.parent == "ground"
    above, below = f"{body.parent}_offset", f"{name}_offset"
    parent = "/ground" if is_root else f"/bodyset/{body.parent}"
    frames = element(
        "frames",
        None,
        element("PhysicalOffsetFrame", above, socket_parent=parent, translation=body.place),
        element("PhysicalOffsetFrame", below, socket_parent=f"/bodyset/{name}"),
    )
    sockets = {"socket_parent_frame": above, "socket_child_frame": below}
    if not body.angles:
        return element("WeldJoint", body.joint, frames, **sockets)
    coordinates = [
        element(
            "Coordinate",
            angle,
            range=tuple(map(math.radians, limits or (-360, 360))),
            clamped=limits is not _FREE,
        )
        for angle, (_, limits) in body.angles.items()
    ]
    axes = [
        _axis(f"rotation{n}", angle, axis)
        for n, (angle, (axis, _)) in enumerate(body.angles.items(), start=1)
    ]
    if len(axes) == 1:
        axes += [element("TransformAxis", f"rotation{n}", axis=a) for n, a in ((2, _X), (3, _Y))]
    for n, (shift, axis) in enumerate(_TRAVEL.items(), start=1):
        if is_root:
            rest = _STANDING_PELVIS if axis == _Y else 0
            coordinates.append(element("Coordinate", shift, default_value=rest, range=(-20, 20)))
            axes.append(_axis(f"translation{n}", shift, axis))
        else:
            axes.append(element("TransformAxis", f"translation{n}", axis=axis))
    return element(
        "CustomJoint",
        body.joint,
        element("coordinates", None, *coordinates),
        frames,
        element("SpatialTransform", None, *axes),
        **sockets,
    )


def _axis(name: str, coordinate: str, axis: Vector) -> Element:
    function = element("LinearFunction", "function", coefficients=(1, 0))
    return element("TransformAxis", name, function, coordinates=coordinate, axis=axis)
