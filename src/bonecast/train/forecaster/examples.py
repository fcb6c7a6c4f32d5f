"""Training examples for the forecaster: segments of motion, augmented at random."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bonecast.forecast.features import KNOTS, LAGS, RATE, extract_features
from bonecast.geometry.rotations import X, Z, matrix_about
from bonecast.jit import kernel
from bonecast.scene.frame import DepthFrame
from bonecast.scene.skeleton import BONES, JOINT_COUNT, JOINTS, MIRROR, SIDES
from bonecast.scene.track import Track
from bonecast.tracking.tracker import Tracker
from bonecast.train.synth.assets import load_bodies
from bonecast.train.synth.locomotion import FPS, play
from bonecast.train.synth.sensors import SENSORS

SHORTEST = 20  # frames
_SEGMENT, _TAKEN = 180, 0.35  # the most frames in a segment, and the share that become examples
_DEGRADED_SHARE = 0.62
_PARENTS = np.array([0, *(parent for parent, _ in sorted(BONES, key=lambda bone: bone[1]))])
_KINDS = [joint.split("_")[-1] for joint in JOINTS]
_ARMS = [[JOINTS.index(f"{side}_{j}") for j in ("elbow", "wrist", "hand")] for side in SIDES]
_LIMBS = np.arange(JOINT_COUNT) // 4  # the trunk, and each arm and leg
# Trackers disagree most about where these joints are, and are noisiest at the limbs' ends.
_LENGTH_SPREAD = np.array([0.4 if k in ("chest", "head", "hand", "foot") else 0.1 for k in _KINDS])
_NOISINESS = np.array(
    [
        {"elbow": 1.5, "knee": 1.3, "wrist": 2, "ankle": 2, "hand": 3, "foot": 3}.get(k, 1)
        for k in _KINDS
    ]
)


class Examples(NamedTuple):
    """The first four are `Features`, and the rest are the targets."""

    body: np.ndarray
    joints: np.ndarray
    spans: np.ndarray
    speeds: np.ndarray
    moves: np.ndarray  # (n, joints, knots, 3): the true displacements, in the body's axes
    weights: np.ndarray  # (n, knots): loss weights; high for little motion, 0 past the end


def unbroken_runs(track: Track) -> list[np.ndarray]:
    """The track's runs without gaps or missing joints, at 30 frames a second."""
    whole = np.isfinite(track.positions).all(axis=(1, 2))
    times, positions = track.times[whole], track.positions[whole]
    runs = []
    for run in np.split(np.arange(len(times)), np.flatnonzero(np.diff(times) > 0.15) + 1):
        if len(run) and times[run[-1]] - times[run[0]] >= SHORTEST / RATE:
            wanted = np.arange(times[run[0]], times[run[-1]] + 1e-4, 1 / RATE)
            runs.append(resampled(positions, np.interp(wanted, times[run], run)).astype(np.float32))
    return runs


class ExampleMaker:
    """Draws from `captures`, which get a tracker's faults added, and from `tracked` motion."""

    def __init__(
        self, captures: list[np.ndarray], tracked: list[np.ndarray], seed: int, tracked_share: float
    ) -> None:
        self._rng = np.random.default_rng(seed)
        self._captures, self._tracked = captures, tracked
        self._tracked_share = tracked_share if captures and tracked else float(bool(tracked))

    def draw(self, count: int) -> Examples:
        """`count` examples in random order."""
        rng, parts, total = self._rng, [], 0
        while total < count:
            is_tracked = rng.random() < self._tracked_share
            runs = self._tracked if is_tracked else self._captures
            shares = np.fromiter(map(len, runs), float) ** 0.7
            motion = segment(rng, runs[rng.choice(len(runs), p=shares / shares.sum())], is_tracked)
            if not is_tracked and rng.random() < _DEGRADED_SHARE:
                motion = degrade(rng, augment(rng, motion, calm=0.4))
            else:
                motion = augment(rng, motion, calm=0.1)
            taken = rng.permutation(len(motion) - 1)[: round(_TAKEN * len(motion))]
            parts.append(examples_at(motion, taken, rng.choice([1, 2, 3], p=(0.9, 0.05, 0.05))))
            total += len(taken)
        order = rng.permutation(total)[:count]
        return Examples(*(np.concatenate(column)[order] for column in zip(*parts, strict=True)))


