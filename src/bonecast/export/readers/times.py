"""Find what the times in a file of tracks mean."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from bonecast.scene.scene import Scene
from bonecast.scene.timestamps import matching_unit, to_seconds, typical_step
from bonecast.system.errors import BonecastError

_FIX = "give times in seconds with all their decimals, or `fps` to time the frames by their numbers"


def find_clock(
    first: Sequence[Scene], path: Path, stated_fps: float | None, fps: float | None
) -> Callable[[Scene], float]:
    """A function that gives the time in seconds of any of the file's scenes.

    Args:
        first: The file's first scenes, with their times in whatever unit.
        stated_fps: The rate in the file's header, if any.
        fps: The user's rate. It times the frames if their own times are of no use.
    """
    timestamps = np.array([scene.time for scene in first])
    numbers = [scene.index for scene in first]
    if fps and (step := typical_step(timestamps, numbers)) and matching_unit(step, fps):
        stated_fps = fps
    try:
        seconds = to_seconds(timestamps, path, _FIX, fps=stated_fps, numbers=numbers)
    except BonecastError:
        if not (rate := fps):
            raise
        return lambda scene: scene.index / rate
    size = np.abs(seconds).sum()
    ticks = float(f"{np.abs(timestamps).sum() / size:.12g}") if size else 1.0  # in a second
    return lambda scene: scene.time / ticks
