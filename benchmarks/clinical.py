"""The error of joint angles and of the report's figures, and what it finds in real clips.

    python benchmarks/clinical.py DATA FOLDER

DATA holds cmu, depth and motion/kinect1. Errors are measured on rendered video of CMU's test
subjects, whose truth is exact. FOLDER keeps the unsmoothed tracks, which a second run uses again.
"""

import argparse
import gzip
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bonecast import DepthFrame, Track, Tracker, open_depth, smooth_offline
from bonecast.export import SavedTracks, open_writer
from bonecast.kinematics import joint_angles
from bonecast.report import make_report
from bonecast.report.measures import measures_of
from bonecast.report.signals import spans
from bonecast.scene.skeleton import SIDES, both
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
    for part in (("38_01", 0, 2.8), ("27_01", 0.3, 4), ("38_02", 0.3, 2.8), ("56_01", 0, 2.5))
    for facing in (0, 30, 60, 90, 180)
]
TRANSFERS = [
    (*part, facing)
    for part in (("75_19", 0.5, 12), ("86_10", 18, 11.5), ("86_09", 22, 3.5))
    for facing in (0, 30, 60, 90)
]
# Tests, each joined from parts of captures. Sway is one pose that is rocked by under a degree.
SPLICED = {
    "chair_stands": [("75_19", 3.6, 1.9), ("75_19", 7.0, 1.6)] * 9,
    "up_and_go": [
        ("86_10", 29.0, 2.6),
        ("38_01", 0.5, 2.2),
        ("86_10", 32.4, 3.2),
        ("38_01", 0.5, 2.2),
        ("86_10", 12.8, 5.8),
    ],
    "sway": [("75_19", 0.3, 1 / FPS)] * 20 * FPS,
}
TESTS = [(name, 0, np.inf, facing) for name in SPLICED for facing in (0, 30, 60, 90)]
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
REAL_TRANSFERS = {"a24": ["sit_to_stand"], "a25": ["stand_to_sit"]}
FINE = 500  # moments a second at which the truth's events are looked for
BLEND = 6  # frames over which one part of a capture fades into the next


class Take(NamedTuple):
    facing: int
    camera: str
    track: Track
    truth: np.ndarray  # in world space
    found: dict  # the report's figures


def save_tracks(frames: Iterable[DepthFrame], path: Path) -> None:
    tracker = Tracker(smoothing=0)
    with open_writer(path) as writer:
        for frame in frames:
            writer.add(tracker.update(frame))


def fitted(path: Path) -> Track:
    """The person who is seen longest and best, as `--smooth offline` gives them."""
    tracks = Track.from_scenes(smooth_offline(SavedTracks(path))).values()
    return max(tracks, key=lambda track: track.confidence.sum())


def figures(track: Track) -> dict:
    return make_report(track, time_origin=0).figures["people"][0]


def splice(data: Path, name: str, path: Path) -> Path:
    """A BVH file in which each part goes on from where, and the way that, the last one faces."""
    texts = {
        clip: gzip.decompress((data / "cmu" / f"{clip}.bvh.gz").read_bytes()).decode()
        for clip in {part[0] for part in SPLICED[name]}
    }
    values = {
        k: np.loadtxt(text.partition("Frame Time")[2].splitlines()[1:]) for k, text in texts.items()
    }
    rows: list[np.ndarray] = []
    for clip, start, seconds in SPLICED[name]:
        part = values[clip][round(start * FPS) :][: round(seconds * FPS)].copy()
        if rows:
            turn = rows[-1][3] - part[0, 3]
            way = (part[:, 2] - part[0, 2] + 1j * (part[:, 0] - part[0, 0])) * np.exp(
                1j * np.radians(turn)
            )
            part[:, 0], part[:, 2], part[:, 3] = (
                rows[-1][0] + way.imag,
                rows[-1][2] + way.real,
                part[:, 3] + turn,
            )
            gap = (rows[-1] - part[0] + 180) % 360 - 180
            part += gap * (1 - np.arange(1, len(part) + 1) / BLEND).clip(0)[:, None]
        rows += list(part)
    motion = np.array(rows)
    if name == "sway":
        phases = np.arange(len(motion))[:, None] / FPS * 2 * np.pi
        motion[:, 4:6] += 0.5 * np.sin(phases * (0.11, 0.17)) + 0.25 * np.sin(phases * (0.43, 0.37))
    head = (
        f"{texts[clip].partition('MOTION')[0]}MOTION\nFrames: {len(motion)}\nFrame Time: {1 / FPS}"
    )
    np.savetxt(path, motion, "%.3f", header=head, comments="")
    return path


