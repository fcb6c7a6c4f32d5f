"""The JSON of `offline_processor`, Microsoft's body tracking sample for Azure Kinect."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from bonecast.export.formats.contents import Contents, Hints, scene_of
from bonecast.export.formats.jsonl import (
    camera_entry,
    camera_in,
    certainty_entry,
    certainty_in,
    frame_text,
    poses_entry,
    poses_in,
)
from bonecast.export.writer import Destination, TextWriter, WriteOptions
from bonecast.kinematics.kinect import AZURE_JOINTS, as_kinect, from_kinect
from bonecast.scene.body import Body
from bonecast.scene.scene import Scene
from bonecast.scene.track import About
from bonecast.system.errors import BonecastError
from bonecast.system.files import text_errors

_TAIL = "\n]}\n"
_OFFLINE = {"bonecast": "smoothed offline"}
_SIDE_CHAINS = (
    ("SPINE_CHEST", "CLAVICLE_{}", "SHOULDER_{}", "ELBOW_{}", "WRIST_{}", "HAND_{}", "HANDTIP_{}"),
    ("WRIST_{}", "THUMB_{}"),
    ("PELVIS", "HIP_{}", "KNEE_{}", "ANKLE_{}", "FOOT_{}"),
    ("NOSE", "EYE_{}", "EAR_{}"),
)
_CHAINS = [
    ["SPINE_CHEST", "SPINE_NAVEL", "PELVIS"],
    ["SPINE_CHEST", "NECK", "HEAD", "NOSE"],
    *([n.format(side) for n in chain] for side in ("LEFT", "RIGHT") for chain in _SIDE_CHAINS),
]


class AzureWriter(TextWriter):
    """Streams one JSON document, which is whole after every frame. Always in the camera's axes.

    The format cannot mark a missing joint, so a body with one is left out of its frame. What
    else it has no place for goes under keys called `bonecast`, which other programs ignore.
    """

    holds_floor = True

    def __init__(self, path: Destination | None, options: WriteOptions) -> None:
        start = {
            "k4abt_sdk_version": "bonecast",
            "source_file": str(options.about.details.get("source", "")),
            "joint_names": AZURE_JOINTS,
            "bone_list": [pair for chain in _CHAINS for pair in pairwise(chain)],
        }
        if options.about.is_offline:
            start |= _OFFLINE
        super().__init__(path, json.dumps(start)[:-1] + ', "frames": [', "camera")

    def _add(self, scene: Scene) -> None:
        bodies = [_body(body) for body in scene.bodies if np.isfinite(body.positions).all()]
        entry = {
            "timestamp_usec": round(scene.time * 1e6),
            "frame_id": scene.index,
            "num_bodies": len(bodies),
            "bodies": bodies,
        }
        if bodies:
            entry["bonecast"] = camera_entry(scene) | poses_entry(scene)
        self._emit((",\n" if self._output.pieces else "\n") + frame_text(entry), _TAIL)

    def _finish(self) -> None:
        self._emit("", _TAIL)
        super()._finish()


def _body(person: Body) -> dict[str, object]:
    body = as_kinect(person, "azure")
    assert body.orientations is not None
    return {
        "body_id": int(person.id) + 1,  # the SDK counts from 1
        "joint_positions": body.positions.round(3).tolist(),
        "joint_orientations": body.orientations.round(6).tolist(),
        "bonecast": certainty_entry(person),
    }


_CHUNK = 1 << 20  # characters; more than any frame, or all that comes before the first, can take
_FRAMES = re.compile(r'"frames"\s*:\s*\[')
_SEPARATOR = re.compile(r"\s*,?\s*")


def open_azure(path: Path, hints: Hints) -> Contents:
    def scenes() -> Iterator[Scene]:
        last = -1
        for place, entry in enumerate(_frames(path), start=1):
            try:
                scene = _scene(entry)
            except (BonecastError, LookupError, TypeError, ValueError, OverflowError):
                raise BonecastError(
                    f"{path}: entry {place} of frames is not valid; give it frame_id, "
                    "timestamp_usec and bodies, each with its own body_id and 32 joint_positions"
                ) from None
            if scene.index <= last:
                raise BonecastError(
                    f"{path}: frame {scene.index} follows frame {last}; "
                    "keep one recording in a file"
                )
            last = scene.index
            yield scene

    with text_errors(path), path.open(encoding="utf-8-sig") as file:
        is_offline = json.dumps(_OFFLINE)[1:-1] in file.read(_CHUNK)
    return Contents(scenes=scenes, about=About().made_offline() if is_offline else About())


def _scene(entry: Any) -> Scene:
    bodies = entry["bodies"]
    poses = {
        int(body["body_id"]) - 1: from_kinect(body["joint_positions"], "azure").reshape(20, 3)
        for body in bodies
    }
    time = float(entry["timestamp_usec"]) / 1e6
    if len(poses) < len(bodies) or min(poses, default=0) < 0 or not np.isfinite(time):
        raise ValueError
    scene = scene_of(int(entry["frame_id"]), time, poses)
    floor, levelling = camera_in(dict(entry.get("bonecast", {})))
    known = [certainty_in(dict(body["bonecast"])) if "bonecast" in body else {} for body in bodies]
    people = [
        replace(body, levelling=levelling, **more)
        for body, more in zip(scene.bodies, known, strict=True)
    ]
    return scene.replace(bodies=people, floor=floor, **poses_in(dict(entry.get("bonecast", {}))))


def _frames(path: Path) -> Iterator[Any]:
    """The items of the document's `frames`. An hour of them is too much for `json.load`."""
    with text_errors(path), path.open(encoding="utf-8-sig") as file:
        text = file.read(_CHUNK)
        if not (start := _FRAMES.search(text)):
            raise BonecastError(
                f"{path} has no list of frames; give the JSON of Azure Kinect's offline_processor"
            )
        at, decoder = start.end(), json.JSONDecoder()
        while True:
            if len(text) - at < _CHUNK // 2:
                text, at = text[at:] + file.read(_CHUNK), 0
            if gap := _SEPARATOR.match(text, at):
                at = gap.end()
            if text.startswith("]", at):
                return
            try:
                entry, at = decoder.raw_decode(text, at)
            except (ValueError, RecursionError):
                raise BonecastError(
                    f"{path} is not valid JSON, or is cut short; export it again"
                ) from None
            yield entry
