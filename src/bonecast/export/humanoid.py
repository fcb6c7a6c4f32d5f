"""The humanoid rig of Unity, VRM and Godot, posed from our skeleton."""

from typing import NamedTuple, Self

import numpy as np

from bonecast.geometry import rotations as q
from bonecast.scene.skeleton import FORWARD, JOINTS, REST_POSE, SIDES, UP, both


class Bone(NamedTuple):
    """A bone of the rig.

    Attributes:
        start, end: Our joints. It points from one towards the other, and turns with our bone that
            ends at `end`.
        share: How far from `start` towards `end` it begins, or that for each of x, y and z.
    """

    name: str
    parent: str
    start: str
    end: str
    share: float | tuple[float, float, float] = 0


def _side(side: str) -> list[Bone]:
    title = side.title()
    shoulder, elbow, wrist, hand, hip, knee, ankle, foot = (j for j in JOINTS if side in j)
    return [
        Bone(f"{title}Shoulder", "UpperChest", "neck", shoulder, (0.2, 0.7, 0)),
        Bone(f"{title}UpperArm", f"{title}Shoulder", shoulder, elbow),
        Bone(f"{title}LowerArm", f"{title}UpperArm", elbow, wrist),
        Bone(f"{title}Hand", f"{title}LowerArm", wrist, hand),
        Bone(f"{title}UpperLeg", "Hips", hip, knee),
        Bone(f"{title}LowerLeg", f"{title}UpperLeg", knee, ankle),
        Bone(f"{title}Foot", f"{title}LowerLeg", ankle, foot),
        Bone(f"{title}Toes", f"{title}Foot", ankle, foot, 1),
    ]


HEAD_ROOT = 0.5
"""The share of the way from `neck` to `head`, the head's middle, at which the skull pivots."""

# Many avatars have no UpperChest, and hang its children from Chest. So it turns with Chest, and
# lies close to it.
HUMANOID = (
    Bone("Hips", "", "pelvis", "pelvis"),
    Bone("Spine", "Hips", "pelvis", "chest", 0.4),
    Bone("Chest", "Spine", "chest", "neck"),
    Bone("UpperChest", "Chest", "chest", "neck", 0.25),
    Bone("Neck", "UpperChest", "neck", "head"),
    Bone("Head", "Neck", "neck", "head", HEAD_ROOT),
    *(bone for side in SIDES for bone in _side(side)),
)
NAMES = tuple(bone.name for bone in HUMANOID)
PARENTS = np.array([NAMES.index(bone.parent) if bone.parent else -1 for bone in HUMANOID])

_STARTS = [JOINTS.index(bone.start) for bone in HUMANOID]
_ENDS = [JOINTS.index(bone.end) for bone in HUMANOID]
_SHARES = np.array([np.broadcast_to(bone.share, 3) for bone in HUMANOID])
_SPINE, _CHEST, _NECK = map(NAMES.index, ("Spine", "Chest", "Neck"))
_COLLARS, _ARMS, _THIGHS, _SHINS, _FEET = (
    [NAMES.index(side.title() + name) for side in SIDES]
    for name in ("Shoulder", "UpperArm", "UpperLeg", "LowerLeg", "Foot")
)
_HIPS, _ANKLES = both("hip"), both("ankle")
_MOST_DROP = 0.1  # of a leg's length, up or down. More keeps knees truer, and the hips less so