def rendered(data: Path, folder: Path, takes: list) -> Iterator[Take]:
    bodies = None
    for seed, (take, sensor) in enumerate(zip(takes, cycle(SENSORS))):
        clip, start, seconds, facing = take
        path = folder / f"{clip}_{start}_{facing}.jsonl"
        if not (truth := path.with_suffix(".npy")).exists():
            bodies = bodies or load_bodies("test", lambda *_: None)
            options = {"start": start, "seconds": seconds, "facing": facing}
            options["distance"] = 4.0 if take in WALKS or clip == "up_and_go" else 3.0
            motion = data / "cmu" / f"{clip}.bvh.gz"
            if clip in SPLICED:
                motion = splice(data, clip, folder / f"{clip}.bvh")
            shots = list(travel(motion, bodies, seed=seed, sensor=sensor, **options))
            frames = (DepthFrame(s.depth, s.camera, n / FPS, n) for n, s in enumerate(shots))
            save_tracks(frames, path)
            np.save(truth, FLOOR.to_world([shot.joints[0] for shot in shots]))
        camera, track = "stereo" if sensor == "stereo" else "others", fitted(path)
        yield Take(facing, camera, track, np.load(truth), figures(track))


def recorded(clip: Path, folder: Path) -> Track:
    if not (path := folder / f"{clip.name}.jsonl").exists():
        save_tracks(open_depth(clip), path)
    return fitted(path)


def in_world(track: Track) -> np.ndarray:
    """By the floor that the tracker found."""
    return next(filter(None, reversed(track.floors))).to_world(track.positions)


def print_angle_errors(groups: dict[str, list[Take]]) -> None:
    """Both sides together, over every frame in which the person is found."""
    table = defaultdict(list)
    for takes in groups.values():
        errors = defaultdict(list)
        for _, _, track, truth, _ in takes:
            true = joint_angles(truth[track.frames], space="world")
            for name, angle in joint_angles(in_world(track), space="world").items():
                key = name.removeprefix("left_").removeprefix("right_")
                errors[key].extend((angle - true[name] + 180) % 360 - 180)
        for key, error in errors.items():
            rms, typical = np.sqrt(np.nanmean(np.square(error))), np.nanmedian(np.abs(error))
            table[key].append(f"{typical:.1f} / {rms:.1f}")
    print("Degrees: median / RMS error")
    print(
        "", *(f"{g}, {sum(len(t.track) for t in v)} frames" for g, v in groups.items()), sep=" | "
    )
    for key, cells in table.items():
        print(key, *cells, sep=" | ")


