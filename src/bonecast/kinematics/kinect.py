"""To and from the joint order, axes and unit of each of Microsoft's three trackers."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from bonecast.geometry import rotations as q
from bonecast.scene.body import Body, with_head
from bonecast.scene.bone_rotations import orientations
from bonecast.scene.skeleton import FORWARD, JOINTS, LEFT, SIDES, UP, checked_poses
from bonecast.system.errors import BonecastError

KinectLayout = Literal["v1", "v2", "azure"]
HAND_UNKNOWN, HAND_OPEN, HAND_CLOSED = 0, 2, 3  # Kinect v2's `HandState`


class Skeleton(Protocol):
    """A `Body`, or anything else with its three arrays."""

    @property
    def positions(self) -> np.ndarray: ...
    @property
    def confidence(self) -> np.ndarray: ...
    @property
    def seen(self) -> np.ndarray: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class KinectBody:
    """One person as a Kinect SDK gives them. Rows follow `joints`.

    Attributes:
        joints: The SDK's names, in its order.
        positions: `(n, 3)`. Kinect v1 and v2: metres, with x to the camera's left, y up and z
            forward. Azure Kinect: millimetres, with x right, y down and z forward.
        confidence: `(n,)`. A derived joint has that of the joint that it is derived from.
        seen: `(n,)`, the SDKs' tracked against inferred. False for a derived joint.
        derived: `(n,)`, true where Bonecast does not estimate the joint, but places it by rule.
        orientations: For Azure Kinect, `(32, 4)` as w, x, y, z, each in the SDK's own axes for
            that joint. Otherwise None.
        hand_states: `(2,)`, left then right, as Kinect v2's `HandState`: 0 for unknown, 2 for open
            and 3 for closed.
    """

    joints: tuple[str, ...]
    positions: np.ndarray
    confidence: np.ndarray
    seen: np.ndarray
    derived: np.ndarray
    orientations: np.ndarray | None
    hand_states: np.ndarray


class _Rule(NamedTuple):
    """Where another tracker's joint lies."""

    joint: str
    towards: str | None = None  # it lies a third of the way to this joint
    offset: tuple[float, float, float] = (0, 0, 0)  # metres, in the rest pose of the joint's bone
    in_fist: tuple[float, float, float] | None = None  # the offset while that hand is closed


def _outwards(side: str, out: float, up: float, forward: float) -> tuple[float, float, float]:
    return out if side == "left" else -out, up, forward


def _fingers(side: str) -> tuple[_Rule, _Rule]:
    """The hand's tip, and the thumb."""
    tip, thumb = _outwards(side, 0.09, 0, 0), _outwards(side, 0.01, 0, 0.05)
    folded, tucked = _outwards(side, 0.01, -0.04, 0), _outwards(side, 0.01, -0.04, 0.025)
    return _Rule(f"{side}_hand", None, tip, folded), _Rule(f"{side}_hand", None, thumb, tucked)


_ARM, _LEG = ("shoulder", "elbow", "wrist", "hand"), ("hip", "knee", "ankle", "foot")
_LIMBS = {
    f"{name.title()}{side.title()}": _Rule(f"{side}_{name}")
    for limb in (_ARM, _LEG)
    for side in SIDES
    for name in limb
}
_V1 = {
    "HipCenter": _Rule("pelvis"),
    "Spine": _Rule("chest"),
    "ShoulderCenter": _Rule("neck"),
    "Head": _Rule("head"),
    **_LIMBS,
}
_V2 = {
    "SpineBase": _Rule("pelvis"),
    "SpineMid": _Rule("chest"),
    "Neck": _Rule("neck", towards="head"),
    "Head": _Rule("head"),
    **_LIMBS,
    "SpineShoulder": _Rule("neck"),
    **{
        f"{name}{side.title()}": rule
        for side in SIDES
        for name, rule in zip(("HandTip", "Thumb"), _fingers(side), strict=True)
    },
}


def _azure() -> list[tuple[str, _Rule, str, np.ndarray, np.ndarray]]:
    """Each joint's name and rule, the bone that turns it, and its x and y axes in the rest pose."""
    trunk = UP, FORWARD
    joints = [
        ("PELVIS", _Rule("pelvis"), "pelvis", *trunk),
        ("SPINE_NAVEL", _Rule("chest", towards="pelvis"), "chest", *trunk),
        ("SPINE_CHEST", _Rule("chest"), "neck", *trunk),
        ("NECK", _Rule("neck"), "head", *trunk),
    ]
    for side, sign in zip(SIDES, (1, -1), strict=True):
        shoulder, elbow, wrist, hand = (f"{side}_{name}" for name in _ARM)
        arm, palm = (LEFT, sign * FORWARD), (LEFT, sign * UP)
        tip, thumb = _fingers(side)
        joints += [
            (f"CLAVICLE_{side}", _Rule("neck", towards=shoulder), shoulder, *arm),
            (f"SHOULDER_{side}", _Rule(shoulder), elbow, *arm),
            (f"ELBOW_{side}", _Rule(elbow), wrist, *arm),
            (f"WRIST_{side}", _Rule(wrist), hand, *palm),
            (f"HAND_{side}", _Rule(hand), hand, *palm),
            (f"HANDTIP_{side}", tip, hand, *palm),
            (f"THUMB_{side}", thumb, hand, *arm),
        ]
    for side, sign in zip(SIDES, (1, -1), strict=True):
        hip, knee, ankle, foot = (f"{side}_{name}" for name in _LEG)
        leg = sign * UP, sign * FORWARD
        joints += [
            (f"HIP_{side}", _Rule(hip), knee, *leg),
            (f"KNEE_{side}", _Rule(knee), ankle, *leg),
            (f"ANKLE_{side}", _Rule(ankle), foot, *leg),
            (f"FOOT_{side}", _Rule(foot), foot, sign * FORWARD, -sign * UP),
        ]
    face: dict[str, tuple[float, float, float]] = {"HEAD": (0, 0, 0), "NOSE": (0, -0.025, 0.11)}
    for side in SIDES:
        face[f"EYE_{side}"] = _outwards(side, 0.032, 0.01, 0.08)
        face[f"EAR_{side}"] = _outwards(side, 0.075, 0, -0.01)
    return joints + [(name, _Rule("head", offset=at), "head", *trunk) for name, at in face.items()]


