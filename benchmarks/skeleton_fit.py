"""What fitting a skeleton does, offline and live.

    python benchmarks/skeleton_fit.py DATA

DATA holds cmu, depth/eval and depth/utd. Angles, contacts and heights are measured on rendered
video of CMU's test subjects, whose truth is exact, and the rest on the real recordings.
"""

import argparse
import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bonecast import DepthFrame, Scene, Track, Tracker, open_depth, smooth_offline
from bonecast.floor.grounding import Grounding
from bonecast.kinematics import joint_angles
from bonecast.kinematics.planting import FootPlanter
from bonecast.kinematics.twist import TwistFilter
from bonecast.scene.anatomy import bone_lengths, standing_height
from bonecast.scene.contacts import FEET
from bonecast.scene.skeleton import both
from bonecast.sources import find_clips, read_joint_labels

FPS = 30
FEET_STAY_PUT = ("a24", "a25", "a27")  # of UTD-MHAD: standing up, sitting down and a squat
# Each clip's start and length in seconds, and how far it is turned from the camera in degrees.
RENDERED = {
    "walking": [
        (clip, start, 2.8, facing)
        for clip, start in (("05_01", 1), ("27_01", 2), ("38_02", 0.3), ("131_01", 2.5))
        for facing in (0, 45, 90)
    ],
    "jumping": [
        ("124_11", 2, 4, 0),
        ("75_10", 0.5, 3, 30),
        ("131_07", 1, 3, 0),
        ("86_01", 4, 4, 0),
    ],
    "other": [
        ("75_17", 0, 4, 0),  # sitting down and standing up
        ("75_20", 0, 3, 30),
        ("27_03", 5, 4, 0),  # bending sideways
        ("27_02", 3, 4, -30),  # signals with the arms
        ("11_01", 1, 3, 0),  # a kick
        ("05_12", 2, 4, 0),  # dance
        ("124_12", 3, 4, 30),  # a toss
        ("56_02", 8, 4, 0),  # gestures
    ],
}
# Each clip's start in seconds and its turn in degrees. These subjects are in the training set.
SQUATS = [("13_30", 12, 0), ("13_30", 14.2, 30), ("13_29", 32.2, 0), ("13_29", 35.2, -30)]
NOBODY = np.full((20, 3), np.nan)
PEAK_REACH, PEAK_RISE = 12, 20  # a peak is the most within so many frames, and by so many degrees
CLEAR = 98  # percent of joints within 10 cm, unsmoothed, from which a take is tracked well
RESTING = 0.25  # metres a second, below which a true ankle or toe rests


class Take:
    """One clip's scenes with smoothing off and on, and its `(frames, 20, 3)` true joints."""

    def __init__(self, name: str, off: list[Scene], live: list[Scene], truth: np.ndarray) -> None:
        self.name, self.truth = name, truth
        start = process_time()
        self.scenes = {"off": off, "live": live, "offline": list(smooth_offline(off))}
        self.seconds = process_time() - start

    def positions(self, kind: str) -> np.ndarray:
        """Of the surest body in each frame."""
        bodies = (scene.bodies for scene in self.scenes[kind])
        surest = (max(b, key=lambda body: body.confidence.mean(), default=None) for b in bodies)
        return np.array([NOBODY if body is None else body.positions for body in surest])

    def in_world(self, kind: str) -> Track:
        """The person who is seen longest, as files get them or, for "avatar", as avatars do."""
        grounding, scenes = Grounding(), list[Scene]()
        for scene in self.scenes["live" if kind == "avatar" else kind]:
            grounding.watch(scene)
            scenes += grounding.release(scene)
        scenes = [scene.in_space("world") for scene in (*scenes, *grounding.flush())]
        track = max(Track.from_scenes(scenes).values(), key=len)
        if kind != "avatar":
            return track
        planter, twist = FootPlanter(), TwistFilter()
        steadied = (
            s.replace(bodies=[twist.update(planter.update(s.bodies[0], s.time), s.time)])
            for s in track.scenes()
        )
        return Track.from_scenes(steadied)[track.person]


def tracked(name: str, frames: list[DepthFrame], truth: Iterable[np.ndarray]) -> Take:
    off, live = (
        [tracker.update(frame).without_frame() for frame in frames]
        for tracker in (Tracker(smoothing=0), Tracker())
    )
    for scene in off:
        _ = scene.floor  # so that finding it is not timed
    return Take(name, off, live, np.array(list(truth)))


def recorded(folder: Path) -> Iterator[Take]:
    for clip in find_clips(folder):
        labels, frames = read_joint_labels(clip) or {}, list(open_depth(clip))
        yield tracked(clip.name, frames, (labels.get(f.index, [NOBODY])[0] for f in frames))