def examples_at(motion: np.ndarray, frames: np.ndarray, stride: int = 1) -> Examples:
    """The examples at `frames`, for a camera that takes only every `stride`th frame."""
    motion, now = motion.astype(np.float32), frames[:, None]
    newer = now - LAGS // stride * stride
    windows = motion[newer.clip(0)]
    if stride > 1:
        share = (LAGS % stride / stride).astype(np.float32)[:, None, None]
        windows += share * (motion[(newer - stride).clip(0)] - windows)
    features = extract_features(windows, np.full(len(frames), stride / RATE), frames / RATE)
    moves = motion[(now + KNOTS).clip(0, len(motion) - 1)] - motion[now]
    known = now + KNOTS < len(motion)
    typical = np.linalg.norm(moves, axis=3).mean(axis=(0, 2)) + 0.002 * KNOTS**0.6
    weights = known / (typical**0.7 * (0.02 * KNOTS**0.8) ** 0.3)
    moves = moves.reshape(len(frames), -1, 3) @ features.rotations.swapaxes(1, 2)
    moves = moves.reshape(len(frames), len(KNOTS), JOINT_COUNT, 3).swapaxes(1, 2)
    return Examples(*features[:4], moves, weights.astype(np.float32))


def resampled(motion: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Catmull-Rom interpolation, which keeps more of a tracker's noise than straight lines do."""
    first = np.floor(places).astype(int)
    t = (places - first).astype(np.float32)[:, None, None]
    a, b, c, d = (motion[(first + k).clip(0, len(motion) - 1)] for k in (-1, 0, 1, 2))
    return b + t / 2 * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))


def segment(
    rng: Generator, run: np.ndarray, is_tracked: bool, longest: int = _SEGMENT
) -> np.ndarray:
    """A random part of a run, at its own speed or at one that sways."""
    if rng.random() < 0.35:
        start = rng.integers(max(len(run) - longest, 0) + 1)
        return run[start : start + longest]
    sway = np.sin(rng.uniform(0, 2 * np.pi) + rng.uniform(0.05, 0.25) * np.arange(longest))
    speeds = rng.uniform(0.6, 1.25) * np.exp(sway * rng.uniform(0, 0.3 if is_tracked else 0.15))
    places = np.cumsum(speeds) - speeds[0]
    places += rng.uniform(0, max(len(run) - 1 - places[-1], 0))
    return resampled(run, places[places <= len(run) - 1])


def augment(rng: Generator, motion: np.ndarray, calm: float) -> np.ndarray:
    """Another body and camera tilt. With the chance `calm`, only the arms keep all their motion."""
    if rng.random() < 0.5:
        motion = motion[:, MIRROR] * np.array([-1, 1, 1], np.float32)
    bones = motion - motion[:, _PARENTS]
    bones[:, 0] = motion[:, 0] - motion[0, 0]
    if rng.random() < calm:
        liveliness = np.full((JOINT_COUNT, 1), rng.uniform(0, 0.5) ** 2, np.float32)
        for arm in rng.permutation(_ARMS)[: rng.choice(3, p=(0.1, 0.35, 0.55))]:
            liveliness[arm] = 1
        rest = bones[rng.integers(len(bones))]
        bones = rest + liveliness * (bones - rest)
        if rng.random() < 0.12:  # carried along at an even speed
            velocity = rng.normal(0, rng.uniform(0.1, 1), 3) * (1, 0.3, 1)
            bones[:, 0] += np.arange(len(bones))[:, None] / RATE * velocity
    if rng.random() < 0.6:  # each limb held a little differently, and moved more or less
        usual = bones.mean(axis=0)
        vigour = rng.uniform(0.8, 1.12, _LIMBS[-1] + 1)[_LIMBS, None].astype(np.float32)
        lean = rng.normal(0, 0.08, usual.shape) * np.linalg.norm(usual, axis=1, keepdims=True)
        bones = (usual + lean).astype(np.float32) + vigour * (bones - usual)
    lengths = np.exp(rng.normal(0, _LENGTH_SPREAD))
    lengths = np.sqrt(lengths * lengths[MIRROR]) * np.clip(rng.normal(1, 0.1), 0.6, 1.2)
    joints = bones * lengths.astype(np.float32)[:, None]
    for joint in range(1, JOINT_COUNT):
        joints[:, joint] += joints[:, _PARENTS[joint]]
    joints += rng.normal(0, 0.012, (JOINT_COUNT, 3))
    pitch, roll = rng.normal(0, rng.choice([3, 6, 18])), rng.normal(0, 3)
    tilt = matrix_about(X, pitch) @ matrix_about(Z, roll)
    return (joints.reshape(-1, 3) @ tilt.T.astype(np.float32)).reshape(joints.shape)


