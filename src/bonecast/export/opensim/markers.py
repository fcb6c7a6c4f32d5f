"""Where our joints lie on a model whose bodies are named as in gait2392 and Rajagopal's."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from bonecast.scene.skeleton import JOINTS, SIDES, both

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
