"""Read the JSON of Microsoft's `offline_processor` sample for Azure Kinect, a frame at a time."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bonecast.export.readers.contents import Contents, scene_of
from bonecast.kinematics.kinect import from_kinect
from bonecast.scene.scene import Scene
from bonecast.system.errors import BonecastError
from bonecast.system.files import text_errors

_CHUNK = 1 << 20  # characters; more than any frame, or all that comes before the first, can take
_FRAMES = re.compile(r'"frames"\s*:\s*\[')
_SEPARATOR = re.compile(r"\s*,?\s*")


def open_azure(path: Path) -> Contents:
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

    return Contents(scenes=scenes)


def _scene(entry: Any) -> Scene:
    bodies = entry["bodies"]
    poses = {
        int(body["body_id"]) - 1: from_kinect(body["joint_positions"], "azure").reshape(20, 3)
        for body in bodies
    }
    time = float(entry["timestamp_usec"]) / 1e6
    if len(poses) < len(bodies) or min(poses, default=0) < 0 or not np.isfinite(time):
        raise ValueError
    return scene_of(int(entry["frame_id"]), time, poses)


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
