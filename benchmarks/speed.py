"""Time each result, each output and a first run, against MediaPipe Pose. This needs Linux.

    python benchmarks/speed.py DATA

With DATA the frames are real. No recording there has two people, so a jogger from UTD-MHAD is
pasted into the room of `video/fall`, whose lens is the same. Without it, the bundled clip is used,
which is rendered and flatters Bonecast. All three tables take some six minutes.
"""

import argparse
import compileall
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from time import perf_counter, sleep
from typing import NamedTuple

import numpy as np
from peer import HERE, WARM_UP, Peer

from bonecast import DepthFrame, Scene, Tracker, open_depth, smooth_offline
from bonecast.cli.options import DEMO
from bonecast.detection.presets import PRESETS
from bonecast.evaluation.timing import to_and_fro
from bonecast.sources import ClipWriter

PROJECT = HERE.parent
WIDTH, HEIGHT = 512, 424  # of the PNGs
JOGGER_SHIFT = -60, -200  # pixels down and right, to a free patch of the floor

ASKED: dict[str, tuple[float, Callable[[Scene], object]]] = {
    "predict": (25, lambda scene: [body.predict(0.2) for body in scene.bodies]),
    "orientations": (25, lambda scene: [body.orientations for body in scene.bodies]),
    "hands_closed": (25, lambda scene: [body.hands_closed for body in scene.bodies]),
    "events": (25, lambda scene: scene.events),
    "world space": (25, lambda scene: scene.floor and scene.in_space("world")),
    "body_index": (10, lambda scene: scene.body_index),
    "parts": (8, lambda scene: scene.parts),
    "draw": (4, lambda scene: scene.draw()),
}
"""Each result's target, and how it is asked for."""


class Clips(NamedTuple):
    one: list[DepthFrame] | None
    two: list[DepthFrame]
    five: list[DepthFrame] | None


class Row(NamedTuple):
    """In "ms", `value` is for a frame, and `target` is times MediaPipe's speed."""

    name: str
    value: float
    unit: str
    target: float | None = None
    note: str = ""


def load_clips(data: Path | None) -> Clips:
    if data is None:
        return Clips(None, list(open_depth(DEMO)), None)
    one, jogger, five = (
        list(open_depth(data / "depth" / name))
        for name in ("video/fall", "utd/a22_s2_t1", "scenes/five_people")
    )
    two = []
    for frame, other in zip(one, to_and_fro(jogger), strict=False):
        person = np.roll(other.millimetres.repeat(2, 0).repeat(2, 1), JOGGER_SHIFT, (0, 1))
        room = frame.millimetres
        depth = np.where((person > 0) & ((person < room) | (room == 0)), person, room)
        two.append(DepthFrame(depth, frame.camera, time=frame.time))
    return Clips(one, two, five)


