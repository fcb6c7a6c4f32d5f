"""MOT, OpenSim's motion file: the simple model's coordinates, straight from the joints."""

import numpy as np

from bonecast.export.formats.bvh import continuous_angles, held
from bonecast.export.opensim.model import FROM_REST, HIP, SUFFIXES, Start
from bonecast.export.per_person import Encoder, text_rows
from bonecast.export.writer import WriteOptions
from bonecast.geometry import rotations as q
from bonecast.kinematics.angles import angles_of, with_usable_lower_spine
from bonecast.scene.bone_rotations import orientations, relative_to
from bonecast.scene.skeleton import JOINTS, SIDES, both

_PELVIS, _CHEST, _NECK = map(JOINTS.index, ("pelvis", "chest", "neck"))
_HIPS = both("hip")
_BALLS = {
    "hip": ("hip_flexion", "hip_adduction", "hip_rotation"),
    "arm": ("arm_flex", "arm_add", "arm_rot"),
}
_HINGES = {"knee": "knee_angle", "ankle": "ankle_angle", "elbow": "elbow_flex"}
COORDINATES = (
    *("pelvis_tilt", "pelvis_list", "pelvis_rotation"),
    *("lumbar_extension", "lumbar_bending", "lumbar_rotation"),
    *(name + suffix for names in _BALLS.values() for suffix in SUFFIXES.values() for name in names),
    *(name + suffix for name in _HINGES.values() for suffix in SUFFIXES.values()),
    *("pelvis_tx", "pelvis_ty", "pelvis_tz"),
)
_ROW = "%.6f" + "\t%.5f" * len(COORDINATES) + "\n"
# The six ball joints, in that order: the bones below and above each, and the signs of its angles.
_BELOW = [_PELVIS, _NECK, *both("knee"), *both("elbow")]
_ABOVE = np.array([-1, 0, 0, 0, 1, 1])  # places in `_BELOW`
_SIGNS = np.array([(1, 1, 1)] * 2 + [(1, -1, -1), (1, 1, 1)] * 2)
# From the model's neutral pose, with hanging arms and in its axes, to the rest pose.
_TO_REST = q.from_matrix(q.matrix_about(q.Z, [0, 0, 0, 0, 90, -90]) @ FROM_REST.T)


class MotEncoder(Encoder):
    """Degrees and metres, in the axes of the first pose's `Start`, with NaN in gaps."""

    space = "world"

    def __init__(self, options: WriteOptions) -> None:
        super().__init__(options)
        self._start: Start | None = None
        self._balls = np.zeros((len(_BELOW), 3))

    def rows(self, number: int, times: np.ndarray, poses: np.ndarray) -> list[bytes]:
        values = np.full((len(times), len(COORDINATES)), np.nan)
        if (present := np.isfinite(poses).any(axis=(1, 2))).any():
            values[present] = self._coordinates(poses[present])
        return text_rows(_ROW, np.c_[times, values.round(5)], 6)

    def _coordinates(self, poses: np.ndarray) -> np.ndarray:
        if self._start is None and (placed := np.isfinite(poses[:, _HIPS]).all(axis=(1, 2))).any():
            self._start = Start.under(poses[placed.argmax()])
        poses = with_usable_lower_spine(self._start.from_world(poses) if self._start else poses)
        bones = q.multiply(_segments(poses)[:, _BELOW], _TO_REST)
        angles = q.euler_angles(relative_to(bones, _ABOVE), "ZXY")
        balls = continuous_angles(held(angles, self._balls), self._balls)
        self._balls, hinges = balls[-1], angles_of(poses, "camera")
        return np.column_stack(
            [
                np.where(np.isnan(angles), np.nan, balls * _SIGNS).reshape(len(poses), -1),
                *(hinges[f"{side}_{joint}"] for joint in _HINGES for side in SIDES),
                poses[:, _HIPS].mean(axis=1) - q.rotate(bones[:, 0], np.multiply(HIP, (1, 1, 0))),
            ]
        )

    def head(self, count: int) -> bytes:
        facts = ["version=1", f"nRows={count:09d}", f"nColumns={len(COORDINATES) + 1}"]
        labels = "\t".join(["time", *COORDINATES])
        return "\n".join(["Coordinates", *facts, "inDegrees=yes", "endheader", labels, ""]).encode()


def _segments(poses: np.ndarray) -> np.ndarray:
    """`orientations`, but with the torso one piece from pelvis to neck, as the model's is."""
    turns = orientations(poses)
    upper, whole = (q.unit(poses[:, _NECK] - poses[:, start]) for start in (_CHEST, _PELVIS))
    turns[:, _NECK] = q.multiply(q.between(upper, whole), turns[:, _NECK])
    return turns