def rendered(folder: Path, plans: list[tuple[str, float, float, float]]) -> Iterator[Take]:
    from bonecast.train.synth.assets import load_bodies
    from bonecast.train.synth.locomotion import travel
    from bonecast.train.synth.sensors import SENSORS

    bodies = load_bodies("test", lambda *_: None)
    for seed, (plan, sensor) in enumerate(zip(plans, cycle([*SENSORS, *SENSORS][:4]))):
        clip, start, seconds, facing = plan
        view = {"start": start, "seconds": seconds, "facing": facing, "distance": 3.6}
        shots = list(travel(folder / f"{clip}.bvh.gz", bodies, seed=seed, sensor=sensor, **view))
        frames = [DepthFrame(s.depth, s.camera, n / FPS, n) for n, s in enumerate(shots)]
        yield tracked(clip, frames, (shot.joints[0] for shot in shots))


def planted(takes: list[Take], kind: str) -> dict[str, Any]:
    """For each take, how far the toes sink, how fast they slide, and how much any bone varies."""
    tracks = [take.in_world(kind) for take in takes]
    toes = [track.positions[:, FEET[1]] for track in tracks]
    speeds = [np.linalg.norm(np.diff(path, axis=0), axis=2) * FPS for path in toes]
    return {
        "under_floor_cm": [max(-100 * path[..., 1].min(), 0.0) for path in toes],
        "slide_cm_s": [100 * speed.mean() for speed in speeds],
        "length_range_mm": [1000 * np.ptp(bone_lengths(t.positions), axis=0).max() for t in tracks],
    }


def pops(takes: list[Take], kind: str) -> dict[str, Any]:
    """The largest changes from one frame to the next, and the frames with a turn over 45°."""
    knees, leaps, turns = [], [], []
    for take in takes:
        track = take.in_world(kind)
        in_a_row, angles = np.diff(track.frames) == 1, joint_angles(track.positions)
        knees += [np.abs(np.diff(angles[f"{side}_knee"]))[in_a_row] for side in ("left", "right")]
        moves = np.diff(track.positions[:, both("ankle")], axis=0)[in_a_row]
        leaps.append(np.linalg.norm(moves, axis=2))
        cosines = np.abs(np.vecdot(track.orientations[1:], track.orientations[:-1]))[in_a_row]
        turns.append(2 * np.degrees(np.arccos(cosines.min(axis=1).clip(0, 1))))
    return {
        "knee_degrees": np.concatenate(knees).max(),
        "ankle_cm": 100 * np.concatenate(leaps).max(),
        "frames_with_sudden_turns": int((np.concatenate(turns) > 45).sum()),
        "frames": len(np.concatenate(turns)),
    }


def accuracy(takes: list[Take], kind: str) -> float:
    """The share of labelled joints within 10 cm, once each joint's median offset is removed."""
    truth = np.concatenate([take.truth for take in takes])
    errors = np.concatenate([take.positions(kind) for take in takes]) - truth
    errors -= np.ma.median(np.ma.masked_invalid(errors), axis=0).filled(0)
    return 100 * (np.linalg.norm(errors, axis=2) < 0.1)[np.isfinite(truth[..., 0])].mean()


def flexion(takes: list[Take], kind: str) -> dict[str, Any]:
    """In degrees: the RMS and median error, and the mean by which true peaks are cut."""
    figures = {}
    for joint in ("knee", "elbow"):
        errors, cuts = [], []
        for take in takes:
            angles = joint_angles(take.positions(kind)), joint_angles(take.truth)
            for side in ("left", "right"):
                found, true = (angle[f"{side}_{joint}"] for angle in angles)
                errors += list(found - true)
                around = sliding_window_view(np.pad(true, PEAK_REACH, "edge"), 2 * PEAK_REACH + 1)
                is_peak = (true == around.max(axis=1)) & (true - around.min(axis=1) > PEAK_RISE)
                peaks = np.flatnonzero(is_peak[2:-2]) + 2
                cuts += [true[n] - found[n - 2 : n + 3].max() for n in peaks]
        figures[joint] = {
            "rms": np.sqrt(np.nanmean(np.square(errors))),
            "median": np.nanmedian(np.abs(errors)),
            "peak_cut": np.nanmean(cuts),
        }
    return figures


def contacts(takes: list[Take], kind: str) -> float:
    """The share of feet and frames in which `foot_contacts` is right."""
    right = []
    for take in takes:
        track = take.in_world(kind)
        speeds = np.linalg.norm(np.gradient(take.truth[:, FEET], axis=0), axis=3) * FPS
        right.append(track.foot_contacts == (speeds.min(axis=1) < RESTING)[track.frames])
    return 100 * np.concatenate(right).mean()


