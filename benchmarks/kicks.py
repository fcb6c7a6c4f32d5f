"""Write the labels for `bonecast tells train` that say which leg kicks, from PRECOG's recordings.

    python benchmarks/kicks.py KINECT1 > kicks.csv
    bonecast tells train KINECT1/*.npy --labels kicks.csv -o kicks.npz

KINECT1 holds Seq<n>_<person>.npy, each with an .actions.txt that labels every frame. A kick's
time is that of the kicking ankle's highest point. The recordings have no ball, so no direction.
"""

import argparse
import csv
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bonecast import JOINTS

FPS = 30
LEGS = {3: "right", 4: "left", 5: "right", 6: "left"}  # the actions that are kicks


def kicks(path: Path) -> Iterator[tuple[str, str, str, str, int]]:
    positions, actions = np.load(path), np.loadtxt(path.with_suffix(".actions.txt"), dtype=int)
    before = 0
    # No action comes twice in a row, so a pause within one does not split it.
    for action, group in itertools.groupby(np.flatnonzero(actions), key=actions.__getitem__):
        if leg := LEGS.get(action):
            frames = np.fromiter(group, int)
            peak = frames[positions[frames, JOINTS.index(f"{leg}_ankle"), 1].argmin()]
            yield path.name, f"{peak / FPS:.4f}", leg, path.stem.split("_")[1], before
        before = int(action)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinect1", type=Path)
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["file", "time", "outcome", "subject", "after"])
    for path in sorted(parser.parse_args().kinect1.glob("*.npy")):
        table.writerows(kicks(path))


if __name__ == "__main__":
    main()
