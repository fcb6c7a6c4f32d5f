"""The error of joint angles and gait figures, and the report's counts of repetitions.

    python benchmarks/clinical.py DATA FOLDER

DATA holds cmu, depth/utd, depth/eval and motion/kinect1. Angles and gait are measured on rendered
video of CMU's test subjects, whose truth is exact. FOLDER keeps the unsmoothed tracks, which a
second run uses again.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path

import numpy as np

from bonecast import DepthFrame, Track, Tracker, open_depth, smooth_offline
from bonecast.export import SavedTracks, open_writer
from bonecast.kinematics import joint_angles
from bonecast.report import make_report
from bonecast.scene.skeleton import both
from bonecast.train.synth.assets import load_bodies
from bonecast.train.synth.locomotion import FLOOR, FPS, travel
from bonecast.train.synth.sensors import SENSORS

# Each clip's start and length in seconds, and how far it is turned from the camera in degrees.
EXERCISES = [
    ("75_18", 0, 4, 0),  # sitting down and standing up
    ("131_05", 3, 4, 30),  # ducking
    ("124_11", 2, 4, 0),  # a jump
    ("27_03", 5, 4, 0),  # bending sideways
    ("27_02", 3, 4, -30),  # signals with the arms
    ("11_01", 1, 3, 0),  # a kick
    ("05_12", 2, 4, 0),  # dance
    ("124_12", 3, 4, 30),  # a toss
    ("56_02", 8, 4, 0),  # gestures
]
WALKS = [
    (*part, facing)
    for part in (("05_01", 1, 2.8), ("27_01", 0.3, 4), ("38_02", 0.3, 2.8), ("56_01", 0, 2.5))
    for facing in (0, 45, 90)
]
# Whole repetitions in real clips, model-labelled from their depth frames.
REPETITIONS = {
    "utd/a16_s4_t1": {"left_elbow": 1, "right_elbow": 1},  # a curl
    "utd/a22_s2_t1": {"left_knee": 2, "right_knee": 2},  # jogging on the spot
    "utd/a23_s1_t1": {"left_knee": 2, "right_knee": 3},  # walking on the spot
    "utd/a24_s4_t1": {"left_knee": 0, "right_knee": 0},  # standing up, which is half of one
    "utd/a25_s3_t1": {"left_knee": 0, "right_knee": 0},  # sitting down
    "utd/a26_s2_t1": {"left_knee": 1, "right_knee": 1},  # a lunge
    "utd/a27_s1_t1": {"left_knee": 1, "right_knee": 1},  # a squat
    "eval/a_0454": {"left_knee": 2, "right_knee": 2},  # a squat, and kicks
    "eval/b_3174": {"left_knee": 3, "right_knee": 2},
}
LANDING = 6  # frames in which a swinging ankle goes from half its top speed to rest


def save_tracks(frames: Iterable[DepthFrame], path: Path) -> None:
    tracker = Tracker(smoothing=0)
    with open_writer(path) as writer:
        for frame in frames:
            writer.add(tracker.update(frame))


def fitted(path: Path) -> Track:
    """The person who is seen longest and best, as `--smooth offline` gives them."""
    tracks = Track.from_scenes(smooth_offline(SavedTracks(path))).values()
    return max(tracks, key=lambda track: track.confidence.sum())


def rendered(data: Path, folder: Path, takes: list) -> Iterator[tuple[int, Track, np.ndarray]]:
    """Each take's facing, its track, and the true joints in world space."""
    bodies = None
    for seed, (take, sensor) in enumerate(zip(takes, cycle([*SENSORS, *SENSORS][:4]))):
        clip, start, seconds, facing = take
        path = folder / f"{clip}_{facing}.jsonl"
        if not (truth := path.with_suffix(".npy")).exists():
            bodies = bodies or load_bodies("test", lambda *_: None)
            options = {"start": start, "seconds": seconds, "facing": facing}
            options["distance"] = 4.0 if take in WALKS else 3.0
            motion = data / "cmu" / f"{clip}.bvh.gz"
            shots = list(travel(motion, bodies, seed=seed, sensor=sensor, **options))
            frames = (DepthFrame(s.depth, s.camera, n / FPS, n) for n, s in enumerate(shots))
            save_tracks(frames, path)
            np.save(truth, FLOOR.to_world([shot.joints[0] for shot in shots]))
        yield facing, fitted(path), np.load(truth)


def recorded(clip: Path, folder: Path) -> Track:
    if not (path := folder / f"{clip.name}.jsonl").exists():
        save_tracks(open_depth(clip), path)
    return fitted(path)


def in_world(track: Track) -> np.ndarray:
    """By the floor that the tracker found."""
    return next(filter(None, reversed(track.floors))).to_world(track.positions)


