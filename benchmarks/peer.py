"""Time Bonecast against MediaPipe Pose, taking turns on one core.

MediaPipe works on colour, so it is a peer for speed only. It follows one person in a 640x480
photo, in video mode. Bonecast runs on one thread with each preset; decoding is not timed.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

import numpy as np

from bonecast.detection.presets import PRESETS
from bonecast.evaluation.timing import to_and_fro
from bonecast.scene.frame import DepthFrame
from bonecast.sources import open_depth
from bonecast.system.errors import BonecastError
from bonecast.tracking.tracker import Tracker

HERE = Path(__file__).resolve().parent
WARM_UP = 20  # frames at the start of each turn that are not counted


@dataclass
class Clip:
    """A decoded clip and what has been measured on it."""

    name: str
    frames: list[DepthFrame]
    is_video: bool
    tracker: Tracker
    milliseconds: list[float] = field(default_factory=list)
    bodies: list[int] = field(default_factory=list)


def load_clip(folder: Path, most: int) -> list[Clip]:
    """One for each preset."""
    recording = open_depth(folder)
    frames = list(itertools.islice(recording, most))
    return [
        Clip(
            f"{folder.resolve().name}, {preset}",
            frames,
            not recording.is_stills,
            Tracker(preset=preset),
        )
        for preset in PRESETS
    ]


def time_bonecast(clip: Clip, count: int) -> None:
    """Play the clip to and fro. Stills are searched afresh each time."""
    tracker = clip.tracker
    for step, frame in enumerate(itertools.islice(to_and_fro(clip.frames), WARM_UP + count)):
        if step == 0 or not clip.is_video:
            tracker.reset()
        start = perf_counter()
        found = [(body.positions, body.confidence) for body in tracker.update(frame).bodies]
        elapsed = perf_counter() - start
        if step >= WARM_UP:
            clip.milliseconds.append(elapsed * 1000)
            clip.bodies.append(len(found))


def time_mediapipe(python: Path, count: int) -> list[float]:
    command = [str(python), str(HERE / "peer_mediapipe.py"), str(WARM_UP), str(count)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"MediaPipe failed:\n{result.stderr}")
    return json.loads(result.stdout.splitlines()[-1])


def prepare_environment(folder: Path) -> Path:
    """The Python of an environment with MediaPipe, which is created if need be."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        print(f"Installing MediaPipe in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", str(folder)], check=True)
    install = [str(python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.run([*install, "-r", str(HERE / "peer-requirements.txt")]).returncode:
        sys.exit("MediaPipe did not install; version 0.10.14 needs Python 3.12 or earlier")
    return python


def pin(core: int | None) -> str:
    """Keep this thread, and the processes that it starts, on one core. Returns a caption."""
    if not hasattr(os, "sched_setaffinity"):
        return "Not pinned: this system cannot keep a process on one core"
    allowed = os.sched_getaffinity(0)
    core = max(allowed) if core is None else core
    if core not in allowed:
        sys.exit(f"core {core} is not available; give one of {sorted(allowed)}")
    os.sched_setaffinity(0, {core})
    return f"Pinned to core {core}"


def print_table(peer: list[float], clips: list[Clip]) -> None:
    rows = [("MediaPipe Pose", peer, 1.0)]
    rows += [(clip.name, clip.milliseconds, float(np.mean(clip.bodies))) for clip in clips]
    width = max(len(name) for name, _, _ in rows)
    print(f"{'':{width}}  mean ms  median ms  p99 ms  bodies  times as fast: mean    p99")
    for name, milliseconds, bodies in rows:
        mean, (median, p99) = np.mean(milliseconds), np.percentile(milliseconds, [50, 99])
        ratios = f"{np.mean(peer) / mean:19.1f}  {np.mean(peer) / p99:5.1f}"
        print(f"{name:{width}}  {mean:7.2f}  {median:9.2f}  {p99:6.2f}  {bodies:6.2f}  {ratios}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="+", type=Path, help="folders that `bonecast track` reads")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each takes (3)")
    parser.add_argument("--frames", type=int, default=400, help="frames timed a turn (400)")
    parser.add_argument("--core", type=int, help="the core to run on (the last)")
    parser.add_argument(
        "--env", type=Path, default=HERE.parent / ".venv-peer", help="MediaPipe's environment"
    )
    args = parser.parse_args()
    if args.rounds < 1 or args.frames < 1:
        parser.error("--rounds and --frames must be at least 1")
    try:
        clips = [clip for folder in args.clips for clip in load_clip(folder, WARM_UP + args.frames)]
    except BonecastError as error:
        sys.exit(str(error))
    python = prepare_environment(args.env)
    caption = pin(args.core)
    for clip in clips:  # loads the kernels, and makes the look-up tables
        time_bonecast(clip, args.frames)
        clip.milliseconds, clip.bodies = [], []
    peer: list[float] = []
    for turn in range(args.rounds):
        print(f"Round {turn + 1} of {args.rounds}", file=sys.stderr)
        peer += time_mediapipe(python, args.frames)
        for clip in clips:
            time_bonecast(clip, args.frames)
    print(f"{caption}; {args.rounds} x {args.frames} frames each")
    print_table(peer, clips)


if __name__ == "__main__":
    main()