class Stopwatch:
    """Frames are made one at a time, as a camera's are, and that is not counted."""

    def __init__(self) -> None:
        self._excluded = 0.0

    def now(self) -> float:
        return perf_counter() - self._excluded

    def excluding(self, frames: Iterator[DepthFrame]) -> Iterator[DepthFrame]:
        start = perf_counter()
        for frame in frames:
            self._excluded += perf_counter() - start
            yield frame
            start = perf_counter()


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Keep this thread, and whatever it starts, on so many cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[-count:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def time_results(clips: Clips, peer: Peer, args: argparse.Namespace) -> Iterator[Row]:
    """Tracking is counted in each, and decoding in none."""
    times: dict[str, list[float]] = defaultdict(list)
    people: dict[str, list[int]] = defaultdict(list)
    tracker = Tracker(preset=args.preset)

    def stills(frames: Iterable[DepthFrame]) -> Iterator[Scene]:
        for frame in frames:
            tracker.reset()
            yield tracker.update(frame)

    def video(frames: Iterable[DepthFrame]) -> Iterator[Scene]:
        tracker.reset()
        return map(tracker.update, frames)

    def positions(scene: Scene) -> object:
        return [(body.positions, body.confidence) for body in scene.bodies]

    cases = {
        "Video of one person": (70, clips.one, video, positions),
        "Video of two": (50, clips.two, video, positions),
        "A still of five": (12, clips.five, stills, positions),
        **{f"Two, with {name}": (aim, clips.two, video, ask) for name, (aim, ask) in ASKED.items()},
        "Two, with smooth_offline": (8, clips.two, lambda f: smooth_offline(video(f)), positions),
    }
    cases = {name: case for name, case in cases.items() if case[1]}
    for turn in range(args.rounds + 1):  # the first makes look-up tables, and is not counted
        with on_cores(1):
            if turn:
                peer.take_turn(args.frames)
            for name, (_, held, scenes_of, ask) in cases.items():
                clock = Stopwatch()
                frames = islice(to_and_fro(held), args.frames if turn else WARM_UP)
                start = clock.now()
                for scene in scenes_of(clock.excluding(frames)):
                    ask(scene)
                    before, start = start, clock.now()
                    if turn:
                        times[name].append(1000 * (start - before))
                        people[name].append(len(scene.bodies))
    for name, (target, *_) in cases.items():
        yield Row(name, np.mean(times[name]), "ms", target, f"{np.mean(people[name]):.1f} people")
        if name == "Video of two":
            yield Row("Its slowest 1%", np.percentile(times[name], 99), "ms", 12)


def write_pngs(frames: list[DepthFrame], numbers: Iterable[int], clip: Path) -> Path:
    """The frames' middles, to and fro, under these numbers."""
    whole, originals = frames[0].camera, clip.with_suffix(".originals")
    width, height = min(WIDTH, whole.width), min(HEIGHT, whole.height)
    left, top = (whole.width - width) // 2, (whole.height - height) // 2
    camera = replace(whole, width=width, height=height, cx=whole.cx - left, cy=whole.cy - top)
    with ClipWriter(originals, fps=30) as writer:
        for n, frame in enumerate(frames):
            depth = frame.millimetres[top : top + height, left : left + width]
            writer.write(DepthFrame(depth, camera, time=n / 30))
    clip.mkdir()
    shutil.copy(originals / "camera.json", clip)
    files = sorted(originals.rglob("*.png"))
    files += files[-2:0:-1]
    for n, number in enumerate(numbers):
        (clip / f"{number:06d}.png").hardlink_to(files[n % len(files)])
    return clip


def peak_megabytes(process: int) -> float:
    """Watches until it ends. What the system reports afterwards is at least this process's own."""
    peak, status = 0.0, Path(f"/proc/{process}/status")
    with suppress(OSError):
        while found := re.search(r"VmHWM:\s*(\d+)", status.read_text()):
            peak = int(found[1]) * 1024 / 1e6
            sleep(0.05)
    return peak


def run(*arguments: object, **variables: object) -> tuple[float, float, str]:
    """Seconds until `bonecast` has printed a first row and until it ends, and its peak memory."""
    command = [sys.executable, "-m", "bonecast", *map(str, arguments)]
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    with tempfile.TemporaryFile() as log, on_cores(2), ThreadPoolExecutor() as pool:
        start = perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=environment)
        peak = pool.submit(peak_megabytes, process.pid)
        rows = [perf_counter() - start for n, _ in enumerate(process.stdout) if n == 1]
        status, seconds = process.wait(), perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read().decode()}")
    return rows[0] if rows else np.nan, seconds, f"{peak.result():.0f} MB"


def time_outputs(clips: Clips, peer: Peer, args: argparse.Namespace) -> Iterator[Row]:
    """Each command runs on a short input first, in case it has a kernel of its own to compile."""
    folder = Path(args.scratch)
    long = write_pngs(clips.two, range(args.pngs), folder / "long")
    short = write_pngs(clips.two[:30], range(30), folder / "short")
    gap = write_pngs(clips.two[:30], [*range(15), *range(18000, 18015)], folder / "gap")
    with on_cores(1):
        peer.take_turn(args.frames)
    for command, kind, target in [
        ("track", "csv", 12),
        ("track", "jsonl", 10),
        ("track", "bvh", 10),
        ("track", "glb", 10),
        ("render", "mp4", 2),
    ]:
        run(command, short, "-o", short.with_suffix(f".{kind}"))
        _, seconds, memory = run(command, long, "-o", long.with_suffix(f".{kind}"))
        yield Row(f"{command} to {kind.upper()}", 1000 * seconds / args.pngs, "ms", target, memory)
    for command, kind in (("predict", "csv"), ("convert", "jsonl")):
        for clip in (short, long):
            output = folder / f"{command}_{clip.name}.{kind}"
            _, seconds, memory = run(command, clip.with_suffix(".csv"), "-o", output)
        yield Row(f"{command} on that CSV, to {kind.upper()}", seconds, "s", 1.5, memory)
    run("track", gap, "-o", gap.with_suffix(".jsonl"))
    for kind, target in (("trc", None), ("mot", 0.4)):
        for clip in (short, gap):
            output = clip.with_suffix(f".{kind}")
            _, seconds, memory = run("convert", clip.with_suffix(".jsonl"), "-o", output)
        yield Row(f"30 frames around a 10 min gap, to {kind.upper()}", seconds, "s", target, memory)
    with on_cores(1):
        peer.take_turn(args.frames)


