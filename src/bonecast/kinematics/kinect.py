"""To and from the joint order, axes and unit of each of Microsoft's three trackers."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from bonecast.geometry import rotations as q
from bonecast.kinematics.layouts import LAYOUTS, Keypoints, Skeleton, as_keypoints, from_keypoints
from bonecast.scene.body import Body, with_head
from bonecast.scene.bone_rotations import orientations
from bonecast.scene.skeleton import FORWARD, JOINTS, LEFT, SIDES, UP
from bonecast.system.errors import BonecastError

KinectLayout = Literal["v1", "v2", "azure"]
HAND_UNKNOWN, HAND_OPEN, HAND_CLOSED = 0, 2, 3  # Kinect v2's `HandState`


@dataclass(frozen=True, kw_only=True, eq=False)
class KinectBody(Keypoints):
    """One person as a Kinect SDK gives them. Rows follow `joints`.

    Attributes:
        positions: `(n, 3)`. Kinect v1 and v2: metres, with x to the camera's left, y up and z
            forward. Azure Kinect: millimetres, with x right, y down and z forward.
        orientations: For Azure Kinect, `(32, 4)` as w, x, y, z, each in the SDK's own axes for
            that joint. Otherwise None.
        hand_states: `(2,)`, left then right, as Kinect v2's `HandState`: 0 for unknown, 2 for open
            and 3 for closed.
    """

    orientations: np.ndarray | None
    hand_states: np.ndarray


def _azure_axes() -> list[tuple[str, np.ndarray, np.ndarray]]:
    """For each joint, the bone that turns it, and its x and y axes in the rest pose."""
    joints = [(bone, UP, FORWARD) for bone in JOINTS[:4]]
    for side, sign in zip(SIDES, (1, -1), strict=True):
        joints += [
            (f"{side}_{bone}", LEFT, sign * FORWARD) for bone in ("shoulder", "elbow", "wrist")
        ]
        joints += [(f"{side}_hand", LEFT, sign * y) for y in (UP, UP, UP, FORWARD)]
    for side, sign in zip(SIDES, (1, -1), strict=True):
        joints += [
            (f"{side}_{bone}", sign * UP, sign * FORWARD) for bone in ("knee", "ankle", "foot")
        ]
        joints.append((f"{side}_foot", sign * FORWARD, -sign * UP))
    return joints + [("head", UP, FORWARD)] * 6


_AZURE = _azure_axes()
_AZURE_BONES = [JOINTS.index(bone) for bone, _, _ in _AZURE]
_AZURE_AXES = q.from_matrix(np.array([np.stack([x, y, q.cross(x, y)], 1) for _, x, y in _AZURE]))
AZURE_JOINTS = tuple(LAYOUTS["azure"])
_AZURE_FACE = slice(AZURE_JOINTS.index("HEAD"), None)

_SCALES = {"v1": (-1, -1, 1), "v2": (-1, -1, 1), "azure": (1000, 1000, 1000)}
KINECTS: tuple[KinectLayout, ...] = get_args(KinectLayout)


def as_kinect(body: Skeleton, layout: KinectLayout) -> KinectBody:
    """A body, in the camera's axes, as Kinect "v1", "v2" or "azure" would give it."""
    points = as_keypoints(body, _checked(layout))
    hands = body.hands_closed if isinstance(body, Body) else np.full(2, np.nan)
    states = np.select([hands > 0.5, hands <= 0.5], [HAND_CLOSED, HAND_OPEN], HAND_UNKNOWN)
    return KinectBody(
        **vars(points) | {"positions": points.positions * _SCALES[layout]},
        orientations=_azure_orientations(body) if layout == "azure" else None,
        hand_states=states,
    )


def _azure_orientations(body: Skeleton) -> np.ndarray:
    bones = orientations(body.positions)
    turns = bones[_AZURE_BONES]
    if isinstance(body, Body):
        turns[_AZURE_FACE] = with_head(bones, body.head_orientation)[_AZURE_BONES[_AZURE_FACE]]
    return q.multiply(turns, _AZURE_AXES)


def from_kinect(positions: ArrayLike | KinectBody, layout: KinectLayout) -> np.ndarray:
    """A Kinect's joints as `(..., 20, 3)` metres in our order and axes: `as_kinect` undone.

    Args:
        positions: `(..., joints, 3)` as the SDK gives them; see `KinectBody`. A joint at exactly
            (0, 0, 0), which is how the SDKs write one that they lost, becomes NaN.
        layout: "v1", "v2" or "azure".
    """
    return from_keypoints(positions, _checked(layout)) / _SCALES[layout]


def _checked(layout: KinectLayout) -> KinectLayout:
    if layout not in KINECTS:
        raise BonecastError(f"no Kinect is called {layout!r}; give one of {', '.join(KINECTS)}")
    return layout
