"""The one table of other trackers' and data sets' joints, and the way to and from each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from bonecast.geometry import rotations as q
from bonecast.scene.body import Body, with_head
from bonecast.scene.bone_rotations import orientations
from bonecast.scene.camera import Camera
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, SIDES, checked_poses
from bonecast.system.errors import BonecastError

_Offset = tuple[float, float, float]
_Mixture = Mapping[str, float]
"""A point as a weighted sum of named points."""


class Rule(NamedTuple):
    """Where another layout's point lies."""

    joint: str
    towards: str | None = None  # it lies `share` of the way to this joint
    share: float = 1 / 3
    offset: _Offset = (0, 0, 0)  # metres, in the rest pose of the joint's bone
    in_fist: _Offset | None = None  # the offset while that hand is closed
    bone: str | None = None  # the bone that turns the offset, if not the joint's own


def _beside(side: str, joint: str, out: float, up: float, forward: float) -> Rule:
    return Rule(joint, offset=(out if side == "left" else -out, up, forward))


def _side_points(side: str) -> dict[str, Rule]:
    hand, foot = f"{side}_hand", f"{side}_foot"
    folded, tucked = (_beside(side, hand, 0.01, -0.04, forward).offset for forward in (0, 0.025))
    return {
        "eye": _beside(side, "head", 0.032, 0.01, 0.08),
        "eye_inner": _beside(side, "head", 0.017, 0.01, 0.08),
        "eye_outer": _beside(side, "head", 0.046, 0.01, 0.073),
        "ear": _beside(side, "head", 0.075, 0, -0.01),
        "mouth": _beside(side, "head", 0.025, -0.06, 0.085),
        "collar": Rule("neck", f"{side}_shoulder"),
        "tip": _beside(side, hand, 0.09, 0, 0)._replace(in_fist=folded),
        "thumb": _beside(side, hand, 0.01, 0, 0.05)._replace(in_fist=tucked),
        "index": _beside(side, hand, 0.01, 0, 0.025),
        "pinky": _beside(side, hand, 0.01, 0, -0.025),
        "heel": Rule(f"{side}_ankle", offset=(0, -0.05, -0.06), bone=foot),
        "big_toe": _beside(side, foot, -0.02, 0, 0.05),
        "small_toe": _beside(side, foot, 0.03, 0, 0.02),
    }


_POINTS = {
    **{joint: Rule(joint) for joint in JOINTS},
    **{f"{side}_{name}": rule for side in SIDES for name, rule in _side_points(side).items()},
    "nose": Rule("head", offset=(0, -0.025, 0.11)),
    "crown": Rule("head", offset=(0, 0.11, 0)),
    "upper_neck": Rule("neck", "head"),
    "upper_chest": Rule("chest", "neck"),
    "navel": Rule("chest", "pelvis"),
    "mid_shoulder": Rule("left_shoulder", "right_shoulder", 0.5),
    "mid_hip": Rule("left_hip", "right_hip", 0.5),
}
"""Every point of any layout, by a name of our own."""


def _along_trunk(share: float) -> _Mixture:
    """So far from between the hips to between the shoulders."""
    ends = {"hip": (1 - share) / 2, "shoulder": share / 2}
    return {f"{side}_{end}": weight for end, weight in ends.items() for side in SIDES}


_STAND_INS: dict[str, list[_Mixture]] = {
    "pelvis": [_along_trunk(0.19)],
    "chest": [_along_trunk(0.56)],
    "neck": [_along_trunk(1.12)],
    "head": [{"left_ear": 0.5, "right_ear": 0.5}, {"crown": 0.62, "neck": 0.38}],
    **{f"{side}_hand": [{f"{side}_index": 0.5, f"{side}_pinky": 0.5}] for side in SIDES},
    **{
        f"{side}_foot": [
            {f"{side}_big_toe": 0.5, f"{side}_small_toe": 0.34, f"{side}_heel": 0.16},
            {f"{side}_big_toe": 0.8, f"{side}_heel": 0.2},
        ]
        for side in SIDES
    },
}
"""Where our joints lie in a layout that lacks them, best first, by the rest pose's proportions."""