def print_angle_errors(groups: dict[str, list[tuple[Track, np.ndarray]]]) -> None:
    """Both sides together, over every frame in which the person is found."""
    table = defaultdict(list)
    for takes in groups.values():
        errors = defaultdict(list)
        for track, truth in takes:
            true = joint_angles(truth[track.frames], space="world")
            for name, angle in joint_angles(in_world(track), space="world").items():
                key = name.removeprefix("left_").removeprefix("right_")
                errors[key].extend((angle - true[name] + 180) % 360 - 180)
        for key, error in errors.items():
            rms, typical = np.sqrt(np.mean(np.square(error))), np.median(np.abs(error))
            table[key].append(f"{typical:.1f} / {rms:.1f} / {np.mean(error):+.1f}")
    print("Degrees: median / RMS / mean error")
    print("", *(f"{g}, {sum(len(t) for t, _ in v)} frames" for g, v in groups.items()), sep=" | ")
    for key, cells in table.items():
        print(key, *cells, sep=" | ")


def true_gait(truth: np.ndarray) -> dict[str, float]:
    """From footprints, as a pressure mat gives them, which is not the report's method."""
    prints = []
    for ankle in truth[:, both("ankle")].swapaxes(0, 1):
        speed = np.linalg.norm(np.diff(ankle, axis=0), axis=1) * FPS
        half = speed.max() / 2
        for n in np.flatnonzero((speed[:-1] > half) & (speed[1:] <= half)):
            if n + LANDING < len(speed):
                moment = n + (speed[n] - half) / (speed[n] - speed[n + 1])
                prints.append((moment, ankle[n + speed[n : n + 2 * LANDING].argmin()]))
    moments, places = map(np.array, zip(*sorted(prints, key=lambda p: p[0]), strict=True))
    hips = truth[:, both("hip")].mean(axis=1)
    way = np.diff([np.interp(moments[[0, -1]], range(len(hips)), hips[:, a]) for a in (0, 2)])[:, 0]
    seconds, steps = np.ptp(moments) / FPS, len(moments) - 1
    return {
        "speed": np.linalg.norm(way) / seconds,
        "cadence": 60 * steps / seconds,
        "step_length": (places[-1] - places[0])[::2] @ way / np.linalg.norm(way) / steps,
    }


def print_gait_errors(walks: list[tuple[int, Track, np.ndarray]]) -> None:
    errors = defaultdict(list)
    for facing, track, truth in walks:
        gait, true = make_report(track).figures["people"][0]["gait"], true_gait(truth)
        print(f"Turned {facing}:", *(f"{k} {gait and gait[k]} ({v:.3f})" for k, v in true.items()))
        for key in true if gait else ():
            errors[key].append(abs(gait[key] - true[key]))
    for key, error in errors.items():
        print(f"{key}: mean error {np.mean(error):.3f}, worst {max(error):.3f}, {len(error)} walks")


def print_counts(data: Path, folder: Path) -> None:
    for name, labelled in REPETITIONS.items():
        person = make_report(recorded(data / "depth" / name, folder)).figures["people"][0]
        counts = {found["angle"]: found["count"] for found in person["repetitions"]}
        print(name, *(f"{key} {counts.get(key, 0)} ({true})" for key, true in labelled.items()))
    tracks = [recorded(clip, folder) for clip in sorted((data / "depth" / "utd").iterdir())]
    gaits = sum(bool(make_report(track).figures["people"][0]["gait"]) for track in tracks)
    print(f"Gait in {gaits} of {len(tracks)} clips of people who stay on one spot")


def print_kicks(data: Path) -> None:
    """Repetitions of the hips in Kinect skeletons, against the kicks that their author labelled."""
    total = np.zeros(3, int)
    for path in sorted((data / "motion" / "kinect1").glob("*.npy")):
        poses, actions = np.load(path), np.loadtxt(path.with_suffix(".actions.txt"), int)
        times = np.arange(len(poses)) / FPS
        person = make_report(Track.from_positions(times, poses)).figures["people"][0]
        found = {counted["angle"]: counted["each"] for counted in person["repetitions"]}
        for angle, kinds in (("right_hip", (3, 5)), ("left_hip", (4, 6))):
            edges = np.flatnonzero(np.diff(np.isin(actions, kinds), prepend=False, append=False))
            kicks, each = edges.reshape(-1, 2) / FPS, found.get(angle, [])
            hits = sum(any(a <= one["turn"] <= b for one in each) for a, b in kicks)
            total += len(kicks), hits, len(each) - hits
    print("{} labelled kicks, {} counted, {} other repetitions".format(*total))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    data, folder = vars(parser.parse_args()).values()
    folder.mkdir(exist_ok=True)
    exercises, walks = (list(rendered(data, folder, takes)) for takes in (EXERCISES, WALKS))
    print_angle_errors(
        {"exercises": [take[1:] for take in exercises]}
        | {"walks towards the camera": [take[1:] for take in walks if take[0] < 90]}
        | {"walks across": [take[1:] for take in walks if take[0] == 90]}
    )
    print_gait_errors(walks)
    print_counts(data, folder)
    print_kicks(data)


if __name__ == "__main__":
    main()
