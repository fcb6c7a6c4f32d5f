"""MOT, OpenSim's motion file: the simple model's coordinates, straight from the joints."""

import math

import numpy as np

from bonecast.export.formats.bvh import nearest_angles
from bonecast.export.opensim.model import FROM_REST, HIP, SUFFIXES, Start
from bonecast.export.per_person import Encoder
from bonecast.export.writer import WriteOptions
from bonecast.geometry import rotations as q
from bonecast.kinematics.angles import angles_of, with_usable_lower_spine
from bonecast.scene.bone_rotations import orientations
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
# The six ball joints, in that order: the bones below and above each, and the signs of its angles.
_BELOW = [_PELVIS, _NECK, *both("knee"), *both("elbow")]
_ABOVE = [_PELVIS, _PELVIS, _PELVIS, _NECK, _NECK]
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

    def row(self, number: int, time: float, pose: np.ndarray) -> bytes:
        if self._start is None and np.isfinite(pose[_HIPS]).all():
            self._start = Start.under(pose)
        pose = with_usable_lower_spine(self._start.from_world(pose) if self._start else pose)
        bones = q.multiply(_segments(pose)[_BELOW], _TO_REST)
        parents = np.vstack([q.IDENTITY, bones[[_BELOW.index(bone) for bone in _ABOVE]]])
        turns = q.multiply(q.inverse(parents), bones)
        balls = nearest_angles(q.euler_angles(turns, "ZXY"), self._balls)
        self._balls = np.where(np.isfinite(balls), balls, self._balls)
        angles = angles_of(pose, "camera")
        values = [
            *(balls * _SIGNS).ravel(),
            *(angles[f"{side}_{joint}"] for joint in _HINGES for side in SIDES),
            *pose[_HIPS].mean(axis=0) - q.rotate(bones[0], np.multiply(HIP, (1, 1, 0))),
        ]
        cells = (f"{n:z.5f}" if math.isfinite(n) else "nan" for n in map(float, values))
        return "\t".join([f"{time:z.6f}", *cells]).encode() + b"\n"

    def head(self, count: int) -> bytes:
        facts = ["version=1", f"nRows={count:09d}", f"nColumns={len(COORDINATES) + 1}"]
        labels = "\t".join(["time", *COORDINATES])
        return "\n".join(["Coordinates", *facts, "inDegrees=yes", "endheader", labels, ""]).encode()


def _segments(pose: np.ndarray) -> np.ndarray:
    """`orientations`, but with the torso one piece from pelvis to neck, as the model's is."""
    turns = orientations(pose)
    upper, whole = q.unit(pose[_NECK] - pose[[_CHEST, _PELVIS]])
    turns[_NECK] = q.multiply(q.between(upper, whole), turns[_NECK])
    return turns
