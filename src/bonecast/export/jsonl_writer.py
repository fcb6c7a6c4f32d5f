"""Skeletons to JSON Lines: a header, then a line for each frame."""

import json
from dataclasses import asdict
from importlib.metadata import version

import numpy as np

from bonecast.export.readers.jsonl import FORMAT, VERSION
from bonecast.export.writer import Destination, TextWriter
from bonecast.kinematics.angles import angles_of
from bonecast.scene.body import Body
from bonecast.scene.bone_rotations import relative_to
from bonecast.scene.levelling import mounting_of
from bonecast.scene.scene import Scene, Space
from bonecast.scene.skeleton import JOINTS, PARENTS
from bonecast.scene.track import About


class JsonlWriter(TextWriter):
    """Streams one line per frame, empty frames too.

    Args:
        about: Goes into the header.
        with_orientations: Add each body's bone rotations and joint angles.
    """

    holds_floor = holds_events = True

    def __init__(
        self,
        path: Destination | None = None,
        *,
        about: About | None = None,
        space: Space = "camera",
        with_orientations: bool = False,
    ) -> None:
        about = about or About()
        super().__init__(path, dumps(header_entry(about, space)) + "\n", space, about.ahead)
        self._with_orientations = with_orientations

    def _add(self, scene: Scene) -> None:
        self._emit(dumps(frame_entry(scene, self.ahead, self._with_orientations)) + "\n")


def header_entry(about: About, space: Space) -> dict[str, object]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "bonecast": version("bonecast"),
        "joints": JOINTS,
        "space": space,
        "fps": about.fps,
        "ahead": about.ahead,
        "details": dict(about.details),
    }


def frame_entry(
    scene: Scene, ahead: float | None = None, with_orientations: bool = False
) -> dict[str, object]:
    entry: dict[str, object] = {
        "frame": scene.index,
        "time": scene.time,
        "floor": scene.floor and asdict(scene.floor),
        "bodies": [_body(body, scene.space, ahead, with_orientations) for body in scene.bodies],
    }
    if not scene.floor and (mounting := mounting_of(scene)):
        entry["mounting"] = {"pitch": mounting.pitch, "roll": mounting.roll}
    if scene.has_events:
        entry["events"] = [event.as_dict() for event in scene.events]
    return entry


def _body(body: Body, space: Space, ahead: float | None, with_orientations: bool) -> dict:
    entry = {
        "person": int(body.id),
        "positions": _plain(body.positions),
        "confidence": _plain(body.confidence),
        "seen": body.seen.tolist(),
    }
    if body.hands_and_head is not None:
        entry["hands_closed"] = _plain(body.hands_closed)
        entry["head_orientation"] = _plain(body.head_orientation)
    if ahead is not None:
        entry["velocities"] = _plain(body.velocities)
        entry["predicted"] = _plain(body.predict(ahead))
    if with_orientations:
        turns = body.orientations
        entry["orientations"] = _plain(turns.round(6))
        entry["local_orientations"] = _plain(relative_to(turns, np.array(PARENTS)).round(6))
        angles = angles_of(body.positions, space)
        entry["angles"] = {name: _plain(angle.round(2)) for name, angle in angles.items()}
    return entry


def _plain(numbers: np.ndarray) -> object:
    """Lists of floats, with None for what is missing."""
    return np.where(np.isfinite(numbers), numbers, np.array(None)).tolist()


def dumps(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)
