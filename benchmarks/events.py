"""Measure the built-in events: on real gestures, on motion capture, and their cost.

    python benchmarks/events.py DATA

DATA holds depth/utd, and cmu with its index.csv.
"""

import argparse
import csv
import re
from collections import Counter
from pathlib import Path
from time import thread_time

import bonecast
from bonecast.events.log import EventLog
from bonecast.export import SavedTracks

GESTURES = {"a01": "swipe_left", "a02": "swipe_right", "a03": "wave", "a18": "push"}
NAMES = (*GESTURES.values(), "raise_hand", "jump", "fall")
EVERYDAY = re.compile(r"(normal |slow |brisk )?(walk|run|jog|sit|stand)\b", re.IGNORECASE)
JUMPS = re.compile(r"(forward |high )?jump$", re.IGNORECASE)
# Clips whose description names an event cannot show a false one.
MEANT = {"wave": "wav", "push": "push", "jump": "jump|hop|leap", "fall": "fall|slip"}


def real_gestures(folder: Path, model: str | None) -> None:
    tracker, right, others = bonecast.Tracker(model=model), [], []
    for clip in sorted(path for path in folder.iterdir() if path.is_dir()):
        tracker.reset()
        scenes = tracker.update_batch(bonecast.open_depth(clip))
        names = [event.name for scene in scenes for event in scene.events if event.name in NAMES]
        four = [name for name in names if name in GESTURES.values()]
        if own := GESTURES.get(clip.name[:3]):
            right.append(four == [own])
        else:
            others.append(bool(four))
        if names or own:
            print(f"  {clip.name}: {', '.join(names)}")
    print(f"Gestures that fire their own event alone: {sum(right)} of {len(right)}")
    print(f"Other actions that fire one of the four: {sum(others)} of {len(others)}")


def motion_capture(folder: Path, split: str) -> None:
    counts, minutes, jumps = Counter(), Counter(), []
    with (folder / "index.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if split in ("all", row["split"])]
    for row in rows:
        scenes = SavedTracks(folder / row["file"], layout="world")
        found = Counter(event.name for scene in scenes for event in scene.events)
        description = row["description"]
        if JUMPS.match(description):
            jumps.append(found["jump"] > 0)
        for name in NAMES:
            if name not in MEANT or not re.search(MEANT[name], description, re.IGNORECASE):
                for group in ["all", "everyday"][: 1 + bool(EVERYDAY.match(description))]:
                    counts[group, name] += found[name]
                    minutes[group, name] += int(row["frames"]) / 30 / 60
    for group in ("everyday", "all"):
        rates = (f"{name} {counts[group, name] / minutes[group, name]:.2f}" for name in NAMES)
        print(f"A minute, in {minutes[group, 'raise_hand']:.0f} of {group}: {', '.join(rates)}")
    print(f"Clips of a jump that fire it: {sum(jumps)} of {len(jumps)}")


def cost(clip: Path, model: str | None) -> None:
    scenes = bonecast.Tracker(model=model).update_batch(bonecast.open_depth(clip))
    bodies = [scene.bodies for scene in scenes if scene.bodies]
    for is_asked, frames in ((False, 200_000), (True, 5_000)):
        log, start = EventLog(), thread_time()
        for n in range(frames):
            events = log.add(n / 30, bodies[n % len(bodies)], lambda: None)
            if is_asked:
                events()
        spent = 1e6 * (thread_time() - start) / frames
        print(f"One person, {'asked' if is_asked else 'not asked'}: {spent:.2f} us a frame")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="all", help="of the motion capture, or none")
    parser.add_argument("--model")
    options = parser.parse_args()
    real_gestures(options.data / "depth" / "utd", options.model)
    if options.split != "none":
        motion_capture(options.data / "cmu", options.split)
    cost(next((options.data / "depth" / "utd").glob("a03*")), options.model)


if __name__ == "__main__":
    main()
