"""Joints within 10 cm in simulation, by posture, facing, distance, camera height and sensor.

    python benchmarks/views.py MOCAP

The subjects and bodies are the test split's, which training never sees. Hidden joints count, and so
do those outside the frame. A missed person's joints are all wrong.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bonecast import DepthFrame, Tracker
from bonecast.evaluation.scores import HIT, match
from bonecast.scene.skeleton import CHEST
from bonecast.train.synth.all_views import DEVICES, AllViews
from bonecast.train.synth.assets import load_assets
from bonecast.train.synth.mocap import list_clips
from bonecast.train.synth.scenes import Shot

_PRESETS = ("default", "fast", "accurate")
_STREAM = 4  # keeps these seeds apart from training's


def band(value: float, edges: tuple[float, ...], unit: str) -> str:
    place = int(np.searchsorted(edges[1:-1], value))
    return f"{edges[place]:g} to {edges[place + 1]:g}{unit}"


def groups(shot: Shot, person: int) -> Iterator[tuple[str, str]]:
    posture, facing = shot.stances[person]
    yield "All", "all"
    yield "Posture", posture
    yield "Facing", ("front", "side", "back")[np.searchsorted((45, 135), abs(facing))]
    yield "Distance", band(np.linalg.norm(shot.joints[person, CHEST]), (0, 2, 3, 4, 6), " m")
    yield "Camera height", band(shot.height, (0.5, 1, 1.7, 2.7), " m")
    yield "Sensor", shot.sensor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mocap", type=Path)
    parser.add_argument("--people", type=int, default=1000, help="for each sensor (1000)")
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()
    assets = load_assets(list_clips(args.mocap, "test"), "test", lambda *_: None)
    trackers = [Tracker(preset=preset, model=args.model) for preset in _PRESETS]
    scores: defaultdict[tuple[str, str], list[list[float]]] = defaultdict(list)
    for number, device in enumerate(DEVICES):
        maker = AllViews(assets, (0, _STREAM, number), device)
        while len(scores["Sensor", device]) < args.people:
            shot = maker.shot()
            hits = np.full((len(shot.joints), len(trackers)), np.nan)
            for column, tracker in enumerate(trackers):
                tracker.reset()
                bodies = tracker.update(DepthFrame(shot.depth, shot.camera)).bodies
                for body, person in match(bodies, shot.joints).items():
                    errors = np.linalg.norm(bodies[body].positions - shot.joints[person], axis=1)
                    hits[person, column] = np.mean(errors < HIT)
            for person in np.flatnonzero(shot.in_view()):
                for group in groups(shot, person):
                    scores[group].append([np.isfinite(hits[person, 0]), *hits[person]])
    print(
        "| By | Group | People | Found | Default | Fast | Accurate |\n|---|---|---|---|---|---|---|"
    )
    for (kind, name), rows in sorted(scores.items()):
        means = " | ".join(f"{mean:.3f}" for mean in np.nan_to_num(rows).mean(axis=0))
        print(f"| {kind} | {name} | {len(rows)} | {means} |")


if __name__ == "__main__":
    main()