def build_wheel(folder: Path) -> Path:
    """With this environment's Numba, which is what will load its kernels."""
    pins = folder / "pins.txt"
    pins.write_text("".join(f"{n}=={version(n)}\n" for n in ("numba", "llvmlite", "numpy")))
    command = [sys.executable, "-m", "build", "--outdir", folder, PROJECT]
    environment = os.environ | {"PIP_CONSTRAINT": str(pins), "PYTHONPATH": ""}
    subprocess.run(command, env=environment, stdout=sys.stderr, check=True)
    return next(folder.glob("*.whl"))


def time_first_runs(clips: Clips, _: Peer, args: argparse.Namespace) -> Iterator[Row]:
    """An install from a clone or from git is the wheel's files, less its kernels."""
    folder = Path(args.scratch)
    site, clip = folder / "site", write_pngs(clips.two[:1], [0], folder / "still")
    with zipfile.ZipFile(args.wheel or build_wheel(folder)) as wheel:
        wheel.extractall(site)
    compileall.compile_dir(site, quiet=1)  # as pip does

    def first_skeleton(name: str, target: float | None, cache: str) -> Row:
        seconds, _, memory = run("track", clip, PYTHONPATH=site, BONECAST_CACHE=folder / cache)
        return Row(name, seconds, "s", target, memory)

    yield first_skeleton("First skeleton, from a wheel", 5, "wheel")
    shutil.rmtree(site / "bonecast" / "jit" / "compiled")
    yield first_skeleton("First skeleton, from a clone or git", 10, "clone")
    yield first_skeleton("First skeleton of a later run", None, "clone")
    _, seconds, memory = run("warm-up", PYTHONPATH=site, BONECAST_CACHE=folder / "everything")
    yield Row("Everything compiled", seconds, "s", 20, memory)


def print_table(title: str, rows: list[Row], peer: Peer) -> None:
    """In Markdown."""
    peers = {name: np.mean(times) for name, times in peer.milliseconds.items() if times}
    head = [title, "Time", *(f"Times {name}" for name in peers), "Target", ""]
    lines = [head, ["---"] * len(head)]
    for name, value, unit, target, note in rows:
        ratios = [each / value for each in peers.values()]
        shown = [f"{ratio:.1f}" if unit == "ms" else "" for ratio in ratios]
        goal = "" if target is None else f"{target:g}" + " s" * (unit == "s")
        if target and not (ratios[0] >= target if unit == "ms" else value <= target):
            goal += ", missed"
        lines.append([name, f"{value:.2f} {unit}", *shown, goal, note])
    lines += [[name, f"{ms:.2f} ms", *[""] * (len(head) - 2)] for name, ms in peers.items()]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print(flush=True)
    for times in peer.milliseconds.values():
        times.clear()


TABLES = {
    "results": ("One core", time_results),
    "outputs": ("Two cores, {pngs} PNGs, start to exit", time_outputs),
    "first-run": ("A first run, on two cores", time_first_runs),
}


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("data", nargs="?", type=Path, help="the folder of real recordings")
    add("--table", choices=TABLES, action="append", help="print only this; can be repeated")
    add("--preset", choices=PRESETS, default="default", help="for the table of results")
    add("--rounds", type=count, default=3, help="turns that each result takes (3)")
    add("--frames", type=count, default=600, help="frames in a turn (600)")
    add("--pngs", type=count, default=3000, help="frames that the commands read (3000)")
    add("--wheel", type=Path, help="one from `python -m build`, which saves two minutes")
    add("--env", type=Path, default=PROJECT / ".venv-peer", help="MediaPipe's environment")
    args = parser.parse_args()
    clips, peer = load_clips(args.data), Peer(args.env)
    Tracker.warm_up()
    for name in args.table or TABLES:
        title, measure = TABLES[name]
        with tempfile.TemporaryDirectory() as args.scratch:
            print_table(title.format(pngs=args.pngs), list(measure(clips, peer, args)), peer)


if __name__ == "__main__":
    main()
