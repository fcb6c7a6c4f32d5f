"""Hands' states and heads' directions in whole rendered frames, through the tracker.

    python benchmarks/hands_and_head.py MOCAP [--frames 400]

Bodies and poses are the test split's. Each frame is a room with one person, who faces the camera to
within 60 degrees, and is solved alone. A hand counts if at least half of its outline shows.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bonecast import JOINTS, Body, Camera, DepthFrame, Tracker
from bonecast.geometry import rotations as q
from bonecast.kinematics import armature
from bonecast.scene.bone_rotations import orientations
from bonecast.scene.skeleton import CHEST, FORWARD, SIDES
from bonecast.train.hands_and_head.examples import draw_pose
from bonecast.train.synth import sensors
from bonecast.train.synth.assets import Assets, load_assets
from bonecast.train.synth.figures import Person
from bonecast.train.synth.hands import HandMaker, without_hands
from bonecast.train.synth.meshes import box
from bonecast.train.synth.mocap import list_clips
from bonecast.train.synth.poses import PoseSampler
from bonecast.train.synth.raster import OBJECT, SHELL
from bonecast.train.synth.scenes import aim

HEAD = JOINTS.index("head")
CAMERAS = {
    "time-of-flight": Camera(width=512, height=424, fx=365.5, fy=365.5, cx=255.5, cy=211.5),
    "structured-light": Camera.preset("kinect1"),
    "stereo": Camera.preset("d435", 640, 480),
}


class Truth(NamedTuple):
    frame: DepthFrame
    joints: np.ndarray
    closed: np.ndarray  # (2,) bool
    showing: np.ndarray  # (2,): the share of each hand's outline that nothing hides
    head: np.ndarray  # its rotation


def render(assets: Assets, sensor: str, count: int) -> Iterator[Truth]:
    rng, camera = np.random.default_rng(7), CAMERAS[sensor]
    poses, maker = PoseSampler(assets.poses, assets.pose_shares), HandMaker(rng)
    for _ in range(count):
        pose, distance, height = draw_pose(rng, poses), rng.uniform(1.4, 3), rng.uniform(0.7, 1.9)
        pitch = np.degrees(np.arctan2(height - 1.1, distance))
        canvas = aim(camera, height, pitch, rng.normal(0, 3))
        spot = np.array([rng.uniform(-0.2, 0.2), 0, -1]) * distance
        facing = q.matrix_about(q.Y, rng.uniform(-60, 60))
        figure = without_hands(Person(rng, assets.bodies).posed(pose)).moved(spot, facing)
        turns = facing @ armature.to_global(pose)
        hands, outlines = [], []
        for n, side in enumerate(SIDES):
            forearm = turns[armature.INDEX[f"{side}_forearm"]]
            hands.append(maker.attach(rng, figure.joints, n, forearm, canvas.position))
            canvas.draw(hands[n].mesh, 2 + n)
            outlines.append(max(np.count_nonzero(canvas.tags == 2 + n), 1))
        canvas.draw(figure.mesh, OBJECT)
        canvas.draw(box((0, 1.5, 0), (7, 3, 2 * distance + rng.uniform(1.2, 4))), SHELL)
        showing = np.array([np.count_nonzero(canvas.tags == 2 + n) for n in (0, 1)]) / outlines
        sensed = sensors.sense(rng, sensor, canvas.nearness, canvas.tags, camera.fx)
        yield Truth(
            DepthFrame(sensors.to_millimetres(*sensed)[0], camera),
            canvas.to_camera(figure.joints),
            np.array([hand.is_closed for hand in hands]),
            showing,
            q.from_matrix(canvas.turn @ turns[armature.INDEX["head"]]),
        )


def degrees_between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between the directions that two heads face."""
    return np.degrees(np.arccos(np.vecdot(q.rotate(a, FORWARD), q.rotate(b, FORWARD)).clip(-1, 1)))


def report(sensor: str, truths: list[Truth], bodies: list[Body]) -> None:
    _, joints, closed, showing, heads = (np.array(column) for column in zip(*truths, strict=True))
    chances = np.array([body.hands_closed for body in bodies])
    is_near = joints[:, CHEST, 2:] <= 2.5
    for name, chosen in (
        ("showing, to 2.5 m", is_near & (showing >= 0.5)),
        ("showing, 2.5 to 3 m", ~is_near & (showing >= 0.5)),
        ("all, to 2.5 m", is_near & (showing >= 0)),
    ):
        decided = chosen & np.isfinite(chances)
        print(
            f"{sensor}, {chosen.sum()} hands {name}: "
            f"open {(chances[decided & ~closed] < 0.5).mean():.3f}, "
            f"closed {(chances[decided & closed] > 0.5).mean():.3f}, "
            f"undecided {1 - decided.sum() / chosen.sum():.3f}"
        )
    turns = np.array([body.orientations[HEAD] for body in bodies])
    errors = degrees_between(turns, heads)
    whole = 2 * np.degrees(np.arccos(np.abs(np.vecdot(turns, heads)).clip(max=1)))
    by_trunk = degrees_between(orientations([body.positions for body in bodies])[:, HEAD], heads)
    print(
        f"{sensor}, {len(errors)} heads: mean {errors.mean():.1f} degrees, "
        f"median {np.median(errors):.1f}, within 15 {(errors < 15).mean():.2f}, "
        f"with roll {whole.mean():.1f}, by the trunk alone {by_trunk.mean():.1f}, "
        f"undecided {np.mean([np.isnan(body.head_orientation[0]) for body in bodies]):.3f}"
    )


def report_time(frame: DepthFrame, every: int) -> None:
    """With the frame held still as a video, and the results asked for in one of `every` frames."""
    tracker, times = Tracker(), []
    for n in range(400):
        (body,) = tracker.update(DepthFrame(frame.depth.copy(), frame.camera, n / 30)).bodies
        if n % every == 0:
            start = time.perf_counter()
            hands = body.hands_closed
            middle = time.perf_counter()
            head = body.head_orientation
            if np.isfinite([*hands, *head]).all():
                times.append(((middle - start) / 2, time.perf_counter() - middle))
    hand_ms, head_ms = np.median(times, axis=0) * 1e3
    print(f"asked in 1 of {every} frames: {hand_ms:.3f} ms a hand, {head_ms:.3f} ms a head")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mocap", type=Path)
    parser.add_argument("--frames", type=int, default=400)
    parser.add_argument("--sensors", nargs="+", choices=CAMERAS, default=CAMERAS)
    args = parser.parse_args()
    assets = load_assets(list_clips(args.mocap, "test"), "test", lambda *_: None)
    tracker = Tracker()
    for sensor in args.sensors:
        truths, bodies = [], []
        for truth in render(assets, sensor, args.frames):
            tracker.reset()
            for body in tracker.update(truth.frame).bodies[:1]:
                truths.append(truth._replace(frame=None))
                bodies.append(body)
        print(f"{sensor}: found in {len(bodies)} of {args.frames} frames")
        report(sensor, truths, bodies)
    frame = next(t.frame for t in render(assets, "time-of-flight", 99) if t.showing.min() > 0.9)
    for every in (1, 4):
        report_time(frame, every)


if __name__ == "__main__":
    main()