def degrade(rng: Generator, motion: np.ndarray) -> np.ndarray:
    """As some tracker might report it: with jitter, wander, glitches, lag and lost frames."""
    if rng.random() < 0.3:
        steps = rng.choice([1, 0, 2], len(motion), p=(0.95, 0.015, 0.035))
        frames = np.cumsum(steps) - steps[0]
        motion = motion[frames[frames < len(motion)]]
    level = np.exp(rng.uniform(np.log(0.0003), np.log(0.009)))
    sizes = level * (_NOISINESS * np.exp(rng.normal(0, 0.5, JOINT_COUNT)))[:, None]
    sizes = sizes * np.exp(rng.normal(0, 0.3, 3))
    noise = rng.standard_normal((3, *motion.shape), np.float32)
    shared = rng.uniform(0, 1)
    for joint in range(1, JOINT_COUNT):
        noise[:, :, joint] *= np.sqrt(1 - shared**2)
        noise[:, :, joint] += shared * noise[:, :, _PARENTS[joint]]
    glitch_chance = rng.choice([0, 0.002, 0.01]) * _NOISINESS
    noise[2] *= rng.random((*motion.shape[:2], 1)) < glitch_chance[:, None]
    return _add_tracker_noise(
        motion,
        noise,
        sizes,
        rng.random(motion.shape[:2]) < rng.uniform(0.1, 0.7),
        rng.uniform(0, 1),
        rng.uniform(0.5, 0.97),
        rng.uniform(0, 3),
        rng.uniform(0.02, 0.16) if rng.random() < 0.45 else 1e-6,
        np.exp(rng.uniform(-1, 1.5)),
    )


@kernel
def _add_tracker_noise(
    motion: np.ndarray,
    noise: np.ndarray,
    sizes: np.ndarray,
    recovers: np.ndarray,
    jitter: float,
    wander_decay: float,
    blur: float,
    smoothing: float,
    brisk: float,
) -> np.ndarray:
    """Noise grows by `blur` for each metre a second; smoothing is halved at the speed `brisk`."""
    result = np.empty_like(motion)
    wander, glitch = np.zeros((2, JOINT_COUNT, 3))
    for frame in range(len(motion)):
        for joint in range(JOINT_COUNT):
            squared = 0.0
            for axis in range(3):
                step = motion[frame, joint, axis] - motion[max(frame - 1, 0), joint, axis]
                squared += (step * RATE) ** 2
            gain = 1 + blur * min(np.sqrt(squared), 1.5)
            kept = np.exp(-(1 + squared / brisk**2) / (RATE * smoothing)) if frame else 0.0
            for axis in range(3):
                size = gain * sizes[joint, axis]
                wander[joint, axis] *= wander_decay
                wander[joint, axis] += (1 - 0.7 * jitter) * size * noise[0, frame, joint, axis]
                glitch[joint, axis] *= not recovers[frame, joint]
                glitch[joint, axis] += min(8 * size, 0.12) * noise[2, frame, joint, axis]
                seen = motion[frame, joint, axis] + wander[joint, axis] + glitch[joint, axis]
                seen += jitter * size * noise[1, frame, joint, axis]
                before = result[frame - 1, joint, axis] if frame else seen
                result[frame, joint, axis] = seen + kept * (before - seen)
    return result


_LONGEST = 360  # frames of one clip


def tracked_renderings(
    clips: list[Path], frames: int, seed: int, report: Callable[[str, int, int], None]
) -> list[np.ndarray]:
    """Runs at 30 fps from at most `frames` frames, of clips in random order with each sensor."""
    bodies, sensors, runs, done = load_bodies("train", report), list(SENSORS), [], 0
    for n, clip in enumerate(np.random.default_rng(seed).permutation(len(clips))):
        if done == frames:
            break
        video = play(
            [clips[clip]], bodies, start=0, seed=seed + n, sensor=sensors[n % len(sensors)]
        )
        tracker, poses = Tracker(), {}
        for index, shot in enumerate(islice(video, min(_LONGEST, frames - done))):
            found = tracker.update(DepthFrame(shot.depth, shot.camera, time=index / FPS)).bodies
            if found:
                poses[index / FPS] = max(found, key=lambda body: body.confidence.mean()).positions
            done += 1
            report("Tracking rendered video", done, frames)
        if poses:
            runs += unbroken_runs(Track.from_positions(list(poses), list(poses.values())))
    return runs
