"""Time `bonecast track` from start to exit: a folder of 512x424 PNGs with two people, to CSV.

Two seconds of motion capture are rendered with a Kinect v2's lens and noise, saved by Pillow, and
played forwards and backwards to the length wanted. Making the bodies needs the train extra.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import asdict
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter, process_time, thread_time

import numpy as np
import peer
from PIL import Image

from bonecast import Camera, Tracker, open_depth
from bonecast.export import open_writer
from bonecast.train.synth import locomotion
from bonecast.train.synth.assets import load_bodies

MOTIONS = "13_29.bvh.gz", "14_06.bvh.gz"  # exercises on the spot
RENDERED, PROFILED = 60, 300  # frames


def write_frames(clip: Path, mocap: Path, count: int) -> None:
    camera, bodies = Camera.preset("kinect2"), load_bodies("test", lambda *_: None)
    motions = [mocap / name for name in MOTIONS]
    shots = locomotion.play(
        motions, bodies, start=2, seed=0, sensor="time-of-flight", camera=camera
    )
    clip.mkdir(parents=True)
    for number, shot in enumerate(islice(shots, RENDERED)):
        Image.fromarray(shot.depth).save(clip / f"{number}.png")
    there_and_back = cycle([*range(RENDERED), *range(RENDERED - 2, 0, -1)])
    for number, original in islice(enumerate(there_and_back), RENDERED, count):
        (clip / f"{number}.png").hardlink_to(clip / f"{original}.png")
    (clip / "camera.json").write_text(json.dumps(asdict(camera) | {"fps": locomotion.FPS}))


def profile(clip: Path, output: Path) -> dict[str, float]:
    """Each step's CPU milliseconds a frame, in this process."""
    recording, tracker, spent = open_depth(clip), Tracker(), Counter()
    start = process_time()
    count = sum(1 for _ in islice(recording, PROFILED))
    spent["decoding"] = process_time() - start
    with open_writer(output) as writer:
        for frame in islice(recording, PROFILED):
            start = thread_time()
            scene = tracker.update(frame)
            tracked = thread_time()
            scene = scene.replace(floor=scene.floor)
            grounded = thread_time()
            writer.add(scene)
            spent["tracking"] += tracked - start
            spent["the floor"] += grounded - tracked
            spent["CSV"] += thread_time() - grounded
    return {step: 1000 * seconds / count for step, seconds in spent.items()}


def time_command(*arguments: object) -> tuple[float, float]:
    """Seconds by the clock, and of CPU time."""
    before, start = os.times(), perf_counter()
    subprocess.run([sys.executable, "-m", "bonecast", *map(str, arguments)], check=True)
    return perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mocap", type=Path, help="the folder of CMU's BVH files")
    parser.add_argument("--frames", type=int, default=3000, help="in the clip (3000)")
    parser.add_argument("--runs", type=int, default=3, help="of which the median counts (3)")
    parser.add_argument("--clip", type=Path, help="keep the frames in this folder, and reuse them")
    parser.add_argument("--peer", type=Path, metavar="ENV", help="MediaPipe's environment")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        clip, output = args.clip or Path(scratch, "clip"), Path(scratch, "tracks.csv")
        if not clip.exists():
            write_frames(clip, args.mocap, max(args.frames, RENDERED))
        count = len(open_depth(clip))
        profile(clip, output)  # compiles, and loads the kernels
        for step, milliseconds in profile(clip, output).items():
            print(f"{step:10}{milliseconds:6.2f} ms of CPU time a frame")
        runs = [time_command("track", clip, "-o", output) for _ in range(args.runs)]
        people = (output.read_bytes().count(b"\n") - 1) / 20 / count
    wall, cpu = 1000 * np.median(runs, axis=0) / count
    print(f"{count} frames with {people:.2f} people: {wall:.2f} ms a frame, {cpu:.2f} of CPU time")
    if args.peer:
        python = peer.prepare_environment(args.peer)
        peer.pin(None)
        print(f"{np.mean(peer.time_mediapipe(python, 200)) / wall:.1f} times MediaPipe's speed")


if __name__ == "__main__":
    main()
