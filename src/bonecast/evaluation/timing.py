"""Time the stages of tracking."""

from collections import defaultdict
from itertools import cycle, islice
from time import perf_counter
from typing import Any

import numpy as np

from bonecast.sources import Recording
from bonecast.tracker import Tracker

_WARM_UP = 20
_HELD_PIXELS = 50_000_000  # frames are decoded beforehand, as many as this allows


def time_stages(tracker: Tracker, recording: Recording, frames: int) -> dict[str, Any]:
    """Track `frames` frames, going round the start of the recording as often as needed."""
    pixels = recording.camera.width * recording.camera.height
    held = list(islice(recording, min(frames, _HELD_PIXELS // pixels)))
    recording.close()  # a camera would go on using the processor
    times: defaultdict[str, list[float]] = defaultdict(list)
    bodies, last = [], 0.0

    def lap(stage: str) -> None:
        nonlocal last
        before, last = last, perf_counter()
        times[stage].append(1000 * (last - before))

    for frame in islice(cycle(held), _WARM_UP + frames):
        if recording.fps == 0 or frame is held[0]:
            tracker.reset()
        start = last = perf_counter()
        bodies.append(len(tracker.update(frame, lap=lap).bodies))
        last = start
        lap("total")
    stages = {
        stage: {
            "median_ms": round(float(np.median(laps[_WARM_UP:])), 3),
            "p99_ms": round(float(np.percentile(laps[_WARM_UP:], 99)), 3),
        }
        for stage, laps in times.items()
    }
    return {
        "stages": stages,
        "fps": round(1000 / stages["total"]["median_ms"], 1),
        "bodies": round(float(np.mean(bodies[_WARM_UP:])), 2),
    }
