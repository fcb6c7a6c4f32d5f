"""Skeletons to JSON Lines: a header, then a line for each frame."""

import json
import math
from dataclasses import asdict
from importlib.metadata import version

import numpy as np

from bonecast.export.about import About
from bonecast.export.digits import json_list, json_rows
from bonecast.export.jsonl_reader import FORMAT, VERSION
from bonecast.export.tracked import Pose, Space, TrackedFrame
from bonecast.export.writer import Destination, TextWriter
from bonecast.kinematics import joint_angles, local_orientations, orientations
from bonecast.skeleton import JOINTS


class JsonlWriter(TextWriter):
    """Streams one line per frame, empty frames too.

    Args:
        about: Goes into the header.
        with_orientations: Add each body's bone rotations and joint angles.
    """

    saves_floor = True

    def __init__(
        self,
        path: Destination | None = None,
        *,
        about: About | None = None,
        space: Space = "camera",
        with_orientations: bool = False,
    ) -> None:
        about = about or About()
        header = {
            "format": FORMAT,
            "version": VERSION,
            "bonecast": version("bonecast"),
            "joints": JOINTS,
            "space": space,
            "fps": about.fps,
            "ahead": about.ahead,
            "details": dict(about.details),
        }
        super().__init__(path, _dumps(header) + "\n", space, about.ahead)
        self._with_orientations = with_orientations

    def _add(self, frame: TrackedFrame) -> None:
        start = {
            "frame": frame.index,
            "time": frame.time,
            "device_time": frame.device_time,
            "floor": frame.floor and asdict(frame.floor),
        }
        bodies = ",".join(self._body(pose) for pose in frame.poses)
        self._emit(f'{_dumps(start)[:-1]},"bodies":[{bodies}]}}\n')

    def _body(self, pose: Pose) -> str:
        fields = {
            "person": str(pose.id),
            "positions": json_rows(pose.positions),
            "confidence": json_list(pose.confidence),
            "seen": _dumps(pose.seen.tolist()),
        }
        if self.ahead is not None and pose.velocities is not None and pose.predicted is not None:
            fields["velocities"] = json_rows(pose.velocities)
            fields["predicted"] = json_rows(pose.predicted)
        if self._with_orientations:
            fields["orientations"] = json_rows(orientations(pose.positions).round(6))
            fields["local_orientations"] = json_rows(local_orientations(pose.positions).round(6))
            angles = {
                name: float(np.round(a, 2)) for name, a in joint_angles(pose.positions).items()
            }
            fields["angles"] = _dumps({n: None if math.isnan(a) else a for n, a in angles.items()})
        return "{" + ",".join(f'"{key}":{text}' for key, text in fields.items()) + "}"


def _dumps(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)
