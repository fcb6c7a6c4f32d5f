"""The facts about a source that `bonecast info` prints."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np

from bonecast.scene.frame import DepthFrame
from bonecast.sources.recording import Recording
from bonecast.system.errors import BonecastError

_SAMPLES = 10
_COUNTED = 300  # a file that does not list its frames is read through if it has about so few


def summarise(recording: Recording) -> dict[str, Any]:
    """Plain data. The depth range is that of a few frames from all through the recording."""
    count, seconds = recording.count, None if recording.live else recording.duration
    is_unlisted = count is None and not recording.live
    if is_unlisted and seconds is not None:
        count = round(seconds * recording.fps) + 1
    is_counted = is_unlisted and (count is None or count <= _COUNTED)
    frames = iter(recording) if is_counted else _samples(recording, count)
    histogram, sampled, damage = np.zeros(65536, np.int64), 0, None
    try:
        for frame in frames:
            histogram += np.bincount(frame.millimetres.reshape(-1), minlength=65536)
            sampled += 1
    except BonecastError as error:
        damage = str(error)
    return {
        "format": recording.kind,
        "fps": recording.fps,
        "frames": sampled if is_counted else count,
        "frames_estimated": is_unlisted and not is_counted,
        "seconds": seconds,
        "camera": asdict(recording.camera),
        "poses": recording.poses,
        "depth": _depth_range(histogram, sampled),
        "damage": damage,
    }


def _samples(recording: Recording, count: int | None) -> Iterator[DepthFrame]:
    if count is None:
        yield from islice(recording, _SAMPLES)
        return
    *positions, last = sorted({(count - 1) * k // (_SAMPLES - 1) for k in range(_SAMPLES)})
    for position in positions:
        yield from islice(recording.frames(position=position), 1)
    yield from recording.frames(position=last)  # to the end, which reports a truncated file


def _depth_range(histogram: np.ndarray, sampled: int) -> dict[str, float] | None:
    below = histogram[1:].cumsum()
    if not (readings := int(below[-1])):
        return None
    ranks = [1, (readings + 1) // 2, readings]
    nearest, median, farthest = ((np.searchsorted(below, ranks) + 1) / 1000).tolist()
    return {
        "nearest": nearest,
        "median": median,
        "farthest": farthest,
        "coverage": round(readings / int(histogram.sum()), 4),
        "frames_sampled": sampled,
    }
