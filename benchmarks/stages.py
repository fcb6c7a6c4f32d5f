"""What each stage adds on real recordings, and whether the part kept aside agrees.

    python benchmarks/stages.py DATA

Figures are the share of joints within 10 cm, aligned, with each frame on its own.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from bonecast import DepthFrame, Tracker, open_depth
from bonecast.detection.model import SHIPPED, Model
from bonecast.detection.refiner import Refiner
from bonecast.evaluation.scores import JointScores
from bonecast.evaluation.timing import time_stages
from bonecast.sources import find_clips, read_joint_labels

# Whether a frame is kept aside from tuning, by its clip's name and its place in the clip.
ASIDE = {
    "eval": lambda clip, _: clip.startswith("b"),
    "utd": lambda clip, _: clip.split("_")[1] in ("s3", "s4"),
    "itop": lambda _, place: place % 2 == 1,
}
Labelled = tuple[DepthFrame, np.ndarray, bool]


def labelled_frames(data: Path, name: str) -> Iterator[Labelled]:
    for clip in find_clips(data / "depth" / name):
        recording, labels = open_depth(clip), read_joint_labels(clip) or {}
        for place, frame in enumerate(islice(recording, 0, None, 5 if recording.fps else 1)):
            if frame.index in labels:
                yield frame, labels[frame.index], ASIDE[name](clip.name, place)


def score(tracker: Tracker, frames: list[Labelled]) -> str:
    whole, aside = JointScores(), JointScores()
    for frame, truth, is_aside in frames:
        tracker.reset()
        scene = tracker.update(frame)
        for scores in (whole, aside)[: 1 + is_aside]:
            scores.add(scene, truth)
    return "{:.3f} ({:.3f})".format(*(s.figures()["within_10cm_aligned"] for s in (whole, aside)))


def shortened(model: Model, stages: int, path: Path) -> Path:
    """Save the model with its refiner's first stages alone, and no follower to polish."""
    whole = model.refiner.config
    config = replace(
        whole, blocks=whole.blocks[:stages], spacings=whole.spacings[:stages], fast_stages=stages
    )
    shapes = config.layer_shapes()
    layers = {name: layer[: shapes[name][0]] for name, layer in model.refiner.layers.items()}
    replace(model, refiner=Refiner(config, layers), follower=None).save(path)
    return path


def trackers(folder: Path) -> Iterator[tuple[str, Tracker]]:
    model = Model.load(SHIPPED)
    yield "The forest's strongest modes", Tracker(refine=False)
    for stages in range(1, model.refiner.config.stages + 1):
        yield f"Stage {stages}", Tracker(model=shortened(model, stages, folder / "model.npz"))
    yield "Polishing", Tracker()
    yield "Fast", Tracker(preset="fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    sets = [list(labelled_frames(data, name)) for name in ASIDE]
    print(f"| Up to | {' | '.join(ASIDE)} | ms on hall |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, tracker in trackers(Path(folder)):
            timed = time_stages(tracker, open_depth(data / "depth" / "busy" / "hall"), 200)
            cells = [score(tracker, frames) for frames in sets]
            print(f"| {name} | {' | '.join(cells)} | {timed['stages']['total']['median_ms']:.2f} |")


if __name__ == "__main__":
    main()
