"""What a human body's proportions tell of an array of joints: its order, unit and handedness.

Poses are `(..., 20, 3)` with NaN for missing joints. Each measure is a median over the poses, so
that a tracker's glitches do not sway it, and is NaN if the joints that it needs are all missing.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from bonecast.scene.camera import Camera
from bonecast.scene.skeleton import BONES, JOINT_COUNT, JOINTS, MIRROR, PARENTS, REST_POSE, both
from bonecast.system.errors import BonecastError

_PELVIS, _NECK = JOINTS.index("pelvis"), JOINTS.index("neck")
_HIPS, _KNEES, _ANKLES, _FEET = map(both, ("hip", "knee", "ankle", "foot"))
# The least and greatest length of the bone that ends at each joint, over that of the trunk.
_PROPORTIONS = {
    "pelvis": (0, 0),
    "chest": (0, 1.2),
    "neck": (0, 1.2),
    "head": (0, 0.9),
    "shoulder": (0, 0.8),
    "elbow": (0.2, 1.2),
    "wrist": (0.2, 1.2),
    "hand": (0, 0.6),
    "hip": (0, 0.6),
    "knee": (0.35, 1.7),
    "ankle": (0.35, 1.7),
    "foot": (0, 0.8),
}
_SHORTEST, _LONGEST = np.transpose([_PROPORTIONS[name.rpartition("_")[2]] for name in JOINTS])
# Metres from each joint to the outline.
_THICK = {"pelvis": 0.13, "chest": 0.13, "head": 0.14, "hip": 0.09, "hand": 0.07}
_FLESH = np.array([_THICK.get(name.rpartition("_")[2], 0.055) for name in JOINTS])
_AROUND = np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])
# Kinect v1 lists the right arm where we have the left leg, and the other way round.
_FROM_KINECT_V1 = np.r_[:8, 12:16, 8:12, 16:20]
_PLAINLY_BACKWARDS = -0.3  # standing at ease gives about 0.9, and its mirror image -0.9
_STEEP = 0.7  # the sine of about 45 degrees
_LEG_OVER_TRUNK = 1.8
_NEXT_JOINT = 0.5  # metres, within which every joint has a neighbour
_MOST_POSES = 300


def sample_of(poses: np.ndarray) -> np.ndarray:
    """Enough evenly spread rows of a long array to judge it by."""
    return poses[:: max(1, math.ceil(len(poses) / _MOST_POSES))]


def median(values: np.ndarray) -> float:
    """The median of the finite values, or NaN if there is none."""
    values = values[np.isfinite(values)]
    return float(np.median(values)) if values.size else math.nan


def leg_length(poses: np.ndarray) -> float:
    """Thigh plus shank, in the unit of `poses`. If no leg shows, an estimate from the trunk."""
    leg = median(_distance(poses, _HIPS, _KNEES) + _distance(poses, _KNEES, _ANKLES))
    return leg if leg > 0 else _LEG_OVER_TRUNK * median(_distance(poses, [_PELVIS], [_NECK]))


def has_human_proportions(poses: np.ndarray) -> bool:
    """Whether no bone is far too long or short for the trunk, as in a wrong joint order."""
    bones = _distance(poses, list(range(JOINT_COUNT)), [max(parent, 0) for parent in PARENTS])
    lengths = np.array([median(bones[..., joint]) for joint in range(JOINT_COUNT)])
    trunk = median(_distance(poses, [_PELVIS], [_NECK]))
    return not ((lengths < _SHORTEST * trunk) | (lengths > _LONGEST * trunk)).any()


def is_mirror_image(poses: np.ndarray) -> bool:
    """Whether knees and toes plainly point backwards, as they do in left-handed axes."""
    left = _direction(poses, _HIPS[1:], _HIPS[:1])
    thighs, shanks = _direction(poses, _HIPS, _KNEES), _direction(poses, _KNEES, _ANKLES)
    bends = np.cross(thighs, shanks) - np.cross(shanks, _direction(poses, _ANKLES, _FEET))
    return median(np.vecdot(bends, left)) < _PLAINLY_BACKWARDS


def is_upright_along(poses: np.ndarray, up: ArrayLike) -> bool:
    """Whether, if `up` is up, the body is often upright and far more seldom upside down."""
    rise = _direction(poses, _KNEES, [_NECK]) @ np.asarray(up, dtype=float)
    if not np.isfinite(rise).any():
        rise = _direction(poses, [_PELVIS], [_NECK]) @ np.asarray(up, dtype=float)
    upright, inverted = np.sum(rise > _STEEP), np.sum(rise < -_STEEP)
    return bool(upright > max(0.2 * np.isfinite(rise).sum(), 3 * inverted))


def lost_joints(poses: np.ndarray) -> np.ndarray:
    """`(..., joints)`: true for those that a tracker lost and wrote as zeros. Poses are in metres.

    A single joint at the origin with the body around it is real, as in poses centred on the pelvis.
    """
    zero = np.asarray(~poses.any(axis=-1))
    if not zero.any():
        return zero
    is_near = ~zero & (np.linalg.norm(poses, axis=-1) < _NEXT_JOINT)
    return zero & ~(is_near.any(axis=-1) & (zero.sum(axis=-1) == 1))[..., None]


def box_around(positions: np.ndarray, camera: Camera) -> np.ndarray:
    """The left, top, right and bottom in pixels of a body whose `(20, 3)` joints are in the
    camera's axes. It is cut to the image, and NaN if the body is outside it."""
    outline = camera.pixels_of(positions + _AROUND[:, None] * _FLESH[:, None]).reshape(-1, 2)
    edges = np.array([camera.width, camera.height]) - 0.5
    low, high = (end.reduce(outline).clip(-0.5, edges) for end in (np.fmin, np.fmax))
    return np.concatenate([low, high]) if (high > low).all() else np.full(4, np.nan)


