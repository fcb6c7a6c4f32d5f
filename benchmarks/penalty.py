"""Measure a tell on movement unlike its training, and on run-ups.

    python benchmarks/penalty.py DATA kicks.npz

DATA holds cmu, and kicks.npz is the model of standing kicks that kicks.py shows how to train. The
clips are rendered with the train extra, on several bodies and sensors, and then tracked.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bonecast import JOINTS, DepthFrame, Tells, Tracker
from bonecast.export.saved import MotionReader
from bonecast.forecast.tells.events import read_events
from bonecast.forecast.tells.fitting import fit_tell
from bonecast.scene.skeleton import MIRROR
from bonecast.train.synth import locomotion
from bonecast.train.synth.assets import load_bodies

FPS = 30
RUN_UPS = ("10_01", "10_02", "10_03", "10_05", "10_06", "11_01")  # all with the right foot
GROUPS = {
    "Run-ups": RUN_UPS,
    "Lunges": ("144_11", "144_17"),
    "Walks and runs": ("07_01", "16_15", "35_01", "09_01", "16_35", "35_17"),
    "Standing kicks, right": ("144_05",),
    "Standing kicks, left": ("144_09",),
}
SENSORS = ("structured-light", "time-of-flight")
ANKLE = JOINTS.index("right_ankle")


def film(clip: Path, seed: int, sensor: str, bodies: object) -> tuple[np.ndarray, int]:
    """The tracked poses, and the frame in which the right ankle truly moves fastest."""
    tracker, poses, ankle = Tracker(), [], []
    shots = locomotion.travel(clip, bodies, seed=seed, sensor=sensor, seconds=12, distance=3.3)
    for n, shot in enumerate(shots):
        found = tracker.update(DepthFrame(shot.depth, shot.camera, time=n / FPS)).bodies
        poses.append(found[0].positions if found else np.full((len(JOINTS), 3), np.nan))
        ankle.append(shot.joints[0, ANKLE])
    return np.array(poses), int(np.linalg.norm(np.diff(ankle, axis=0), axis=1).argmax())


def calls(model: Path, poses: np.ndarray) -> list[str]:
    tells = Tells(model)
    return [tells.call for n, p in enumerate(poses) if tells.update(p, n / FPS) and tells.call]


def train_on_run_ups(films: dict[tuple[str, str], tuple[np.ndarray, int]], folder: Path) -> Path:
    """Mirror images stand in for left-footed kicks. Each capture is left out in turn."""
    rows = [("file", "time", "outcome", "subject")]
    for (name, sensor), (poses, strike) in films.items():
        for foot, shown in (("right", poses), ("left", poses[:, MIRROR] * (-1, 1, 1))):
            np.save(folder / f"{name}-{sensor}-{foot}.npy", shown)
            rows.append((f"{name}-{sensor}-{foot}.npy", f"{strike / FPS:.4f}", foot, name))
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    tracks = sorted(folder.glob("*.npy"))
    model, report = fit_tell(read_events(folder / "labels.csv", tracks, MotionReader().tracks))
    print(f"Trained on run-ups: foot right in {report.accuracy:.2f}; {report.calls[0.7]}")
    model.save(folder / "run-ups.npz")
    return folder / "run-ups.npz"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    options = parser.parse_args()
    bodies = load_bodies("test", lambda *_: None)
    takes = [(name, sensor) for names in GROUPS.values() for name in names for sensor in SENSORS]
    films = {
        (name, sensor): film(options.data / "cmu" / f"{name}.bvh.gz", 100 + n, sensor, bodies)
        for n, (name, sensor) in enumerate(takes)
    }
    with TemporaryDirectory() as folder:
        own = train_on_run_ups({k: v for k, v in films.items() if k[0] in RUN_UPS}, Path(folder))
        for model in [*options.models, own]:
            print(model.name)
            for title, names in GROUPS.items():
                shown = [poses for (name, _), (poses, _) in films.items() if name in names]
                made = Counter(call for poses in shown for call in calls(model, poses))
                print(f"  {title}, {len(shown)} clips: {dict(made) or 'no call'}")


if __name__ == "__main__":
    main()
