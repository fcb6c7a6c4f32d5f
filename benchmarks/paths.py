"""A walker's path 1 to 2 s ahead, against constant velocity, on CMU's test subjects.

    python benchmarks/paths.py DATA

Errors are the pelvis's along the floor, in metres, wherever it has just gone 0.5 m in a second.
Constant velocity is given the best of several spans for its velocity.
"""

import argparse
import csv
import json
from pathlib import Path

import numpy as np

from bonecast import Predictor
from bonecast.export.saved import MotionReader

RATE, HORIZONS, SPANS, PLAN = 30, (1.0, 1.5, 2.0), np.array([1, 3, 8, 15, 30]), [0, 2]


def trials(poses: np.ndarray) -> list[list[float]]:
    """For each moment and horizon: our error, whether our region held, and the others' errors."""
    predictor, pelvis, rows = Predictor(), poses[:, 0, PLAN], []
    for n in range(len(poses) - 2 * RATE):
        predictor.update(poses[n], n / RATE)
        if n >= RATE and not n % 5 and np.linalg.norm(pelvis[n] - pelvis[n - RATE]) > 0.5:
            velocities = (pelvis[n] - pelvis[n - SPANS]) * RATE / SPANS[:, None]
            for seconds in HORIZONS:
                forecast, true = predictor.forecast(seconds), poses[n + round(seconds * RATE)]
                guesses = [forecast.positions[0, PLAN], *(pelvis[n] + seconds * velocities)]
                ours, *others = np.linalg.norm(guesses - true[0, PLAN], axis=1)
                rows.append([ours, forecast.contains(true)[0], *others])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "cmu"
    with (folder / "index.csv").open(encoding="utf-8") as file:
        names = [row["file"] for row in csv.DictReader(file) if row["split"] == "test"]
    rows = [row for n in names for row in trials(MotionReader().tracks(folder / n)[0].positions)]
    moments = np.reshape(rows, (-1, len(HORIZONS), 2 + len(SPANS)))
    for seconds, (ours, held, *others) in zip(HORIZONS, moments.mean(axis=0).round(3), strict=True):
        figures = {"learned": ours, "constant_velocity": min(others), "within_90": held}
        print(f"{seconds} s, {len(moments)} moments:", json.dumps(figures))


if __name__ == "__main__":
    main()