def finely(path: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times at `FINE` a second, and an `(n, ...)` path at those, by Catmull-Rom splines."""
    times = np.arange(0, (len(path) - 1) / FPS, 1 / FINE)
    frames, slopes = (times * FPS).astype(int), np.gradient(path, axis=0)
    t = (times * FPS - frames).reshape(-1, *[1] * (path.ndim - 1))
    a, b, rise = slopes[frames], slopes[frames + 1], path[frames + 1] - path[frames]
    return times, path[frames] + t * (a + t * (3 * rise - 2 * a - b + t * (a + b - 2 * rise)))


def peaks(values: np.ndarray) -> list[int]:
    """The highest point of each stretch above 0, unless the values end there."""
    tops = (span.start + values[span].argmax() for span in spans(values > 0))
    return [top for top in tops if 0 < top < len(values) - 1]


def true_steps(truth: np.ndarray) -> list[dict]:
    """Zeni's events on the exact joints, and footprints 0.1 to 0.4 s after each strike."""
    times, joints = finely(truth * (1, 0, 1))
    hips, n = joints[:, both("hip")].mean(axis=1), np.arange(len(times))
    way = hips[np.minimum(n + FINE // 2, n[-1])] - hips[np.maximum(n - FINE // 2, 0)]
    way /= np.linalg.norm(way, axis=1, keepdims=True)
    strikes, lifts = [], []
    for side, (ankle, foot) in enumerate(zip(both("ankle"), both("foot"), strict=True)):
        lifts.append(times[peaks(-np.vecdot(joints[:, foot] - hips, way))])
        for top in peaks(np.vecdot(joints[:, ankle] - hips, way)):
            rest = joints[top + FINE // 10 : top + FINE * 4 // 10, ankle]
            place = np.median(rest, axis=0) if len(rest) > FINE // 10 else np.full(3, np.nan)
            strikes.append((times[top], side, place))
    strikes.sort(key=lambda strike: strike[0])
    steps = []
    for n, (end, side, place) in enumerate(strikes[1:], start=1):
        start, _, behind = strikes[n - 1]
        stride = strikes[max(n, 2)][2] - strikes[max(n, 2) - 2][2]
        ahead = stride / np.linalg.norm(stride)
        step = {"side": SIDES[side], "end": end, "length": (place - behind) @ ahead}
        step["width"] = (place - behind) @ np.cross((0, 1, 0), ahead) * (1 - 2 * side)
        step["lift"] = next((lift for lift in lifts[side] if start - 0.05 < lift < end), np.nan)
        steps.append(step)
    return steps


def true_transfers(truth: np.ndarray) -> list[dict]:
    """Each time that the exact hips rise or sink by 10 cm, while above a quarter of top speed."""
    times, height = finely(truth[:, both("hip"), 1].mean(axis=1))
    transfers = []
    for kind, sign in (("sit_to_stand", 1), ("stand_to_sit", -1)):
        speed = np.convolve(sign * np.gradient(height), np.ones(FINE // 10), "same")
        for span in (span for span in spans(speed > 0) if np.ptp(height[span]) > 0.1):
            start, end = times[span][speed[span] > speed[span].max() / 4][[0, -1]]
            transfers.append({"kind": kind, "start": start, "end": end})
    return transfers


def print_events(
    takes: list[Take], truths: list[list[dict]], found: list[list[dict]], targets: dict[str, float]
) -> None:
    """Steps or transfers, each against the true one of its side or kind that ends near it."""
    for camera in ("others", "stereo"):
        errors, counts = defaultdict(list), np.zeros(3, int)
        for take, true, ours in zip(takes, truths, found, strict=True):
            for one in ours if take.camera == camera else ():
                key, near = ("side", 0.4) if "side" in one else ("kind", 1.0)
                twin = [t for t in true if t[key] == one[key] and abs(t["end"] - one["end"]) < near]
                counts[1 if twin else 2] += 1
                for name in targets if twin else ():
                    errors[name].append(abs(np.array(one[name], float) - twin[0][name]))
            counts[0] += len(true) * (take.camera == camera)
        print("{}: {} true, {} measured, {} false".format(camera, *counts))
        for name, target in targets.items():
            error = np.array([e for e in errors[name] if np.isfinite(e)] or [np.nan])
            print(
                f"  {name}: mean {error.mean():.4f}, worst {error.max():.3f}, "
                f"{np.mean(error <= target):.0%} of {len(error)} within {target}"
            )


def print_tests_and_errors(takes: list[Take]) -> None:
    """The report on each track, against the report on its exact joints."""
    within = defaultdict(list)
    for take in takes:
        exact = Track.from_positions(np.arange(len(take.truth)) / FPS, take.truth, space="world")
        true, ours = ({m[:3]: m for m in measures_of(p)} for p in (figures(exact), take.found))
        tests = defaultdict(list)
        for key, m in true.items():
            value, error = (ours[key].value, ours[key].error) if key in ours else (None, None)
            if key[0].startswith(("five", "chair", "timed", "standing")):
                tests[key[0]].append(f"{key[1]} {value} ({m.value})")
            if None not in (value, error, m.value):
                within[key[0].partition("_in_")[0]].append(abs(value - m.value) / error)
        for name, cells in tests.items():
            print(f"{name}, {take.camera}, turned {take.facing}:", ", ".join(cells))
    for group, ratios in within.items():
        shares = (np.mean(np.less_equal(ratios, times)) for times in (1, 2))
        print(
            "{}: of {} figures, {:.0%} within their stated error and {:.0%} within twice it".format(
                group, len(ratios), *shares
            )
        )


def print_counts(data: Path, folder: Path) -> None:
    for name, labelled in REPETITIONS.items():
        person = figures(recorded(data / "depth" / name, folder))
        counts = {found["angle"]: found["count"] for found in person["repetitions"]}
        print(name, *(f"{key} {counts.get(key, 0)} ({true})" for key, true in labelled.items()))
    lunge = figures(recorded(data / "depth" / "stereo" / "rehab", folder))["repetitions"]
    print("One lunge on the right leg:", *(f"{found['angle']} {found['count']}" for found in lunge))
    clips = sorted((data / "depth" / "utd").iterdir())
    people = {clip.name[:3]: figures(recorded(clip, folder)) for clip in clips}
    gaits = sum(bool(person["gait"]) for person in people.values())
    right = sum(
        [one["kind"] for one in person["transfers"]] == REAL_TRANSFERS.get(action, [])
        for action, person in people.items()
    )
    print(f"Of {len(people)} clips on one spot, {gaits} have gait and {right} the right transfers")


def print_kicks(data: Path) -> None:
    """Repetitions of the hips in Kinect skeletons, against the kicks that their author labelled."""
    total = np.zeros(4, int)
    for path in sorted((data / "motion" / "kinect1").glob("*.npy")):
        poses, actions = np.load(path), np.loadtxt(path.with_suffix(".actions.txt"), int)
        times = np.arange(len(poses)) / FPS
        person = figures(Track.from_positions(times, poses))
        found = {counted["angle"]: counted["each"] for counted in person["repetitions"]}
        for angle, kinds in (("right_hip", (3, 5)), ("left_hip", (4, 6))):
            edges = np.flatnonzero(np.diff(np.isin(actions, kinds), prepend=False, append=False))
            kicks, each = edges.reshape(-1, 2) / FPS, found.get(angle, [])
            hits = sum(any(a <= one["turn"] <= b for one in each) for a, b in kicks)
            total[:3] += len(kicks), hits, len(each) - hits
        total[3] += len(person["transfers"])
    print("{} labelled kicks, {} counted, {} other repetitions, {} transfers".format(*total))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    data, folder = vars(parser.parse_args()).values()
    folder.mkdir(exist_ok=True)
    exercises, walks, transfers, tests = (
        list(rendered(data, folder, takes)) for takes in (EXERCISES, WALKS, TRANSFERS, TESTS)
    )
    print_angle_errors(
        {"exercises": exercises}
        | {"walks along the view": [take for take in walks if take.facing in (0, 30, 180)]}
        | {"walks across it": [take for take in walks if take.facing in (60, 90)]}
    )
    print_events(
        walks,
        [true_steps(take.truth) for take in walks],
        [take.found["gait"]["steps"] if take.found["gait"] else [] for take in walks],
        {"end": 0.02, "lift": 0.02, "length": 0.01, "width": 0.01},
    )
    print_events(
        transfers,
        [true_transfers(take.truth) for take in transfers],
        [take.found["transfers"] for take in transfers],
        {"start": 0.1, "end": 0.1},
    )
    print_tests_and_errors(exercises + walks + transfers + tests)
    print_counts(data, folder)
    print_kicks(data)


if __name__ == "__main__":
    main()
