"""Render patches of hands and heads, as a tracker would cut them from a real camera's frames."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bonecast.detection.hands_and_head.network import CLOSED, HIDDEN, OPEN
from bonecast.detection.hands_and_head.patches import (
    HAND_PIXEL,
    HANDS,
    HEAD,
    HEAD_PIXEL,
    Patch,
    Site,
    cut_patch,
)
from bonecast.geometry.rotations import X, Y, Z, mirror_matrix, unit
from bonecast.geometry.rotations import matrix_about as about
from bonecast.kinematics import armature
from bonecast.scene.camera import Camera
from bonecast.scene.skeleton import JOINT_COUNT, PARTS, SIDES, both
from bonecast.train.synth import sensors
from bonecast.train.synth.assets import Assets
from bonecast.train.synth.figures import Figure, Person
from bonecast.train.synth.hands import Hand, HandMaker, without_hands
from bonecast.train.synth.meshes import Mesh, box, cushion, join
from bonecast.train.synth.poses import EVERYDAY_POSTURES, PoseSampler, pick, reach
from bonecast.train.synth.raster import Canvas

CUTS = 4  # of each rendering, with other errors in the joints
_VIEWS = 4  # of each figure
_BODY, _HAND, _HAIR = 1, 2, 3  # tags
_SENSORS = {"structured-light": 0.44, "time-of-flight": 0.44, "stereo": 0.12}
_FOCALS = {
    "structured-light": (285, 285, 570),
    "time-of-flight": (252, 365, 365, 504),
    "stereo": (390, 640),
}
# The share of a matching window that a hand, then a head, must fill to show. Under half fattens it.
_OUTLINES = (0.37, 0.64), (0.22, 0.55)
_FOREARMS = [armature.INDEX[f"{side}_forearm"] for side in SIDES]
_WRISTS = both("wrist")
_NECK, _SKULL = armature.INDEX["neck"], armature.INDEX["head"]
_IS_HEAD = np.array(["head" in part for part in PARTS])
_LEAST_SHOWING = 0.35  # of a hand's outline, below which it counts as hidden
_FARTHEST_MISS = 0.14  # metres from the patch's centre, likewise
_DOUBTS = np.full((JOINT_COUNT, 1), 1.4)  # other joints are found less surely than the centres
_DOUBTS[[site.joint for site in (*HANDS, HEAD)]] = 1


class Examples(NamedTuple):
    """`n` patches. `targets` are a hand's class `(n,)`, or a head's two axes `(n, 6)`."""

    depth: np.ndarray
    context: np.ndarray
    targets: np.ndarray


def render_examples(
    assets: Assets, figures: int, seed: int, report: Callable[[int, int], None]
) -> dict[str, Examples]:
    """The examples for a "hand" and the "head": 32 and 8 from each of so many posed people."""
    rng = np.random.default_rng(seed)
    poses, maker = (
        PoseSampler(assets.poses, assets.pose_shares),
        HandMaker(rng, min(figures, 999) + 1),
    )
    rows: dict[str, list[Examples]] = {"hand": [], "head": []}
    for done in range(figures):
        pose = draw_pose(rng, poses)
        figure, turns = (
            without_hands(Person(rng, assets.bodies).posed(pose)),
            armature.to_global(pose),
        )
        mesh, tags = _with_hair(rng, figure, turns[_SKULL])
        for number in range(_VIEWS):
            view = _view(rng)
            eye = figure.joints[0] - 2.5 * view[2]
            hands = [maker.attach(rng, figure.joints, n, turns[_FOREARMS[n]], eye) for n in (0, 1)]
            subject = _Subject(mesh, tags, figure.joints, hands, view)
            rows["hand"] += [_hand_examples(rng, subject, side) for side in (0, 1)]
            if number % 2:  # heads are learned sooner
                rows["head"].append(_head_examples(rng, subject, turns[_SKULL]))
        report(done + 1, figures)
    return {
        part: Examples(*map(np.concatenate, zip(*own, strict=True))) for part, own in rows.items()
    }


def draw_pose(rng: Generator, poses: PoseSampler) -> np.ndarray:
    """An everyday pose. Arms often reach forward, and the head turns as far as a neck allows."""
    pose = poses.draw_lively(rng, pick(rng, EVERYDAY_POSTURES))
    for side in np.flatnonzero(rng.random(2) < 0.35).tolist():
        wrist = unit(rng.normal((0.2, 0.1, 0.9), (0.4, 0.45, 0.2))) * rng.uniform(0.28, 0.54)
        arm = np.stack(reach(wrist, rng.normal((0.5, -1, -0.1), 0.3)))
        pose[armature.ARMS[side][1:3]] = mirror_matrix(arm) if side else arm
    if rng.random() < 0.8:
        yaw, pitch, roll = rng.normal((0, 3, 0), (36, 17, 10)).clip((-80, -40, -30), (80, 45, 30))
        pose[_NECK] = about(Y, 0.35 * yaw) @ about(X, 0.4 * pitch + rng.normal(0, 8))
        pose[_SKULL] = pose[_NECK].T @ about(Y, yaw) @ about(X, pitch) @ about(Z, roll)
    return pose


class _Subject(NamedTuple):
    mesh: Mesh
    tags: np.ndarray  # of its faces
    joints: np.ndarray
    hands: list[Hand]
    view: np.ndarray  # (3, 3), from the world's directions to the camera's


def _with_hair(rng: Generator, figure: Figure, skull: np.ndarray) -> tuple[Mesh, np.ndarray]:
    """The figure's mesh, often with more hair, and its faces' tags."""
    mesh, centre = figure.mesh, figure.joints[HEAD.joint]
    _, up, forward = ((mesh.vertices[mesh.faces[:, 0]] - centre) @ skull).T
    is_hair = _IS_HEAD[figure.face_parts] & (up - forward > rng.uniform(-0.04, 0.03))
    meshes = [mesh]
    for chance, place, spread, smallest, largest in (
        (0.45, (0, 0.05, -0.01), 0.01, (0.15, 0.12, 0.17), (0.21, 0.18, 0.23)),  # a mop
        (0.12, (0, 0.04, -0.11), 0.025, (0.05, 0.05, 0.05), (0.1, 0.16, 0.1)),  # a bun
        (0.05, (0, 0.05, 0.1), 0.008, (0.13, 0.01, 0.12), (0.16, 0.03, 0.17)),  # a cap's peak
    ):
        if rng.random() < chance:
            shape = cushion(rng.normal(place, spread), rng.uniform(smallest, largest), 0.9)
            meshes.append(shape.moved(centre, skull))
    mesh = join(meshes)
    tags = np.full(len(mesh.faces), _HAIR, dtype=np.uint8)
    tags[: len(is_hair)][~is_hair] = _BODY
    return mesh, tags


def _view(rng: Generator) -> np.ndarray:
    yaw = rng.normal(0, 32) if rng.random() < 0.72 else rng.uniform(0, 360)
    pitch = rng.normal(0, 14) if rng.random() < 0.87 else rng.uniform(20, 85)
    return about(X, pitch) @ np.diag([1.0, -1, -1]) @ about(Y, yaw)


def _hand_examples(rng: Generator, subject: _Subject, side: int) -> Examples:
    hand, site = subject.hands[side], HANDS[side]
    joints = subject.joints.copy()
    # The tracker knows only flat hands, so it bends the wrist less, and often falls short.
    wrist, flat = joints[_WRISTS[side]], joints[site.joint]
    found = hand.joint + rng.uniform(0, 0.7) * (flat - hand.joint)
    joints[site.joint] = wrist + rng.uniform(0.35, 1.2) * (found - wrist)
    if rng.random() < 0.05:  # the tracker has lost the hand
        joints[site.joint] += unit(rng.normal(size=3)) * rng.uniform(0.16, 0.35)
    sensor, canvas = _aim(rng, subject, joints[site.joint], 0.44, HAND_PIXEL)
    canvas.draw(hand.mesh, _HAND)
    outline = np.count_nonzero(canvas.tags)
    _draw(rng, canvas, subject, joints[site.joint], [subject.hands[1 - side]])
    is_showing = np.count_nonzero(canvas.tags == _HAND) > _LEAST_SHOWING * outline
    found = _with_errors(rng, canvas.to_camera(joints), rng.choice([0.012, 0.02, 0.035], CUTS))
    misses = np.linalg.norm(found[:, site.joint] - canvas.to_camera(hand.joint), axis=1)
    state = CLOSED if hand.is_closed else OPEN
    patches = _cut(rng, sensor, canvas, found, site)
    return _examples(patches, np.where(is_showing & (misses < _FARTHEST_MISS), state, HIDDEN))


def _head_examples(rng: Generator, subject: _Subject, skull: np.ndarray) -> Examples:
    centre = subject.joints[HEAD.joint]
    sensor, canvas = _aim(rng, subject, centre, 0.46, HEAD_PIXEL)
    _draw(rng, canvas, subject, centre, subject.hands)
    errors = rng.choice([0.008, 0.013, 0.025], CUTS)
    found = _with_errors(rng, canvas.to_camera(subject.joints), errors)
    patches = _cut(rng, sensor, canvas, found, HEAD)
    axes = np.array([patch.axes for patch in patches]) @ canvas.turn @ skull
    return _examples(patches, np.hstack([axes[..., 2], axes[..., 1]]).astype(np.float32))


def _aim(
    rng: Generator, subject: _Subject, centre: np.ndarray, side: float, coarsest: float
) -> tuple[str, Canvas]:
    """A sensor, and its view of `side` metres around a point, with pixels up to `coarsest` wide."""
    sensor = pick(rng, _SENSORS)
    focals = _FOCALS[sensor]
    focal = focals[rng.integers(len(focals))]
    distance = float(np.clip(focal * rng.triangular(0.0025, 0.0065, coarsest), 0.7, 4.5))
    size = int(side * focal / distance)
    middle = size / 2 - rng.random()
    camera = Camera(width=size, height=size, fx=focal, fy=focal, cx=middle, cy=middle)
    return sensor, Canvas(camera, centre - distance * subject.view[2], subject.view)


def _draw(
    rng: Generator, canvas: Canvas, subject: _Subject, centre: np.ndarray, hands: list[Hand]
) -> None:
    """The body, those hands, and often a wall behind `centre` or a thing beside it."""
    canvas.draw(subject.mesh, subject.tags)
    for hand in hands:
        canvas.draw(hand.mesh, _BODY)
    if rng.random() < 0.55:
        wall = np.linalg.norm(centre - canvas.position) + 0.12 + rng.exponential(1)
        is_wall = canvas.nearness < 1 / wall
        canvas.nearness[is_wall], canvas.tags[is_wall] = 1 / wall, _BODY
    if rng.random() < 0.1:
        size, towards = rng.uniform(0.03, 0.5, 3), unit(rng.normal(size=3))
        turn = about(Y, rng.uniform(0, 90))
        canvas.draw(box(towards * (0.1 + size / 2), size).moved(centre, turn), _BODY)


def _with_errors(rng: Generator, joints: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """`(CUTS, 20, 3)`: the joints, each time off by so many metres along each axis."""
    return joints + rng.normal(size=(CUTS, JOINT_COUNT, 3)) * errors[:, None, None] * _DOUBTS


def _cut(rng: Generator, sensor: str, canvas: Canvas, found: np.ndarray, site: Site) -> list[Patch]:
    nearness, camera = canvas.nearness, canvas.camera
    if sensor != "time-of-flight" and rng.random() < 0.85:
        distance = float(found[:, site.joint, 2].mean())
        nearness = _rounded(rng, nearness, distance, camera.fx, _OUTLINES[site is HEAD])
    nearness, tags = sensors.sense(rng, sensor, nearness, canvas.tags, camera.fx)
    if rng.random() < 0.3:  # dark hair, or dark cloth
        returns = sensors.noise(rng, tags.shape, (0.7, 1.5, 4)[rng.integers(3)])
        limit = rng.uniform(-1.5, 1) if site is HEAD else rng.uniform(0, 2.5)
        nearness = nearness * ((tags != (_HAIR if site is HEAD else _BODY)) | (returns < limit))
    millimetres, _ = sensors.to_millimetres(nearness, tags)
    return [cut_patch(millimetres, camera, joints, site) for joints in found]


def _rounded(
    rng: Generator,
    nearness: np.ndarray,
    distance: float,
    focal: float,
    outline: tuple[float, float],
) -> np.ndarray:
    """Round the outline of what is about `distance` away, or nearer, as matching windows do.

    Fingers merge or vanish, and leave no reading where they were.
    """
    sigma = rng.uniform(1.2, 3.6) * focal / 570
    is_near = nearness > 1 / (distance + 0.14)
    share = sensors.blur(is_near.astype(np.float32), sigma)
    smooth = sensors.blur(nearness * is_near, sigma) / (share + np.float32(1e-6))
    inside = np.where(is_near & (np.abs(smooth - nearness) > 0.02 * nearness), nearness, smooth)
    return np.where(share > rng.uniform(*outline), inside, nearness * ~is_near)


def _examples(patches: list[Patch], targets: np.ndarray) -> Examples:
    depth, context, _ = map(np.array, zip(*patches, strict=True))
    return Examples(depth, context, targets)
