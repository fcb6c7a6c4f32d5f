"""Measure taught gestures: how often other people fire them, what else does, and their cost.

    python benchmarks/gestures.py DATA

DATA holds depth/utd, motion/kinect1, and cmu with its index.csv. Each gesture is watched for alone.
The settings were chosen on the rows marked "tuning". UTD-MHAD's strays set the strictness.
"""

import argparse
import csv
import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from time import process_time
from typing import NamedTuple

import numpy as np

from bonecast import Gesture, Gestures, Scene, Track, Tracker, open_depth, read_tracks

FPS, AROUND = 30, 12  # frames that are kept on either side of a labelled action
EVERYDAY = re.compile(r"(normal |slow |brisk )?(walk|sit|stand)\b", re.IGNORECASE)
CMU_ACTIONS = {
    "wave": "111_37 113_27 143_25",
    "throw": "111_33 113_24 124_01",
    "box": "13_17 14_01 79_08 80_10",
    "sit": "13_01 14_27 113_15 143_18 75_17",
    "pick up": "26_09 64_26 111_17 115_01",
    "jumping jacks": "22_15 23_16",
    "squat": "22_14 23_14",
    "drink": "13_09 14_37 79_38",
    "jog": "02_03 16_35 35_17 09_01",
    "walk": "07_01 16_15 35_01 02_01",
    "kick": "10_03 11_01 74_03",
    "jump": "13_11 16_05 16_01 13_39",
    "shoot a basket": "124_04 06_15",
}


class Clip(NamedTuple):
    person: int
    action: int
    track: Track
    scenes: list[Scene]


def clip_of(person: int, action: int, track: Track) -> Clip:
    return Clip(person, action, track, list(track.scenes()))


def utd(folder: Path) -> Iterator[Clip]:
    """Tracked from depth, from folders such as a01_s3_t1."""
    tracker = Tracker()
    for path in sorted(folder.glob("a*_s*")):
        tracker.reset()
        track = max(Track.from_scenes(tracker.update_batch(open_depth(path))).values(), key=len)
        action, person = map(int, re.findall(r"\d+", path.name)[:2])
        yield clip_of(person, action, track)


def precog(folder: Path) -> Iterator[Clip]:
    """Each person's first three of each action, cut from Microsoft's skeletons."""
    counts: dict[tuple[int, int], int] = {}
    for path in sorted(folder.glob("*.npy")):
        poses, actions = np.load(path), np.loadtxt(path.with_suffix(".actions.txt"), dtype=int)
        groups = itertools.groupby(np.flatnonzero(actions), key=actions.__getitem__)
        runs = [np.fromiter(group, int) for _, group in groups]
        edges = [[0], *runs, [len(poses)]]
        for before, run, after in zip(edges, runs, edges[2:], strict=False):
            key = int(path.stem.split("_")[1]), int(actions[run[0]])
            counts[key] = counts.get(key, 0) + 1
            kept = poses[max(run[0] - AROUND, before[-1]) : min(run[-1] + AROUND, after[0])]
            if counts[key] <= 3:
                yield clip_of(*key, Track.from_positions(np.arange(len(kept)) / FPS, kept))


def cmu(folder: Path) -> Iterator[Clip]:
    """The first 7 s of captures with like descriptions. Nobody was shown how to move."""
    for action, names in enumerate(CMU_ACTIONS.values()):
        for name in names.split():
            poses = read_tracks(folder / f"{name}.bvh.gz")[0].positions[: 7 * FPS]
            track = Track.from_positions(np.arange(len(poses)) / FPS, poses)
            yield clip_of(int(name.split("_")[0]), action, track)


def firings(gestures: Gestures, scenes: Sequence[Scene]) -> int:
    gestures.reset()
    return sum(len(gestures.watch(scene).events) for scene in scenes)


def score(title: str, lessons: Sequence[Sequence[Clip]], tests: Sequence[Clip]) -> None:
    """Teach from each lesson's clips, and play it all the tests but those."""
    own, others, strays = [], [], []
    for lesson in lessons:
        gestures = Gestures([Gesture.learn("taught", [clip.track for clip in lesson])])
        for clip in tests:
            count = firings(gestures, clip.scenes)
            if any(clip is shown for shown in lesson):
                own.append(count)
            elif clip.action != lesson[0].action:
                strays.append(count > 0)
            elif all(clip.person != shown.person for shown in lesson):
                others.append(count)
    figures = [f"stray in {np.mean(strays):.3f} of {len(strays)}"]
    if others:
        twice = np.mean(np.greater(others, 1))
        figures += [f"recognised {np.mean(np.greater(others, 0)):.2f} of {len(others)}"]
        figures += [f"more than once {twice:.2f}"]
    if own:
        figures += [f"own example fires once {own.count(1)} of {len(own)}"]
    print(f"{title}: {', '.join(figures)}", flush=True)


def everyday(folder: Path, gestures: Sequence[Gesture]) -> None:
    with (folder / "index.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "test"]
    tracks = [read_tracks(folder / r["file"])[0] for r in rows if EVERYDAY.match(r["description"])]
    plays, minutes = [list(t.scenes()) for t in tracks], sum(map(len, tracks)) / FPS / 60
    counts = [sum(firings(Gestures([one]), scenes) for scenes in plays) for one in gestures]
    rates = np.array(counts) / minutes
    print(f"A minute, in {minutes:.1f} of walking, sitting and standing: ", end="")
    print(f"median {np.median(rates):.2f}, mean {rates.mean():.2f}, worst {rates.max():.2f}")


def cost(clips: Sequence[Clip]) -> None:
    scenes = [scene for clip in clips for scene in clip.scenes]
    for count in (1, 5):
        taught = [Gesture.learn(f"g{n}", [c.track] * count) for n, c in enumerate(clips[::2][:10])]
        gestures, start = Gestures(taught), process_time()
        for scene in scenes * 5:
            gestures.watch(scene)
        spent = 1e3 * (process_time() - start) / len(scenes) / 5
        print(f"Ten gestures of {count} examples each: {spent:.3f} ms a person")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    logging.getLogger("bonecast").setLevel(logging.ERROR)
    clips = list(utd(data / "depth" / "utd"))
    score("UTD-MHAD (tuning)", [[clip] for clip in clips], clips)
    captures = list(cmu(data / "cmu"))
    score("CMU (tuning)", [[clip] for clip in captures], captures)
    fights = list(precog(data / "motion" / "kinect1"))
    firsts = list({(clip.person, clip.action): clip for clip in fights[::-1]}.values())[::-1]
    teachers = sorted((clip for clip in firsts if clip.person <= 6), key=lambda clip: clip.action)
    score("PRECOG, people 1 to 6 (tuning)", [[clip] for clip in teachers], teachers)
    for count in (1, 3, 5):
        lessons = [
            (group * 2)[first : first + count]
            for group in (list(g) for _, g in itertools.groupby(teachers, lambda c: c.action))
            for first in range(0, len(group), 1 if count == 1 else 3)
        ]
        tests = [clip for clip in fights if clip.person > 6]
        score(f"PRECOG, people 7 and 8, taught by {count}", lessons, tests)
    arms = [clip for clip in clips if clip.action <= 21]  # the rest are walking, sitting and such
    everyday(data / "cmu", [Gesture.learn("taught", clip.track) for clip in arms])
    cost(clips)


if __name__ == "__main__":
    main()
