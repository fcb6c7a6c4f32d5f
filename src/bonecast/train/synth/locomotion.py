"""Play motion capture as a video. People who walk, run or jump have feet that do not slide."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bonecast.export.formats.bvh import Bvh, read_bvh
from bonecast.geometry.rotations import Y, matrix_about
from bonecast.kinematics import armature
from bonecast.scene.camera import Camera
from bonecast.scene.floor import Floor
from bonecast.scene.skeleton import JOINTS, SIDES
from bonecast.train.synth import furniture, sensors
from bonecast.train.synth.bodies import Bodies
from bonecast.train.synth.figures import Figure, Person
from bonecast.train.synth.meshes import box, join
from bonecast.train.synth.mocap import face_forward, match_joints, read_motion
from bonecast.train.synth.poses import shrug
from bonecast.train.synth.raster import OBJECT, SHELL
from bonecast.train.synth.scenes import Shot, aim, shoot

FPS = 30
CAMERA = Camera(width=320, height=240, fx=285.0, fy=285.0, cx=159.5, cy=119.5)
FLOOR = Floor(height=1.0, pitch=2.0)
"""The true floor of every shot."""

_FEET = [JOINTS.index(f"{side}_{name}") for name in ("ankle", "foot") for side in SIDES]
_LEG = [JOINTS.index(f"left_{name}") for name in ("hip", "knee", "ankle")]
_PLANTED_SPEED = 0.4  # metres a second, about which a captured foot stops bearing weight
_FLIGHT_WEIGHT = 0.01  # of the captured pelvis's own travel, where a planted foot weighs 1
_CAPTURE_NOISE = 0.04  # metres that captured feet may hover without being in the air


def travel(
    clip: Path,
    bodies: Bodies,
    *,
    seed: int,
    sensor: str,
    start: float = 0.0,
    seconds: float = np.inf,
    facing: float = 0.0,
    distance: float = 3.4,
) -> Iterator[Shot]:
    """A random person who moves as the clip does, at `FPS`. `Shot.joints[0]` is the truth.

    The person's proportions differ from the capture's, so the pelvis travels as far as keeps the
    planted foot still. In the air it follows the capture, scaled by the length of the legs.

    Args:
        clip: A BVH file, in any unit.
        start, seconds: The part of the clip to play.
        facing: Degrees by which the person is turned at first, from the camera to their left.
        distance: Metres from the camera to the middle of the path.
    """
    person = Person(np.random.default_rng(seed), bodies)
    room = box((0, 1.6, -3.5), (10, 3.2, 9))
    for frame, figure in enumerate(walk(person, clip, start, seconds, facing)):
        placed = figure.moved(np.array([0, 0, -distance]), np.eye(3))
        canvas = aim(CAMERA, FLOOR.height, FLOOR.pitch)
        canvas.draw(room, SHELL)
        yield shoot(canvas, [placed], sensor, sensors.VideoNoise(seed, frame))


def walk(
    person: Person,
    clip: Path,
    start: float = 0.0,
    seconds: float = np.inf,
    facing: float = 0.0,
    on_the_spot: bool = False,
) -> Iterator[Figure]:
    """The person in each frame, on a path whose middle is the origin. See `travel`."""
    motion, frame_time = read_motion(clip)
    end = min(len(motion) - 0.5, (start + seconds) / frame_time)
    frames = np.rint(np.arange(start / frame_time, end, 1 / (FPS * frame_time))).astype(int)
    if not len(frames):
        return
    turn = matrix_about(Y, facing) @ face_forward(motion[frames[0], 0])
    joints = np.array([person.posed(shrug(pose)).joints for pose in motion[frames]])
    if on_the_spot:
        path = -joints[:, _FEET[:2]].mean(axis=1) * (1, 0, 1) @ turn.T
    else:
        leg = np.linalg.norm(np.diff(joints[0, _LEG], axis=0), axis=1).sum()
        path = _path(joints, leg * _captured(read_bvh(clip), clip)[frames]) @ turn.T
        path -= (path.min(axis=0) + path.max(axis=0)) / 2 * (1, 0, 1)
    for pose, spot in zip(motion[frames], path, strict=True):
        yield person.posed(shrug(pose)).moved(spot, turn)


def _captured(bvh: Bvh, clip: Path) -> np.ndarray:
    """`(frames, 5, 3)`: the capture's root, ankles and toes, in lengths of its leg."""
    rotations = bvh.global_rotations()
    points = np.zeros((len(bvh.values), len(bvh.names), 3))
    for column, (joint, name) in enumerate(bvh.channels):
        if joint == 0 and name.endswith("position"):
            points[:, 0, "xyz".index(name[0])] = bvh.values[:, column]
    for joint, parent in enumerate(bvh.parents[1:], start=1):
        points[:, joint] = points[:, parent] + rotations[:, parent] @ bvh.offsets[joint]
    matched = match_joints(bvh, clip)
    legs = np.array([matched[segment] for segment in armature.SEGMENTS])[armature.LEGS]
    ankles = legs[:, -1].tolist()
    toes = [bvh.parents.index(ankle) if ankle in bvh.parents else ankle for ankle in ankles]
    leg = np.linalg.norm(np.diff(bvh.rest_positions()[legs[0]], axis=0), axis=1).sum()
    return points[:, [0, *ankles, *toes]] / leg