def check_skeletons(positions: ArrayLike) -> None:
    """Refuse `(..., joints, 3)` positions that are plainly in the joint order of a Kinect."""
    poses = np.asarray(positions, dtype=float)
    layout = {(25, 3): "v2", (32, 3): "azure"}.get(poses.shape[-2:])
    if poses.shape[-2:] == (JOINT_COUNT, 3):
        poses = sample_of(poses.reshape(-1, JOINT_COUNT, 3))
        if not has_human_proportions(poses) and has_human_proportions(poses[:, _FROM_KINECT_V1]):
            layout = "v1"
    if layout:
        raise BonecastError(
            "the joints are not the 20 of bonecast.JOINTS in that order, but seem to be a "
            f"Kinect's; if so, give bonecast.kinematics.from_kinect(positions, {layout!r})"
        )


def _distance(poses: np.ndarray, starts: list[int], ends: list[int]) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.linalg.norm(poses[..., ends, :] - poses[..., starts, :], axis=-1)


def _direction(poses: np.ndarray, starts: list[int], ends: list[int]) -> np.ndarray:
    with np.errstate(all="ignore"):
        steps = poses[..., ends, :] - poses[..., starts, :]
        return steps / np.linalg.norm(steps, axis=-1, keepdims=True)


_STARTS, ENDS = np.array(BONES).T
TWINS = np.array([ENDS.tolist().index(end) for end in MIRROR[ENDS]])
"""For each of `BONES`, the same bone on the other side."""
_KINDS = [JOINTS[end].rpartition("_")[2] for end in ENDS]
# Raising the legs' keeps more of a knee's deepest bends, and bends a straight one more.
_QUANTILES = np.array([0.9 if kind in ("knee", "ankle") else 0.5 for kind in _KINDS])
# Standing height over the spine, thigh and shin, on the 400 synthetic bodies of training. It is
# within 1.1 cm RMS of theirs.
_HEIGHT_RATIO = 1.1765
_SHARES = {"chest": 1, "neck": 1, "head": 1, "knee": 0.5, "ankle": 0.5}
_UPRIGHT = np.array([_SHARES.get(kind, 0) for kind in _KINDS])


def bone_lengths(positions: np.ndarray) -> np.ndarray:
    """`(..., 19)` in the order of `BONES`, from `(..., 20, 3)`."""
    return np.linalg.norm(positions[..., ENDS, :] - positions[..., _STARTS, :], axis=-1)


_REST_LENGTHS = bone_lengths(REST_POSE)


def standing_height(lengths: np.ndarray) -> float:
    """Metres from sole to crown, whatever the pose. NaN if the spine or a leg is missing."""
    return float(_HEIGHT_RATIO * lengths[_UPRIGHT > 0] @ _UPRIGHT[_UPRIGHT > 0])


def typical_lengths(positions: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """`(19,)`: each bone's median length over `(n, 20, 3)`, by `(n, 20)` confidence; else NaN."""
    return _quantiles(bone_lengths(positions), confidence, 0.5)


def skeleton_lengths(positions: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """`(19,)` for a skeleton that is to follow frames in a row, with left and right alike.

    A tracker cuts the corner of a bent knee, so legs are as long as they seem at their longest.
    Missing bones are in proportion to the others.
    """
    padded = np.pad(bone_lengths(positions), ((2, 2), (0, 0)), "reflect")
    steady = np.median(sliding_window_view(padded, 5, axis=0), axis=2)
    lengths = _quantiles(
        np.concatenate([steady, steady[:, TWINS]]),
        np.concatenate([confidence, confidence[:, MIRROR]]),
        _QUANTILES,
    )
    known = np.isfinite(lengths)
    scale = lengths[known].sum() / _REST_LENGTHS[known].sum() if known.any() else 1.0
    return np.where(known, lengths, scale * _REST_LENGTHS)


def _quantiles(lengths: np.ndarray, confidence: np.ndarray, share: ArrayLike) -> np.ndarray:
    trust = np.nan_to_num(confidence, nan=1.0)
    weights = ((trust[:, _STARTS] * trust[:, ENDS]) ** 4 + 1e-6) * np.isfinite(lengths)
    order = lengths.argsort(axis=0)
    totals = np.take_along_axis(weights, order, axis=0).cumsum(axis=0)
    chosen = (totals >= totals[-1] * share).argmax(axis=0)
    return np.take_along_axis(lengths, order, axis=0)[chosen, np.arange(len(BONES))]