class Humanoid(NamedTuple):
    """A rig's proportions.

    Attributes:
        places: `(22, 3)`: where each bone begins in a T-pose, in the axes of `REST_POSE`.
    """

    places: np.ndarray

    @classmethod
    def around(cls, rest_pose: np.ndarray) -> Self:
        """The rig that fits `(20, 3)` joints in a T-pose."""
        return cls(rest_pose[_STARTS] + _SHARES * (rest_pose[_ENDS] - rest_pose[_STARTS]))

    @property
    def leg_length(self) -> float:
        bones = np.diff(self.places[[_THIGHS, _SHINS, _FEET]], axis=0)
        return float(np.linalg.norm(bones, axis=-1).sum() / 2)

    @property
    def size(self) -> float:
        """Beside `REST_POSE`, by the legs."""
        return float(np.clip(self.leg_length / Humanoid.around(REST_POSE).leg_length, 0.1, 10))

    def pose(
        self, positions: np.ndarray, turns: np.ndarray, person: "Humanoid | None" = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take a person's rotations, but bend the legs so that the feet go where theirs do.

        Args:
            positions, turns: `(..., 20, 3)` with y up, and `(..., 20, 4)` of their bones.
            person: Their proportions, if not the rig's. Travel is scaled by the length of the legs.

        Returns:
            The place of Hips, `(..., 3)`, and each bone's rotation from rest, `(..., 22, 4)`.
        """
        person, places = person or self, self.places
        scale = self.leg_length / person.leg_length
        ours, theirs = (rig.places[_THIGHS] - rig.places[0] for rig in (self, person))
        pelvis = _pelvis(turns, theirs)
        turns = turns[..., _ENDS, :]
        turns[..., :1, :] = pelvis
        turns[..., [_SPINE], :] = self._aimed(turns, 0, [_SPINE], [_CHEST])
        turns[..., _COLLARS, :] = self._aimed(turns, _NECK, _COLLARS, _ARMS)

        rise = (places[_FEET] - scale * person.places[_FEET]).mean(axis=0) * UP
        hips = scale * positions[..., :1, :] + rise
        hips += q.rotate(pelvis, (scale * theirs - ours).mean(axis=0))
        goals = scale * positions[..., _ANKLES, :] + rise - hips - q.rotate(pelvis, ours)

        thighs = q.rotate(turns[..., _THIGHS, :], places[_SHINS] - places[_THIGHS])
        shins = q.rotate(turns[..., _SHINS, :], places[_FEET] - places[_SHINS])
        goals = np.where(np.isfinite(goals), goals, thighs + shins)
        # Tracked legs seem to stretch and shrink, and a centimetre bends a straight knee by 18
        # degrees. So the hips go down or up until one knee has its own angle, and both feet reach.
        excess = (_length(goals) - _length(thighs + shins)) * -q.unit(goals)[..., 1:2]
        most = _MOST_DROP * self.leg_length
        drop = excess.max(axis=-2, keepdims=True).clip(-most, most) * UP
        knees = thighs + q.rotate(turns[..., _THIGHS, :], FORWARD) * _length(thighs) / 2
        reached = _reach(_length(thighs), _length(shins), goals + drop, knees)
        for bones, old, new in zip((_THIGHS, _SHINS), (thighs, shins), reached, strict=True):
            turns[..., bones, :] = _swung(turns[..., bones, :], old, new)
        return (hips - drop)[..., 0, :], turns

    def _aimed(
        self, turns: np.ndarray, pivot: int, bones: list[int], children: list[int]
    ) -> np.ndarray:
        """Aim bones that begin beside the `pivot` of ours at the joints where ours end."""
        places, own = self.places, turns[..., bones, :]
        wanted = q.rotate(own, places[children] - places[pivot])
        wanted -= q.rotate(turns[..., PARENTS[bones], :], places[bones] - places[pivot])
        return _swung(own, q.rotate(own, places[children] - places[bones]), wanted)


def _pelvis(turns: np.ndarray, hips: np.ndarray) -> np.ndarray:
    """`(..., 1, 4)`: the rotation that best carries both hip joints, `(2, 3)` from the pelvis.

    Ours follows the spine instead, and lets each hip swing by itself.
    """
    wanted, turn = q.rotate(turns[..., _HIPS, :], hips), turns[..., :1, :]
    across = q.unit(wanted[..., :1, :] - wanted[..., 1:, :])
    turn = _swung(turn, q.rotate(turn, hips[0] - hips[1]), across)
    downs = q.rotate(turn, hips.sum(axis=0)), wanted.sum(axis=-2, keepdims=True)
    return _swung(turn, *(q.cross(across, down) for down in downs))


def _swung(turn: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """`turn`, then the least rotation that takes one direction to another."""
    return q.multiply(q.between(q.unit(old), q.unit(new)), turn)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=-1, keepdims=True)


def _reach(
    thigh: np.ndarray, shin: np.ndarray, goal: np.ndarray, pole: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Two-bone inverse kinematics: bones of these lengths to `goal`, bent towards `pole`."""
    distance, along = _length(goal).clip(np.abs(thigh - shin) + 1e-9, thigh + shin), q.unit(goal)
    down = (thigh**2 - shin**2 + distance**2) / (2 * distance + 1e-30)
    out = np.sqrt((thigh**2 - down**2).clip(0))
    knee = down * along + out * q.unit(pole - q.dot(pole, along) * along)
    return knee, distance * along - knee
