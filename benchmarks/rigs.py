"""What a rig gains over its best camera in rendered video, how well it calibrates, and its cost.

    python benchmarks/rigs.py MOCAP [--takes 6] [--seconds 15] [--model MODEL]

Three cameras film four people who wander and hide each other. Takes cycle through the sensors.
MOCAP is a folder of BVH files whose index.csv describes some long test clips as "walk".
"""

import argparse
import csv
import json
from collections import Counter
from itertools import islice
from pathlib import Path
from time import process_time

import numpy as np

from bonecast import Body, DepthFrame, Rig, Tracker
from bonecast.evaluation.scores import HIT, match
from bonecast.geometry import rigid
from bonecast.train.synth import sensors
from bonecast.train.synth.assets import load_bodies
from bonecast.train.synth.locomotion import FPS
from bonecast.train.synth.multiview import Take
from bonecast.train.synth.scenes import Shot

CAMERAS, PEOPLE = 3, 4
CALIBRATION_SECONDS = 10
AROUND = FPS // 2  # frames on each side of a hand-over in which the id must hold


def long_walks(folder: Path, seconds: float) -> list[Path]:
    with (folder / "index.csv").open(encoding="utf-8") as file:
        return [
            folder / row["file"]
            for row in csv.DictReader(file)
            if row["split"] == "test"
            and "walk" in row["description"].lower()
            and int(row["frames"]) > (seconds + 2) * FPS
        ]


def judge(found: list[list[Body]], shots: list[Shot]) -> tuple[np.ndarray, np.ndarray, int]:
    """`(frames, people)` shares of joints that are missed, the ids or -1, and the extra bodies."""
    misses, ids, extra = np.ones((len(shots), PEOPLE)), np.full((len(shots), PEOPLE), -1), 0
    for frame, (bodies, shot) in enumerate(zip(found, shots, strict=True)):
        matches = match(bodies, shot.joints)
        extra += len(bodies) - len(matches)
        for number, person in matches.items():
            gaps = np.linalg.norm(bodies[number].positions - shot.joints[person], axis=1)
            misses[frame, person], ids[frame, person] = np.mean(gaps > HIT), bodies[number].id
    return misses, ids, extra


def hand_overs(views: list[list[Shot]], ids: np.ndarray) -> Counter[str]:
    """Each time that the camera which shows most of a person changes for good.

    The id is kept if they have one id, and no other, in the half seconds before and after.
    """
    best = np.array([[shot.visible_areas() for shot in shots] for shots in views]).argmax(axis=0)
    counts: Counter[str] = Counter()
    for frame, person in np.argwhere(best[1:] != best[:-1]) + np.array([1, 0]):
        before, after = slice(max(frame - AROUND, 0), frame), slice(frame, frame + AROUND)
        if (best[after, person] == best[frame, person]).all():
            earlier, later = (set(ids[span, person]) - {-1} for span in (before, after))
            counts["hand_overs"] += 1
            counts["kept"] += len(earlier) == 1 and earlier == later
    return counts


def tracking(take: Take, films: list[list[Shot]], model: Path | None) -> dict[str, float]:
    """With the true poses and times. Each camera alone takes turns with the rig, to be timed."""
    lates = np.rint(take.starts * FPS).astype(int)
    spans = [range(lates.max() - late, len(films[0]) - late) for late in lates]
    views = [[film[n] for n in span] for film, span in zip(films, spans, strict=True)]
    trackers = [Tracker(model=model) for _ in films] + [Tracker(model=model, rig=Rig(take.poses))]
    found: list[list[list[Body]]] = [[] for _ in trackers]
    seconds = np.zeros(len(trackers))
    for numbers in zip(*spans, strict=True):
        frames = [
            DepthFrame(film[n].depth, film[n].camera, start + n / FPS)
            for film, n, start in zip(films, numbers, take.starts, strict=True)
        ]
        for k, (tracker, given) in enumerate(zip(trackers, [*frames, frames], strict=True)):
            before = process_time()
            found[k].append(tracker.update(given).bodies)
            seconds[k] += process_time() - before
    alone = [judge(own, shots) for own, shots in zip(found, views, strict=False)]
    best = min(range(CAMERAS), key=lambda n: alone[n][0].mean())
    misses, ids, extra = judge(found[-1], views[0])
    in_view = np.array([shot.in_view() for shot in views[best]])
    return {
        "misses": misses.mean(),
        "best_camera_misses": alone[best][0].mean(),
        "misses_in_its_view": misses[in_view].mean(),
        "best_camera_misses_in_its_view": alone[best][0][in_view].mean(),
        "ghosts_per_frame": extra / len(ids),
        "time_over_n_cameras": seconds[-1] / seconds[:-1].sum(),
        **hand_overs(views, ids),
    }


def calibration(take: Take, films: list[list[Shot]], model: Path | None) -> dict[str, float]:
    """The worst camera's errors, with every clock starting at 0."""
    moments = (
        [DepthFrame(shot.depth, shot.camera, n / FPS) for shot in shots]
        for n, shots in enumerate(zip(*films, strict=True))
    )
    rig = Rig.calibrate(islice(moments, CALIBRATION_SECONDS * FPS), model=model)
    offsets = np.array([camera.calibration.time_offset for camera in rig.cameras], float)
    joints = np.vstack([shot.joints.reshape(-1, 3) for shot in films[0][::FPS]])
    moved = rigid.apply(rig.poses @ rigid.invert(take.poses), joints) - joints
    return {
        "camera_cm": 100 * np.linalg.norm((rig.poses - take.poses)[:, :3, 3], axis=1).max(),
        "people_cm": 100 * np.linalg.norm(moved, axis=2).mean(axis=1).max(),
        "degrees": rigid.degrees_between(rig.poses, take.poses).max(),
        "clock_ms": 1000 * np.abs(offsets - take.starts).max(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mocap", type=Path)
    parser.add_argument("--takes", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()
    walks, bodies = long_walks(args.mocap, args.seconds), load_bodies("test", lambda *_: None)
    Tracker.warm_up()
    for number in range(args.takes):
        seed, sensor = args.seed + number, list(sensors.SENSORS)[number % len(sensors.SENSORS)]
        clips = [walks[n] for n in np.random.default_rng(seed).permutation(len(walks))[:PEOPLE]]
        take = Take(clips, bodies, cameras=CAMERAS, start=0, seed=seed, sensor=sensor)
        films = [list(islice(take.shots(n), round(args.seconds * FPS))) for n in range(CAMERAS)]
        figures = tracking(take, films, args.model) | calibration(take, films, args.model)
        rounded = {name: round(float(value), 3) for name, value in figures.items()}
        print(json.dumps({"sensor": sensor, **rounded}), flush=True)


if __name__ == "__main__":
    main()
