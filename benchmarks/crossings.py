"""Whether people keep their ids as they walk past each other in rendered video.

    python benchmarks/crossings.py MOCAP [--count 180] [--model MODEL]

MOCAP is a folder of BVH files whose index.csv describes some test clips as "walk".
"""

import argparse
import csv
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from bonecast import Body, DepthFrame, Tracker
from bonecast.evaluation.scores import match
from bonecast.geometry.rotations import Y
from bonecast.geometry.rotations import matrix_about as about
from bonecast.train.synth import sensors
from bonecast.train.synth.assets import load_bodies
from bonecast.train.synth.bodies import Bodies
from bonecast.train.synth.figures import Person
from bonecast.train.synth.locomotion import CAMERA, FPS
from bonecast.train.synth.meshes import box
from bonecast.train.synth.mocap import face_forward, read_motion
from bonecast.train.synth.raster import SHELL, person_tags
from bonecast.train.synth.scenes import aim

SECONDS = 2.4
CLEARANCE = 0.45  # metres between any two people at any time


def read_walks(folder: Path) -> list[np.ndarray]:
    with (folder / "index.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "test"]
    walks = [
        read_motion(folder / row["file"])[0]
        for row in rows
        if "walk" in row["description"].lower() and int(row["frames"]) > SECONDS * FPS
    ]
    for walk in walks:
        walk[:, 0] = face_forward(walk[:, 0]) @ walk[:, 0]
    return walks


def routes(rng: np.random.Generator, people: int) -> np.ndarray:
    """`(frames, people, 3)`: from alternate sides, on curves that meet in the image's middle."""
    times = (np.arange(round(SECONDS * FPS)) / FPS - SECONDS / 2)[:, None, None]
    while True:
        middle = rng.uniform((-0.35, 0, -4.4), (0.35, 0, -2.5), (people, 3))
        velocity = rng.uniform((0.6, 0, -0.4), (1.3, 0, 0.4), (people, 3))
        velocity[1::2, 0] *= -1
        spots = (
            middle + velocity * times + rng.normal(0, (0.15, 0, 0.15), (people, 3)) * times**2 / 2
        )
        gaps = np.linalg.norm(spots[:, :, None] - spots[:, None], axis=3) + np.eye(people)
        if gaps.min() > CLEARANCE:
            return spots


def crossing(
    seed: int, people: int, walks: list[np.ndarray], bodies: Bodies
) -> Iterator[tuple[DepthFrame, np.ndarray]]:
    """Each frame, and everybody's true joints."""
    rng = np.random.default_rng(seed)
    cast = [(Person(rng, bodies), walks[rng.integers(len(walks))]) for _ in range(people)]
    spots = routes(rng, people)
    steps = np.gradient(spots, axis=0)
    headings = np.degrees(np.arctan2(steps[..., 0], steps[..., 2]))
    height, sensor = rng.uniform(1, 1.9), list(sensors.SENSORS)[seed % len(sensors.SENSORS)]
    for frame in range(len(spots)):
        canvas = aim(CAMERA, height, pitch=np.degrees(np.arctan2(height - 0.95, 3.3)))
        canvas.draw(box((0, 1.4, -2.5), (7, 2.8, 7)), SHELL)
        joints = []
        for n, (person, walk) in enumerate(cast):
            figure = person.posed(walk[frame]).moved(spots[frame, n], about(Y, headings[frame, n]))
            canvas.draw(figure.mesh, person_tags(n, figure.face_parts))
            joints.append(canvas.to_camera(figure.joints))
        noisy = sensors.sense(rng, sensor, canvas.nearness, canvas.tags, CAMERA.fx)
        depth, _ = sensors.to_millimetres(*noisy)
        yield DepthFrame(depth, CAMERA, time=frame / FPS), np.array(joints)


def fates(frames: Iterable[tuple[list[Body], np.ndarray]], people: int) -> list[str]:
    """For each person, "unfound" if they got no id before the paths meet, else "kept" or "lost".

    Kept means found afterwards too, and always under one id that is nobody else's. Another id on
    them in one or two frames is a misplaced skeleton rather than a change of id.
    """
    ids: list[Counter[int]] = [Counter() for _ in range(people)]
    found: list[list[int]] = [[] for _ in range(people)]
    for frame, (bodies, truth) in enumerate(frames):
        for number, person in match(bodies, truth).items():
            ids[person][bodies[number].id] += 1
            found[person].append(frame)
    usual = [{id_ for id_, count in counts.items() if count > 2} for counts in ids]
    middle = SECONDS * FPS / 2
    results = []
    for own, when in zip(usual, found, strict=True):
        if not when or min(when) >= middle:
            results.append("unfound")
        else:
            is_theirs = len(own) == 1 and sum(bool(own & other) for other in usual) == 1
            results.append("kept" if is_theirs and max(when) > middle else "lost")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mocap", type=Path)
    parser.add_argument("--count", type=int, default=180)
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()
    walks, bodies = read_walks(args.mocap), load_bodies("test", lambda *_: None)
    tracker = Tracker(model=args.model)
    results: dict[str, Counter[str]] = defaultdict(Counter)
    for seed in range(args.count):
        people = 2 + seed // len(sensors.SENSORS) % 3
        tracker.reset()
        frames = crossing(seed, people, walks, bodies)
        outcome = fates(((tracker.update(f).bodies, truth) for f, truth in frames), people)
        for group in ("all", f"{people} people"):
            results[group].update(outcome)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