def _layout(names: str, spelling: str = "{side}_{name}") -> dict[str, str]:
    """From words like `Name=point`, or just `point`, each name and its key in `_POINTS`.

    `L:` or `R:` in front of a word stands for a side, and `LR:` for the left and then the right.
    After a colon, words that commas join go together.
    """
    layout = {}
    for word in names.split():
        letters, _, group = word.rpartition(":")
        for side in [SIDES["lr".index(letter)] for letter in letters.lower()] or [""]:
            for name, _, point in (entry.partition("=") for entry in group.split(",")):
                spelt = spelling.format(side=side, Side=side.title(), S=side[:1].upper(), name=name)
                key = point or name.lower()
                layout[spelt if side else name] = f"{side}_{key}" if side else key
    return layout


_KINECT_LIMBS = "LR:Shoulder,Elbow,Wrist,Hand LR:Hip,Knee,Ankle,Foot"
_AZURE = _layout(
    "pelvis spine_navel=navel spine_chest=chest neck "
    "LR:clavicle=collar,shoulder,elbow,wrist,hand,handtip=tip,thumb LR:hip,knee,ankle,foot "
    "head nose LR:eye,ear",
    "{name}_{side}",
)
_COCO = "Nose LR:Eye LR:Ear LR:Shoulder LR:Elbow LR:Wrist LR:Hip LR:Knee LR:Ankle"
_OPENPOSE = "Nose Neck=mid_shoulder RL:Shoulder,Elbow,Wrist {}RL:Hip,Knee,Ankle"

LAYOUTS: dict[str, dict[str, str]] = {
    "v1": _layout(
        f"HipCenter=pelvis Spine=chest ShoulderCenter=neck Head {_KINECT_LIMBS}", "{name}{Side}"
    ),
    "v2": _layout(
        f"SpineBase=pelvis SpineMid=chest Neck=upper_neck Head {_KINECT_LIMBS} "
        "SpineShoulder=neck LR:HandTip=tip,Thumb",
        "{name}{Side}",
    ),
    "azure": {name.upper(): point for name, point in _AZURE.items()},
    "coco17": _layout(_COCO.lower()),
    "halpe26": _layout(
        f"{_COCO} Head=crown Neck Hip=mid_hip LR:BigToe=big_toe LR:SmallToe=small_toe LR:Heel",
        "{S}{name}",
    ),
    "body25": _layout(
        _OPENPOSE.format("MidHip=mid_hip ")
        + " RL:Eye RL:Ear LR:BigToe=big_toe,SmallToe=small_toe,Heel",
        "{S}{name}",
    ),
    "mediapipe33": _layout(
        "nose LR:eye_inner,eye,eye_outer LR:ear mouth_left=left_mouth mouth_right=right_mouth "
        "LR:shoulder LR:elbow LR:wrist LR:pinky LR:index LR:thumb LR:hip LR:knee LR:ankle "
        "LR:heel LR:foot_index=big_toe"
    ),
    "smpl24": _layout(
        "pelvis LR:hip spine1=navel LR:knee spine2=chest LR:ankle spine3=upper_chest LR:foot neck "
        "LR:collar head LR:shoulder LR:elbow LR:wrist LR:hand"
    ),
    "ros18": _layout(_OPENPOSE.format("") + " LR:Eye LR:Ear", "{S}{name}"),
}
"""For each layout, its own names in its order, and the point that each stands for."""


class Skeleton(Protocol):
    """A `Body`, or anything else with its three arrays."""

    @property
    def positions(self) -> np.ndarray: ...
    @property
    def confidence(self) -> np.ndarray: ...
    @property
    def seen(self) -> np.ndarray: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class Keypoints:
    """One person in another layout. Rows follow `joints`.

    Attributes:
        joints: The layout's names, in its order.
        positions: `(n, 3)`, in the body's own axes and metres.
        confidence: `(n,)`. A derived point has that of the joint that it is derived from.
        seen: `(n,)`, true where the camera sees the joint. False for a derived point.
        derived: `(n,)`, true where Bonecast does not estimate the point, but places it by rule.
        pixels: `(n, 2)`, column and row in the depth image, or None if there is no camera.
    """

    joints: tuple[str, ...]
    positions: np.ndarray
    confidence: np.ndarray
    seen: np.ndarray
    derived: np.ndarray
    pixels: np.ndarray | None = None


