"""One person's bodies as a rig needs them: with rotations that carry on, and one set of lengths."""

import math

import numpy as np

from bonecast.geometry import rotations as q
from bonecast.geometry.components import Quaternion, inverse, normalised, product
from bonecast.kinematics.planting import FootPlanter
from bonecast.scene.anatomy import bone_lengths
from bonecast.scene.body import Body
from bonecast.scene.skeleton import (
    BONES,
    JOINT_COUNT,
    JOINTS,
    PARENTS,
    REST_DIRECTIONS,
    REST_POSE,
)

POSE_SHAPE = (JOINT_COUNT + 3, 7)

_NECK, _HEAD = JOINTS.index("neck"), JOINTS.index("head")
_REST_LENGTHS = bone_lengths(REST_POSE)
_MOST_SAMPLES = 128
_SHORTEST = 0.001  # metres. A bone of no length has no direction
_FIST = math.radians(-80), math.radians(80)  # at each joint of a left and a right finger, about z
_AT_REST = 1.0, 0.0, 0.0, 0.0
# Seconds that the head and the fingers take to follow. Longer is steadier, and lags more.
_HEAD_TIME, _FINGER_TIME = 0.12, 0.07
_RELAXING_TIME = 1.0  # the same, back to rest, while the camera cannot tell


class Animation:
    """Give it one person's bodies in order. It uses no later frame, so nothing is delayed.

    Args:
        plant_feet: Hold feet still on the floor. The bodies must be in world space.

    Attributes:
        has_fingers: Whether any body so far has told if a hand is closed.
    """

    def __init__(self, *, plant_feet: bool = False) -> None:
        from bonecast.kinematics.twist import TwistFilter  # with Numba, which readers can spare

        self._planter = FootPlanter() if plant_feet else None
        self._twist = TwistFilter()
        self._turns = np.tile(q.IDENTITY, (JOINT_COUNT, 1))
        self._head, self._closed, self._time = _AT_REST, [0.0, 0.0], -math.inf
        self.has_fingers = False

    def update(self, body: Body, time: float) -> np.ndarray:
        """The pose, `(23, 7)`: each joint's position and row of `Body.bone_orientations`.

        The last three rows are for `end_turns`, and have no position.

        A bone with no rotation stays as it last was, relative to its parent. Each quaternion has
        the sign that is nearer to the last one, so poses can be interpolated.
        """
        if self._planter:
            body = self._planter.update(body, time)
        turns = self._twist.update(body, time).bone_orientations
        turns = self._filled(turns) if math.isnan(turns.sum()) else turns
        self._turns = np.where(q.dot(turns, self._turns) < 0, -turns, turns)
        pose = np.zeros(POSE_SHAPE)
        pose[:JOINT_COUNT, :3], pose[:JOINT_COUNT, 3:] = body.positions, self._turns
        if math.isnan(pose[0, 0]) and np.isfinite(body.bone_orientations[_NECK]).all():
            # A rig hangs from its pelvis, even for somebody whose upper body alone was fitted.
            pose[0, :3] = pose[_NECK, :3] + q.rotate(
                self._turns[0], REST_POSE[0] - REST_POSE[_NECK]
            )
        pose[JOINT_COUNT:, 3:] = self._ends(body, abs(time - self._time))
        self._time = time
        return pose

    def _filled(self, turns: np.ndarray) -> np.ndarray:
        turns, last = np.array(turns, float), self._turns
        if np.isnan(turns[0, 0]):
            turns[0] = turns[_NECK]
        for bone in np.flatnonzero(np.isnan(turns).any(axis=1)):
            parent = PARENTS[bone]
            moved = product(turns[parent], inverse(last[parent])) if bone else _AT_REST
            turns[bone] = product(moved, last[bone])
        return turns

    def _ends(self, body: Body, step: float) -> list[Quaternion]:
        """`end_turns`, each moved part of the way to what the body shows."""
        head = product(inverse(self._turns[_HEAD].tolist()), body.head_orientation.tolist())
        head, lag = (_AT_REST, _RELAXING_TIME) if math.isnan(head[0]) else (head, _HEAD_TIME)
        kept = math.exp(-step / lag)
        share = 1 - kept if head[0] >= 0 else kept - 1
        w, x, y, z = (kept * old + share * new for old, new in zip(self._head, head, strict=True))
        self._head = normalised((w, x, y, z))
        turns = [self._head]
        for side, chance in enumerate(body.hands_closed.tolist()):
            is_known, is_closed = math.isfinite(chance), chance > 0.5
            kept = math.exp(-step / (_FINGER_TIME if is_known else _RELAXING_TIME))
            self._closed[side] = is_closed + (self._closed[side] - is_closed) * kept
            self.has_fingers |= is_known
            half = _FIST[side] * self._closed[side] / 2
            turns.append((math.cos(half), 0.0, 0.0, math.sin(half)))
        return turns


def positions_and_turns(poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`(..., 20, 3)` and `(..., 20, 4)`, from poses that may have been interpolated."""
    return poses[..., :JOINT_COUNT, :3], q.unit(poses[..., :JOINT_COUNT, 3:])


def end_turns(poses: np.ndarray) -> np.ndarray:
    """`(..., 3, 4)`: the head relative to the neck's bone, then a left and a right finger joint."""
    return q.unit(poses[..., JOINT_COUNT:, 3:])


class MedianLengths:
    """The median of a person's `bone_lengths`, over up to 128 frames that are evenly spread."""

    def __init__(self) -> None:
        self._samples: list[np.ndarray] = []
        self._count, self._stride = 0, 1
        self._median: np.ndarray | None = None

    def add(self, body: Body) -> None:
        if self._count % self._stride == 0:
            if len(self._samples) == _MOST_SAMPLES:
                self._samples, self._stride = self._samples[::2], 2 * self._stride
            self._samples.append(body.bone_lengths)
            self._median = None
        self._count += 1

    def rest_pose(self) -> np.ndarray:
        """`REST_POSE` with these lengths, on the floor. A bone never measured keeps its own."""
        if self._median is None:
            ordered = np.sort(self._samples or [_REST_LENGTHS], axis=0)  # NaN comes last
            median = ordered[np.isfinite(ordered).sum(axis=0) // 2, np.arange(len(BONES))]
            self._median = _rest_pose(np.where(np.isfinite(median), median, _REST_LENGTHS))
        return self._median


def _rest_pose(lengths: np.ndarray) -> np.ndarray:
    pose = np.zeros((JOINT_COUNT, 3))
    for (parent, joint), length in zip(BONES, lengths.clip(_SHORTEST), strict=True):
        pose[joint] = pose[parent] + length * REST_DIRECTIONS[joint]
    pose[:, 1] += REST_POSE[:, 1].min() - pose[:, 1].min()
    return pose