_AZURE = _azure()
_AZURE_BONES = [JOINTS.index(bone) for _, _, bone, _, _ in _AZURE]
_AZURE_AXES = q.from_matrix(np.array([np.stack([x, y, q.cross(x, y)], 1) for *_, x, y in _AZURE]))
AZURE_JOINTS = tuple(name.upper() for name, *_ in _AZURE)
_AZURE_FACE = slice(AZURE_JOINTS.index("HEAD"), None)

_LAYOUTS: dict[KinectLayout, tuple[dict[str, _Rule], tuple[int, int, int]]] = {
    "v1": (_V1, (-1, -1, 1)),
    "v2": (_V2, (-1, -1, 1)),
    "azure": ({name.upper(): rule for name, rule, *_ in _AZURE}, (1000, 1000, 1000)),
}
KINECT_JOINTS = {layout: tuple(rules) for layout, (rules, _) in _LAYOUTS.items()}
"""Each SDK's joint names, in its order."""
KINECT_ROWS = {
    layout: [list(rules.values()).index(_Rule(joint)) for joint in JOINTS]
    for layout, (rules, _) in _LAYOUTS.items()
}
"""For each of `JOINTS`, its row in each SDK's order."""


def as_kinect(body: Skeleton, layout: KinectLayout) -> KinectBody:
    """A body, in the camera's axes, as Kinect "v1", "v2" or "azure" would give it."""
    rules, scale = _LAYOUTS[_checked(layout)]
    pose = checked_poses(body.positions)
    bones = turns = orientations(pose)
    hands, is_azure = np.full(2, np.nan), layout == "azure"
    if isinstance(body, Body):
        hands = body.hands_closed
        turns = with_head(bones, body.head_orientation) if is_azure else bones
    states = np.select([hands > 0.5, hands <= 0.5], [HAND_CLOSED, HAND_OPEN], HAND_UNKNOWN)
    fists = [f"{side}_hand" for side, s in zip(SIDES, states, strict=True) if s == HAND_CLOSED]
    anchors = np.array([JOINTS.index(rule.joint) for rule in rules.values()])
    goals = np.array([JOINTS.index(rule.towards or rule.joint) for rule in rules.values()])
    offsets = np.array([(r.joint in fists and r.in_fist) or r.offset for r in rules.values()])
    shifted = offsets.any(axis=1)
    positions = pose[anchors] + (pose[goals] - pose[anchors]) / 3
    positions[shifted] += q.rotate(turns[anchors[shifted]], offsets[shifted])
    derived = shifted | (goals != anchors)
    azure_turns = bones[_AZURE_BONES]
    azure_turns[_AZURE_FACE] = turns[_AZURE_BONES[_AZURE_FACE]]
    return KinectBody(
        joints=tuple(rules),
        positions=positions * scale,
        confidence=body.confidence[anchors],
        seen=body.seen[anchors] & ~derived,
        derived=derived,
        orientations=q.multiply(azure_turns, _AZURE_AXES) if is_azure else None,
        hand_states=states,
    )


def from_kinect(positions: ArrayLike | KinectBody, layout: KinectLayout) -> np.ndarray:
    """A Kinect's joints as `(..., 20, 3)` metres in our order and axes: `as_kinect` undone.

    Args:
        positions: `(..., joints, 3)` as the SDK gives them; see `KinectBody`. A joint at exactly
            (0, 0, 0), which is how the SDKs write one that they lost, becomes NaN.
        layout: "v1", "v2" or "azure".
    """
    rules, scale = _LAYOUTS[_checked(layout)]
    given = positions.positions if isinstance(positions, KinectBody) else positions
    joints = np.asarray(given, dtype=float)
    if joints.shape[-2:] != (len(rules), 3):
        raise BonecastError(
            f"the positions have shape {joints.shape}; give (..., {len(rules)}, 3) "
            f"for `layout={layout!r}`"
        )
    poses = joints[..., KINECT_ROWS[layout], :] / scale
    poses[~(poses.any(axis=-1) & np.isfinite(poses).all(axis=-1))] = np.nan
    return poses


def _checked(layout: KinectLayout) -> KinectLayout:
    if layout not in _LAYOUTS:
        raise BonecastError(f"no Kinect is called {layout!r}; give one of {', '.join(_LAYOUTS)}")
    return layout
