"""The forecaster's error, calibration and cost on motion that it was not trained on.

    python benchmarks/forecasts.py DATA [--methods learned ewma] [--model FORECASTER]

DATA holds motion/kinect1, motion/kinect2, motion/azure and cmu. Errors are shares of the error of
standing still, at 100, 200, 300 and 500 ms.
"""

import argparse
import csv
import json
from pathlib import Path
from time import thread_time

import numpy as np

from bonecast import Predictor
from bonecast.evaluation.forecasts import coverage, mean_errors
from bonecast.export.saved import MotionReader
from bonecast.forecast.features import RATE
from bonecast.forecast.history import REMEMBERED
from bonecast.scene.track import Track


def unseen_motion(data: Path) -> dict[str, list[Track]]:
    with (data / "cmu" / "index.csv").open(encoding="utf-8") as file:
        rows = [r for r in csv.DictReader(file) if r["split"] == "test" and r["key_hz"] == "24"]
    paths = {
        "kinect1": sorted(data.glob("motion/kinect1/*_[78].npy")),
        "azure": sorted(data.glob("motion/azure/*.npy")),
        "kinect2": sorted(data.glob("motion/kinect2/*.npy")),
        "cmu": [data / "cmu" / row["file"] for row in rows],
    }
    return {name: [MotionReader().tracks(p)[0] for p in files] for name, files in paths.items()}


def shares(predictor: Predictor, streams: list[Track]) -> list[float]:
    errors = mean_errors(predictor, streams) / mean_errors(Predictor("still"), streams)
    return errors.round(3).tolist()


def at_rate(stream: Track, fps: float) -> Track:
    """With straight lines between the frames, where the rate is higher than the stream's own."""
    times = np.arange(0, stream.times[-1], 1 / fps)
    columns = stream.positions.reshape(len(stream.times), -1).T
    positions = np.column_stack([np.interp(times, stream.times, column) for column in columns])
    return Track.from_positions(times, positions.reshape(len(times), -1, 3))


def microseconds(predictor: Predictor, stream: Track) -> float:
    """The median processor time of one update and one prediction, once the memory is full."""
    predictor.reset()
    spent = []
    for time, pose in zip(stream.times, stream.positions, strict=True):
        start = thread_time()
        predictor.update(pose, time)
        predictor.predict(0.2)
        spent.append(thread_time() - start)
    return round(1e6 * float(np.median(np.array(spent)[stream.times > REMEMBERED / RATE])), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--methods", nargs="*", default=["learned"])
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()
    sets = unseen_motion(args.data)
    for method in args.methods:
        predictor = Predictor(method, model=args.model if method == "learned" else None)
        figures: dict[str, object] = {name: shares(predictor, s) for name, s in sets.items()}
        if method == "learned":
            for name in ("kinect1", "azure", "kinect2"):
                horizons = (0.1, 0.2, 0.3, 0.5, 1.0)
                figures[f"{name}_within_90"] = (
                    coverage(predictor, sets[name], horizons).round(3).tolist()
                )
            for fps in (10, 15, 60, 120):
                figures[f"azure_at_{fps}_fps"] = shares(predictor, [at_rate(sets["azure"][0], fps)])
        for fps in (30, 120):
            figures[f"us_at_{fps}_fps"] = microseconds(predictor, at_rate(sets["azure"][0], fps))
        print(method, json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