def lengths(takes: list[Take]) -> dict[str, Any]:
    """In mm: the mean error of `bone_lengths` and `height`, live after some time and offline."""
    figures = {}
    for kind, frame in (("live", 0), ("live", FPS), ("live", 2 * FPS), ("offline", 0)):
        errors = []
        for take in takes:
            body = [scene for scene in take.scenes[kind] if scene.bodies][frame].bodies[0]
            true = np.median(bone_lengths(take.truth), axis=0)
            bones, height = np.abs(body.bone_lengths - true), body.height - standing_height(true)
            errors.append((bones.mean(), abs(height)))
        figures[f"{kind} {frame // FPS} s"] = list(1000 * np.mean(errors, axis=0))
    return figures


def settling(takes: list[Take]) -> dict[str, Any]:
    """In mm: how far live `bone_lengths` are, on average, from what they are after 5 s."""
    gaps = []
    for take in takes:
        bodies = [body for scene in take.scenes["live"] for body in scene.bodies if body.id == 0]
        if len(bodies) > 5 * FPS:
            early = np.array([bodies[seconds * FPS].bone_lengths for seconds in range(3)])
            gaps.append(np.abs(early - bodies[5 * FPS].bone_lengths).mean(axis=1))
    return {f"{seconds} s": 1000 * gap for seconds, gap in enumerate(np.mean(gaps, axis=0))}


def squats(folder: Path, sensor: str) -> dict[str, Any]:
    """Degrees off, in each of `SQUATS`, with the accurate preset and the offline fit.

    The knee's flexion and the trunk's lean are peaks. Valgus is as the knee passes 90 degrees.
    """
    from bonecast.train.synth.assets import load_bodies
    from bonecast.train.synth.locomotion import FLOOR, travel

    bodies, errors = load_bodies("test", lambda *_: None), defaultdict(list)
    for seed, (clip, start, facing) in enumerate(SQUATS):
        view = {"seed": seed, "sensor": sensor, "facing": facing, "distance": 2.8}
        shots = list(travel(folder / f"{clip}.bvh.gz", bodies, start=start, seconds=2, **view))
        tracker = Tracker(preset="accurate", smoothing=0)
        frames = (DepthFrame(s.depth, s.camera, n / FPS, n) for n, s in enumerate(shots))
        track = max(
            Track.from_scenes(smooth_offline(map(tracker.update, frames))).values(), key=len
        )
        poses = track.positions, np.array([shots[n].joints[0] for n in track.frames])
        found, true = (joint_angles(FLOOR.to_world(one), space="world") for one in poses)
        for knee in ("left_knee", "right_knee"):
            errors["knee"].append(found[knee].max() - true[knee].max())
            valgus = found[f"{knee}_valgus"] - true[f"{knee}_valgus"]
            errors["valgus"].append(valgus[(true[knee] > 90).argmax()])
        errors["trunk_lean"].append(true["trunk_lean"].min() - found["trunk_lean"].min())
    return errors


def show(title: str, figures: object) -> None:
    plain = json.loads(json.dumps(figures, default=float), parse_float=lambda x: round(float(x), 2))
    print(f"{title}: {plain}", flush=True)


def compare(measure: Callable[[list[Take], str], object], title: str, takes: list[Take]) -> None:
    is_world = measure in (planted, pops, contacts)
    for kind in ("off", "live", "avatar", "offline") if is_world else ("off", "live", "offline"):
        show(f"{measure.__name__}, {title}, {kind}", measure(takes, kind))


def report_real(utd: list[Take], eval_: list[Take]) -> None:
    compare(planted, "utd", [take for take in utd if take.name[:3] in FEET_STAY_PUT])
    compare(pops, "utd", utd)
    compare(pops, "a_1260", [take for take in eval_ if take.name == "a_1260"])
    compare(accuracy, "utd", utd)
    compare(accuracy, "eval", eval_)
    show("settling, eval", settling(eval_))
    show("frames a second", sum(len(t.truth) for t in eval_) / sum(t.seconds for t in eval_))


def report_rendered(groups: dict[str, list[Take]]) -> None:
    everything = [take for takes in groups.values() for take in takes]
    for title, takes in (groups | {"all": everything}).items():
        compare(flexion, title, takes)
    clear = [take for take in everything if accuracy([take], "off") >= CLEAR]
    compare(flexion, f"the {len(clear)} clear takes of {len(everything)}", clear)
    compare(accuracy, "rendered", everything)
    compare(contacts, "all", everything)
    show("lengths", lengths(everything))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    logging.getLogger("bonecast").setLevel(logging.ERROR)
    report_real(*(list(recorded(data / "depth" / name)) for name in ("utd", "eval")))
    report_rendered({name: list(rendered(data / "cmu", plans)) for name, plans in RENDERED.items()})
    for sensor in ("time-of-flight", "stereo"):
        show(f"squats, {sensor}", squats(data / "cmu", sensor))


if __name__ == "__main__":
    main()
