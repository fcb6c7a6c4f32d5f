"""Time the stages of tracking."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter
from timeit import repeat
from typing import Any

import numpy as np

from bonecast.detection.forest.search import Sampling
from bonecast.detection.forest.trees import Forest
from bonecast.detection.forest.working_image import Resampler
from bonecast.detection.forest_output import run_forest
from bonecast.detection.model import load_models
from bonecast.detection.presets import PRESETS
from bonecast.scene.frame import DepthFrame
from bonecast.scene.limits import Limits
from bonecast.sources import Recording
from bonecast.tracking.tracker import Tracker

_WARM_UP = 20
_HELD_PIXELS = 50_000_000  # frames are decoded beforehand, as many as this allows
_BATCH_RUNS = 5


def time_stages(tracker: Tracker, recording: Recording, frames: int) -> dict[str, Any]:
    """Track `frames` frames, going to and fro over the start of the recording.

    A stage's mean is over all frames, and its median and p99 over those in which it ran.
    """
    return _time_updates(tracker, _hold(recording, frames), frames, recording.is_stills)


def to_and_fro(held: Sequence[DepthFrame]) -> Iterator[DepthFrame]:
    """The frames forwards, then backwards, and so on for ever, at their mean rate."""
    period = (held[-1].time - held[0].time) / max(len(held) - 1, 1) or 1 / 30
    for number, frame in enumerate(cycle([*held, *held[-2:0:-1]])):
        yield DepthFrame(frame.millimetres, frame.camera, time=number * period)


def check_and_time_gpu(
    preset: str, model: Path | None, threads: int, recording: Recording, frames: int
) -> dict[str, Any]:
    """The figures of `time_stages` on the GPU, its speed in batches, and its match with the CPU."""
    tracker = Tracker(preset=preset, model=model, threads=threads, device="cuda")
    from bonecast.detection.cuda.agreement import compare
    from bonecast.detection.cuda.forest_runner import ForestRunner

    held, loaded = _hold(recording, frames), load_models(model)[0]
    forest, resampler = Forest.of(loaded.trees), Resampler(recording.camera)
    sampling = Sampling.every(*PRESETS[preset].spacings)
    runner = ForestRunner(forest, Limits.far, sampling)
    centre = (resampler.working.cx, resampler.working.cy)
    wanted = [
        run_forest(forest, resampler(frame.millimetres), centre, Limits.far, sampling)
        for frame in held
    ]
    routes = {
        "single frames": map(runner.run_forest, held),
        "batch": runner.run_forest_batch(held),
    }
    checks = {
        route: compare(zip(wanted, found, strict=True), loaded.refiner, PRESETS[preset])
        for route, found in routes.items()
    }
    figures = _time_updates(tracker, held, frames, recording.is_stills)
    batch = list(islice(to_and_fro(held), frames))

    def track_batch(batch: Sequence[DepthFrame]) -> None:
        tracker.reset()
        tracker.update_batch(batch)

    return figures | {
        "batch_survey_fps": _batch_rate(lambda b: deque(runner.run_forest_batch(b), 0), batch),
        "batch_fps": _batch_rate(track_batch, batch),
        "checks": {route: check._asdict() for route, check in checks.items()},
        "agrees": all(check.holds for check in checks.values()),
    }


def _hold(recording: Recording, frames: int) -> list[DepthFrame]:
    pixels = recording.camera.width * recording.camera.height
    held = list(islice(recording, min(frames, _HELD_PIXELS // pixels)))
    recording.close()  # a camera would go on using the processor
    return held


def _batch_rate(job: Callable[[Sequence[DepthFrame]], object], batch: list[DepthFrame]) -> float:
    """Frames a second in the median run, so the first one's allocations do not count."""
    seconds = repeat(lambda: job(batch), number=1, repeat=_BATCH_RUNS)
    return round(len(batch) / float(np.median(seconds)), 1)


def _time_updates(
    tracker: Tracker, held: list[DepthFrame], frames: int, is_stills: bool
) -> dict[str, Any]:
    times: defaultdict[str, list[float]] = defaultdict(list)
    bodies, last = 0, 0.0

    def lap(stage: str) -> None:
        nonlocal last
        before, last = last, perf_counter()
        times[stage].append(1000 * (last - before))

    for number, frame in enumerate(islice(to_and_fro(held), _WARM_UP + frames)):
        if number == _WARM_UP:
            bodies = 0
            for laps in times.values():
                laps.clear()
        if is_stills:
            tracker.reset()
        start = last = perf_counter()
        bodies += len(tracker.update(frame, lap=lap).bodies)
        last = start
        lap("total")
    stages = {
        stage: {
            "mean_ms": round(sum(laps) / frames, 3),
            "median_ms": round(float(np.median(laps)), 3),
            "p99_ms": round(float(np.percentile(laps, 99)), 3),
        }
        for stage, laps in times.items()
        if laps
    }
    return {
        "stages": stages,
        "fps": round(1000 / stages["total"]["mean_ms"], 1),
        "bodies": round(bodies / frames, 2),
    }
