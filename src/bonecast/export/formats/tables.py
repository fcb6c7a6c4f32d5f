"""CSV of what follows from skeletons: joint angles, and the chances that tells give."""

import csv
import io
import math
from typing import TYPE_CHECKING

import numpy as np

from bonecast.export.writer import (
    Destination,
    TextWriter,
    WriteOptions,
    as_cell,
    measured_positions,
)
from bonecast.kinematics.angles import angles_of, region_confidence
from bonecast.scene.scene import Scene, Space
from bonecast.scene.skeleton import REST_POSE

if TYPE_CHECKING:
    from bonecast.forecast.tells.live import Tells

_ANGLES = tuple(angles_of(REST_POSE, "world"))
_CONFIDENCES = tuple(f"{name}_confidence" for name in region_confidence(REST_POSE[:, 0]))


class AnglesCsvWriter(TextWriter):
    """Streams one row per person and frame, with a column for each of `joint_angles`.

    In the camera's space, which needs no floor, the angles to the vertical are left empty.
    """

    def __init__(self, path: Destination | None, options: WriteOptions) -> None:
        columns = ("frame", "time", "person", *_ANGLES, *_CONFIDENCES)
        super().__init__(path, ",".join(columns) + "\n", options.space or "world")

    def _add(self, scene: Scene) -> None:
        rows = []
        for body in scene.bodies:
            angles = angles_of(measured_positions(body), scene.space)
            numbers = [angles.get(name, np.nan) for name in _ANGLES]
            numbers += region_confidence(body.confidence).values()
            cells = ",".join(f"{n:z.2f}" if math.isfinite(n) else "" for n in map(float, numbers))
            rows.append(f"{scene.index},{scene.time},{body.id},{cells}\n")
        if rows:
            self._emit("".join(rows))


class ChanceWriter(TextWriter):
    """Takes skeletons, and streams one row for each person and outcome, or only the calls."""

    def __init__(
        self,
        path: Destination | None,
        tells: "Tells",
        space: Space = "camera",
        *,
        calls: bool = False,
    ) -> None:
        super().__init__(path, "frame,time,person,outcome,probability\n", space)
        self._tells, self._only_calls = tells, calls

    def _add(self, scene: Scene) -> None:
        text = io.StringIO()
        table = csv.writer(text, lineterminator="\n")
        for body in scene.bodies:
            chances = self._tells.observe(scene, body)
            if self._only_calls:
                call = self._tells.call
                chances = {} if call is None else {call: chances[call] * self._tells.coming}
            for outcome, chance in chances.items():
                label = as_cell(outcome)
                table.writerow([scene.index, f"{scene.time:.6f}", body.id, label, f"{chance:.4f}"])
        if rows := text.getvalue():
            self._emit(rows)
