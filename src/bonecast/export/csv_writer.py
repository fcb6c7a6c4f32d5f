"""Skeletons to CSV, a frame at a time."""

import math

import numpy as np

from bonecast.core.body import Body
from bonecast.core.levelling import mounting_of
from bonecast.core.scene import Scene, Space
from bonecast.core.skeleton import JOINT_COUNT, JOINTS
from bonecast.export.writer import Destination, TextWriter

COLUMNS = ("frame", "time", "person", "joint", "x", "y", "z", "confidence", "seen", "space")
FLOOR_COLUMNS = ("camera_height", "camera_pitch", "camera_roll")
AHEAD_COLUMNS = ("ahead", "vx", "vy", "vz", "ahead_x", "ahead_y", "ahead_z")


class CsvWriter(TextWriter):
    """Streams one row per joint. A frame with nobody in it gives no rows.

    Args:
        ahead: If given, rows also hold velocities, and the positions predicted so many seconds on.
    """

    holds_floor = True

    def __init__(
        self,
        path: Destination | None = None,
        *,
        ahead: float | None = None,
        space: Space = "camera",
    ) -> None:
        columns = COLUMNS + FLOOR_COLUMNS + (() if ahead is None else AHEAD_COLUMNS)
        super().__init__(path, ",".join(columns) + "\n", space, ahead)

    def _add(self, scene: Scene) -> None:
        place = f"{scene.space},{_camera_cells(scene)}"
        frame = f"{scene.index},{scene.time}"
        rows = [
            f"{frame},{body.id},{joint},{numbers},{seen:d},{place}{more}\n"
            for body in scene.bodies
            for joint, numbers, seen, more in zip(
                JOINTS,
                _cells(body.positions, body.confidence),
                body.seen.tolist(),
                self._predictions(body),
                strict=True,
            )
        ]
        if rows:
            self._emit("".join(rows))

    def _predictions(self, body: Body) -> list[str]:
        if self.ahead is None:
            return [""] * JOINT_COUNT
        rows = _cells(body.velocities, body.predict(self.ahead))
        return [f",{self.ahead},{row}" for row in rows]


def _camera_cells(scene: Scene) -> str:
    """For `FLOOR_COLUMNS`. With no floor, a camera that is not upright still has its angles."""
    if floor := scene.floor:
        return f"{floor.height},{floor.pitch},{floor.roll}"
    mounting = mounting_of(scene)
    return f",{mounting.pitch},{mounting.roll}" if mounting else ",,"


def _cells(*columns: np.ndarray) -> list[str]:
    """Each joint's numbers, in the fewest digits that read back exactly."""
    rows = np.column_stack(columns).tolist()
    return [",".join([repr(n) if math.isfinite(n) else "" for n in row]) for row in rows]
