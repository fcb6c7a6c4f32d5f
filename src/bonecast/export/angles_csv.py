"""Joint angles to a flat CSV, a frame at a time."""

import math

import numpy as np

from bonecast.export.writer import Destination, TextWriter
from bonecast.kinematics.angles import angles_of, region_confidence
from bonecast.scene.scene import Scene, Space
from bonecast.scene.skeleton import REST_POSE

_ANGLES = tuple(angles_of(REST_POSE, "world"))
_CONFIDENCES = tuple(f"{name}_confidence" for name in region_confidence(REST_POSE[:, 0]))


class AnglesCsvWriter(TextWriter):
    """Streams one row per person and frame, with a column for each of `joint_angles`.

    In the camera's space, which needs no floor, the angles to the vertical are left empty.
    """

    def __init__(self, path: Destination | None = None, *, space: Space = "world") -> None:
        columns = ("frame", "time", "person", *_ANGLES, *_CONFIDENCES)
        super().__init__(path, ",".join(columns) + "\n", space)

    def _add(self, scene: Scene) -> None:
        rows = []
        for body in scene.bodies:
            angles = angles_of(body.positions, scene.space)
            numbers = [angles.get(name, np.nan) for name in _ANGLES]
            numbers += region_confidence(body.confidence).values()
            cells = ",".join(f"{n:z.2f}" if math.isfinite(n) else "" for n in map(float, numbers))
            rows.append(f"{scene.index},{scene.time},{body.id},{cells}\n")
        if rows:
            self._emit("".join(rows))
