"""Bonecast's own output for rendered video, with its noise, smoothing and mistakes."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np

from bonecast.scene.frame import DepthFrame
from bonecast.scene.track import Track
from bonecast.tracking.tracker import Tracker
from bonecast.train.forecaster.examples import unbroken_runs
from bonecast.train.synth.assets import load_bodies
from bonecast.train.synth.sensors import SENSORS
from bonecast.train.synth.video import FPS, play

_LONGEST = 360  # frames of one clip


def tracked_renderings(
    clips: list[Path], frames: int, seed: int, report: Callable[[str, int, int], None]
) -> list[np.ndarray]:
    """Runs at 30 fps from at most `frames` frames, of clips in random order with each sensor."""
    bodies, sensors, runs, done = load_bodies("train", report), list(SENSORS), [], 0
    for n, clip in enumerate(np.random.default_rng(seed).permutation(len(clips))):
        if done == frames:
            break
        video = play(
            [clips[clip]], bodies, start=0, seed=seed + n, sensor=sensors[n % len(sensors)]
        )
        tracker, poses = Tracker(), {}
        for index, shot in enumerate(islice(video, min(_LONGEST, frames - done))):
            found = tracker.update(DepthFrame(shot.depth, shot.camera, time=index / FPS)).bodies
            if found:
                poses[index / FPS] = max(found, key=lambda body: body.confidence.mean()).positions
            done += 1
            report("Tracking rendered video", done, frames)
        if poses:
            runs += unbroken_runs(Track.from_positions(list(poses), list(poses.values())))
    return runs