def _path(joints: np.ndarray, captured: np.ndarray) -> np.ndarray:
    """`(frames, 3)`: how far to move each of the figures, which stand on the origin."""
    moves = np.diff(captured, axis=0)
    planted = np.exp(-((np.linalg.norm(moves[:, 1:], axis=2) * FPS / _PLANTED_SPEED) ** 2))
    held = -np.einsum("tf,tfa->ta", planted, np.diff(joints[:, _FEET], axis=0))
    steps = (held + _FLIGHT_WEIGHT * moves[:, 0]) / (planted.sum(axis=1)[:, None] + _FLIGHT_WEIGHT)
    path = np.vstack([np.zeros(3), steps.cumsum(axis=0)])
    lowest = captured[:, 1:, 1].min(axis=1)
    path[:, 1] = (lowest - np.percentile(lowest, 30) - _CAPTURE_NOISE).clip(0)
    return path


def play(
    clips: list[Path],
    bodies: Bodies,
    *,
    start: float,
    seed: int,
    sensor: str,
    camera: Camera = CAMERA,
    on_the_spot: bool = True,
) -> Iterator[Shot]:
    """One person for each clip, side by side, until the shortest clip ends.

    Unless they are kept `on_the_spot`, they travel as the clips do, each about their own place.
    """
    rng = np.random.default_rng(seed)
    walks = [walk(Person(rng, bodies), clip, start, on_the_spot=on_the_spot) for clip in clips]
    across = (np.arange(len(clips)) - (len(clips) - 1) / 2) * min(1.5, 3.2 / len(clips))
    spots = [np.array([x, 0, -3.0 - 0.4 * (n % 2)]) for n, x in enumerate(across)]
    room = box((0, 1.4, -2), (6, 2.8, 6.4))
    pieces = [furniture.seat(rng), furniture.table(rng), furniture.random_piece(rng)]
    furnishing = join([p.moved((x, 0, -4.6)) for p, x in zip(pieces, (-1.8, 0, 1.9), strict=True)])
    for frame, figures in enumerate(zip(*walks, strict=False)):
        canvas = aim(camera, height=1.25, pitch=5)
        canvas.draw(room, SHELL)
        canvas.draw(furnishing, OBJECT)
        placed = [one.moved(spot, np.eye(3)) for one, spot in zip(figures, spots, strict=True)]
        yield shoot(canvas, placed, sensor, sensors.VideoNoise(seed, frame))