def as_keypoints(body: Skeleton, layout: str, camera: Camera | None = None) -> Keypoints:
    """A body in one of `LAYOUTS`, such as "coco17", "halpe26", "body25", "mediapipe33", "smpl24".

    Args:
        camera: One in whose axes the body is, for `pixels`.
    """
    rules = [_POINTS[point] for point in _checked(layout).values()]
    pose = checked_poses(body.positions)
    turns, fists = orientations(pose), []
    if isinstance(body, Body):  # these two read the depth image, so only where they matter
        if any(rule.joint == "head" and any(rule.offset) for rule in rules):
            turns = with_head(turns, body.head_orientation)
        if any(rule.in_fist for rule in rules):
            fists = [f"{s}_hand" for s, c in zip(SIDES, body.hands_closed, strict=True) if c > 0.5]
    named = [(r.joint, r.towards or r.joint, r.bone or r.joint) for r in rules]
    anchors, goals, bones = np.array([[*map(JOINTS.index, names)] for names in named]).T
    shares = np.array([rule.share for rule in rules])
    offsets = np.array([(r.joint in fists and r.in_fist) or r.offset for r in rules])
    shifted = offsets.any(axis=1)
    positions = pose[anchors] + (pose[goals] - pose[anchors]) * shares[:, None]
    positions[shifted] += q.rotate(turns[bones[shifted]], offsets[shifted])
    derived = shifted | (goals != anchors)
    equals = np.where(shares == 0.5, goals, anchors)  # a midpoint is as unsure as either end
    return Keypoints(
        joints=tuple(LAYOUTS[layout]),
        positions=positions,
        confidence=np.minimum(body.confidence[anchors], body.confidence[equals]),
        seen=body.seen[anchors] & ~derived,
        derived=derived,
        pixels=camera.pixels_of(positions) if camera else None,
    )


class Reading:
    """How our joints follow from some points, which need not be all of their layout's.

    Args:
        points: For each given point, its key in `_POINTS`, or None if it is of no use.

    Attributes:
        rows: For each of our joints that is among the points, its place there.
        used: The places of all the points that matter.
    """

    def __init__(self, points: Sequence[str | None]) -> None:
        places = {point: at for at, point in enumerate(points) if point}
        self.rows = {n: places[joint] for n, joint in enumerate(JOINTS) if joint in places}
        self._mixtures = [
            (JOINTS.index(joint), [places[point] for point in mixture], list(mixture.values()))
            for joint, mixtures in _STAND_INS.items()
            for mixture in mixtures
            if joint not in places and mixture.keys() <= places.keys()
        ]
        self.used = sorted({*self.rows.values(), *(at for m in self._mixtures for at in m[1])})

    def poses(self, points: np.ndarray) -> np.ndarray:
        """`(..., 20, 3)` from `(..., n, 3)`. A point at exactly (0, 0, 0) stands in for nothing."""
        poses = np.full((*points.shape[:-2], JOINT_COUNT, 3), np.nan)
        poses[..., list(self.rows), :] = points[..., list(self.rows.values()), :]
        for joint, places, weights in self._mixtures:
            parts, best = points[..., places, :], poses[..., joint, :]
            is_wanted = np.isnan(best).any(axis=-1) & parts.any(axis=-1).all(axis=-1)
            poses[..., joint, :] = np.where(is_wanted[..., None], weights @ parts, best)
        return poses


READINGS = {name: Reading(list(layout.values())) for name, layout in LAYOUTS.items()}


def from_keypoints(positions: ArrayLike | Keypoints, layout: str) -> np.ndarray:
    """`(..., n, 3)` points in one of `LAYOUTS` as `(..., 20, 3)`, in the same axes and unit.

    A joint that the layout lacks is placed by rule from its other points, or else is NaN. So is a
    point at exactly (0, 0, 0), which is how many trackers write one that they lost.
    """
    count = len(_checked(layout))
    given = np.asarray(
        positions.positions if isinstance(positions, Keypoints) else positions, float
    )
    if given.shape[-2:] != (count, 3):
        raise BonecastError(
            f"the positions have shape {given.shape}; give (..., {count}, 3) "
            f"for `layout={layout!r}`"
        )
    is_lost = np.asarray(~given.any(axis=-1))
    if layout == "smpl24":  # whose poses are often centred on the pelvis
        is_lost[..., 0] &= is_lost[..., 1]
    is_lost |= ~np.isfinite(given).all(axis=-1)
    return READINGS[layout].poses(np.where(is_lost[..., None], np.nan, given))


def _checked(layout: str) -> dict[str, str]:
    if layout not in LAYOUTS:
        raise BonecastError(f"no layout is called {layout!r}; give one of {', '.join(LAYOUTS)}")
    return LAYOUTS[layout]
