"""What following people through time does to the tracker's own output.

    python benchmarks/steadiness.py DATA [--model MODEL]

DATA holds cmu and depth/eval. Jitter and lag are measured on rendered video of CMU's test
subjects, whose truth is exact, and again on the real frames. The forecast error is measured on
the real frames, against the tracker's own later output.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bonecast import DepthFrame, Predictor, Scene, Tracker, open_depth, smooth_offline
from bonecast.evaluation.forecasts import coverage, mean_errors
from bonecast.scene.track import Track
from bonecast.sources import find_clips, read_joint_labels
from bonecast.train.synth import sensors
from bonecast.train.synth.assets import load_bodies
from bonecast.train.synth.locomotion import FPS, play
from bonecast.train.synth.mocap import list_clips

STILL = 0.02  # a still joint truly stays within so many metres of its mean, over SPAN frames
SPAN = 15
FAST = 1.0  # metres a second
NOBODY = np.full((20, 3), np.nan)

Clip = Iterable[tuple[DepthFrame, np.ndarray]]


def rendered(folder: Path) -> Iterator[Clip]:
    bodies, kinds = load_bodies("test", lambda *_: None), list(sensors.SENSORS)
    for n, clip in enumerate(list_clips(folder, "test")[3::7]):
        shots = islice(play([clip], bodies, start=0, seed=n, sensor=kinds[n % len(kinds)]), 150)
        yield (
            (DepthFrame(s.depth, s.camera, time=k / FPS), s.joints[0]) for k, s in enumerate(shots)
        )


def recorded(folder: Path) -> Iterator[Clip]:
    for clip in find_clips(folder):
        labels = read_joint_labels(clip) or {}
        yield ((frame, labels.get(frame.index, [NOBODY])[0]) for frame in open_depth(clip))


def main_person(scenes: Iterable[Scene]) -> np.ndarray:
    surest = (max(s.bodies, key=lambda b: b.confidence.mean(), default=None) for s in scenes)
    return np.array([NOBODY if body is None else body.positions for body in surest])


def track(clip: Clip, model: Path | None) -> dict[str, np.ndarray]:
    """The truth, and the tracker's output without smoothing, with it, and smoothed offline."""
    frames, truths = zip(*clip, strict=True)
    tracker = Tracker(model=model, smoothing=0)
    scenes = [tracker.update(frame) for frame in frames]
    tracker = Tracker(model=model)
    return {
        "times": np.array([frame.time for frame in frames]),
        "truth": np.array(truths),
        "raw": main_person(scenes),
        "live": main_person(map(tracker.update, frames)),
        "offline": main_person(smooth_offline(scenes)),
    }


def steadiness(clips: list[dict[str, np.ndarray]]) -> dict[str, Any]:
    """For each kind of output, on the joints that all kinds have:

    `spread_mm` is a still joint's median scatter within half a second, and `step_mm` its mean move
    from frame to frame. `lag_frames` is how far a fast joint trails the unsmoothed output.
    """
    kinds = ("raw", "live", "offline")
    joined = {
        name: np.concatenate([part for clip in clips for part in (clip[name], NOBODY[None])])
        for name in ("truth", *kinds)
    }
    truth = joined["truth"]
    found = np.isfinite(sum(joined.values())).all(axis=2)

    def scatter(positions: np.ndarray) -> np.ndarray:
        spans = sliding_window_view(positions, SPAN, axis=0)
        return np.linalg.norm(spans - spans.mean(axis=3, keepdims=True), axis=2)

    still = (scatter(truth).max(axis=2) < STILL) & sliding_window_view(found, SPAN, axis=0).all(2)
    steps = np.gradient(truth, axis=0)
    fast = found & (np.linalg.norm(steps, axis=2) > FAST / FPS)
    figures = {}
    for kind in kinds:
        errors = joined[kind] - truth
        moves = np.linalg.norm(np.diff(sliding_window_view(errors, SPAN, axis=0)[still]), axis=1)
        behind = ((joined["raw"] - joined[kind]) * steps)[fast].sum() / (steps[fast] ** 2).sum()
        spread = np.sqrt((scatter(joined[kind])[still] ** 2).mean(axis=1))
        figures[kind] = {
            "spread_mm": round(1000 * float(np.median(spread)), 2),
            "step_mm": round(1000 * float(moves.mean()), 2),
            "lag_frames": round(float(behind), 2),
            "within_10cm": round(float((np.linalg.norm(errors[found], axis=1) < 0.1).mean()), 3),
        }
    return figures


def forecasts(clips: list[dict[str, np.ndarray]]) -> dict[str, Any]:
    streams = [Track.from_positions(clip["times"], clip["live"]) for clip in clips]
    still = mean_errors(Predictor("still"), streams)
    figures = {"still_mm": (1000 * still).round(1).tolist()}
    for method in ("learned", "damped", "ewma"):
        figures[method] = (mean_errors(Predictor(method), streams) / still).round(3).tolist()
    return figures | {"within_90": coverage(Predictor(), streams[::3]).round(3).tolist()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()
    clips = [track(clip, args.model) for clip in rendered(args.data / "cmu")]
    print("rendered", json.dumps(steadiness(clips)), flush=True)
    clips = [track(clip, args.model) for clip in recorded(args.data / "depth" / "eval")]
    print("eval", json.dumps(steadiness(clips)))
    print("forecast", json.dumps(forecasts(clips)))


if __name__ == "__main__":
    main()
