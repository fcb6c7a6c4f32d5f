"""Skeletons to CSV, a frame at a time."""

import numpy as np
import orjson

from bonecast.export.writer import Destination, TextWriter
from bonecast.scene.body import Body
from bonecast.scene.levelling import mounting_of
from bonecast.scene.scene import Scene, Space
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS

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
        rows = []
        for body in scene.bodies:
            who, cells = f"{frame},{body.id}", _cells(body.positions, body.confidence)
            joints = zip(JOINTS, cells, body.seen.tolist(), self._predictions(body), strict=True)
            rows += [
                f"{who},{joint},{numbers},{'1' if seen else '0'},{place}{more}\n"
                for joint, numbers, seen, more in joints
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
    """Each joint's numbers as `repr` gives them, which read back exactly; empty if not finite."""
    table = np.ascontiguousarray(np.column_stack(columns), float)
    text = orjson.dumps(table, option=orjson.OPT_SERIALIZE_NUMPY).decode()  # ten times as fast
    rows = text[2:-2].replace("null", "").split("],[")
    if "e" in text or "0.0000" in text:  # it writes exponents in another way
        return [",".join(n and repr(float(n)) for n in row.split(",")) for row in rows]
    return rows
