"""Things that go with people, or pass for them: loads, aids, bedding, garments and animals.

All but loads stand on the floor at the origin and face +z, like furniture.
"""

import numpy as np
from numpy.random import Generator

from bonecast.geometry.rotations import X, Y, Z, unit
from bonecast.geometry.rotations import matrix_about as about
from bonecast.scene.camera import Camera
from bonecast.scene.skeleton import CHEST, JOINTS, PART_COUNT, both
from bonecast.train.synth import furniture, sensors
from bonecast.train.synth.figures import Figure, sided_parts
from bonecast.train.synth.meshes import Mesh, box, cushion, join, lathe, ripples, sheet, tube
from bonecast.train.synth.raster import OBJECT, person_tags
from bonecast.train.synth.scenes import aim

_NECK = JOINTS.index("neck")
_THREAD = 0.035  # metres between the points of a cover
_ALTITUDE = 60.0  # of the camera that takes a bed's heights, which is then all but orthographic

_HANDS = both("hand")
_LEAST_REACH, _LEAST_SPAN = 0.15, 0.2  # metres ahead of the chest, and across between the hands


def wheelchair(rng: Generator, height: float) -> Mesh:
    """With its seat at `height`."""
    half, radius, tall = rng.uniform((0.21, 0.17, 0.3), (0.28, 0.33, 0.65))
    parts = [cushion((0, height - 0.03, 0.1), (2 * half, 0.07, 0.45), 0.3)]
    parts.append(cushion((0, height + tall / 2, -0.17), (2 * half, tall, 0.06), 0.3))
    for x in (-half - 0.02, half + 0.02):
        frame = [(x, height + 0.48, -0.32), (x, height + 0.48, -0.2), (x, height, -0.17)]
        frame += [(x, height, 0.32), (0.8 * x, 0.07, 0.45), (0.1 * x, 0.06, 0.45)]
        guard = rng.uniform(0.04, 0.22)
        parts += [tube(frame, 0.016), box((x, height + 0.23 - guard / 2, 0), (0.04, guard, 0.35))]
        parts.append(_wheel(rng, radius).moved((1.2 * x, 0, -0.08)))
        parts.append(_wheel(rng, 0.08).moved((x, 0, 0.33)))
    return join(parts)


def _wheel(rng: Generator, radius: float) -> Mesh:
    hub = radius - 0.04 if rng.random() < 0.8 else 0.0
    ring = lathe([-0.02, -0.02, 0.02, 0.02, -0.02], [hub, radius, radius, hub, hub], sides=14)
    return ring.moved((0, radius, 0), about(Z, 90))


def pushed_thing(rng: Generator) -> Mesh:
    """A walking frame, rollator, trolley, pram or treadmill's console, before its user."""
    half, tall, reach = rng.uniform((0.22, 0.75, 0.5), (0.4, 1.15, 0.9))
    thick, parts = rng.uniform(0.012, 0.035), []
    for x in (-half, half):
        frame = [(x, tall, 0.1), (x, tall, 0.3), (x, 0.1, reach), (x, 0.5, 0.4), (x, 0.1, 0.1)]
        parts += [tube(frame, thick), _wheel(rng, 0.09).moved((x, 0, reach))]
    for _ in range(rng.integers(1, 4)):
        size = (2 * half, *rng.uniform(0.04, 0.35, 2))
        parts.append(cushion((0, rng.uniform(0.3, tall), rng.uniform(0.45, reach)), size, 0.3))
    return join(parts)


def garment(rng: Generator, wearer: Figure) -> Mesh:
    """A coat, shirt or dress with nobody in it, whose collar is at the origin.

    Half are cut from a `wearer`, who stands with hanging arms.
    """
    if rng.random() < 0.5:
        kinds = ["chest", "belly", "shoulder", "upper_arm", "elbow", "forearm"]
        kinds = kinds[: rng.choice([3, 4, 6, 6])] + ["thigh"] * (rng.random() < 0.3)
        cut = wearer.with_faces(wearer.faces_of(*kinds)).mesh.moved(-wearer.joints[_NECK])
        parts = [cut.moved(0, np.diag(rng.uniform((0.7, 1, 0.25), (1.1, 1.35, 0.9))))]
    else:
        length, half, hem = rng.uniform((0.55, 0.12, 0.12), (1.25, 0.23, 0.3))
        radii = [0, 0.06, half, rng.uniform(0.85, 1.1) * (half + hem) / 2, hem]
        cloth = lathe([0.02, 0, -rng.uniform(0.04, 0.2), -length / 2, -length], radii, sides=16)
        parts = [cloth.moved(0, np.diag([1, 1, rng.uniform(0.25, 0.9)]))]
        sleeve, thick = rng.uniform((0.2, 0.035), (0.7, 0.07))
        for x in (-1, 1) * (rng.random() < 0.75):
            cuff = rng.normal((x * (half + 0.06), -0.05 - sleeve, 0), 0.025)
            parts.append(tube([(0, -0.03, 0), (x * (half + 0.02), -0.07, 0), tuple(cuff)], thick))
    if rng.random() < 0.45:  # a hood, a hat or the stand's knob
        size = rng.uniform(0.08, 0.24) * rng.uniform(0.8, 1.2, 3)
        parts.append(cushion((0, rng.uniform(-0.02, 0.16), rng.normal(0, 0.02)), size))
    return furniture.lumpy(rng, join(parts), rng.uniform(0, 0.02))


def hung_garments(rng: Generator, wearer: Figure) -> Mesh:
    """On a stand, over a chair, on a door or along a rail."""
    kind, height = rng.random(), rng.uniform(1.2, 1.8)
    if kind < 0.55:
        pole = lathe([0, 0.03, height + rng.uniform(0, 0.3)], [rng.uniform(0, 0.25), 0.02, 0.018])
        return join([pole, garment(rng, wearer).moved((0, height, rng.uniform(0, 0.08)))])
    if kind < 0.72:
        return join([furniture.seat(rng), garment(rng, wearer).moved((0, height * 0.62, -0.22))])
    if kind < 0.86:
        door = box((0, 1.05, -0.1), (rng.uniform(0.7, 2), 2.1, 0.04))
        return join([door, garment(rng, wearer).moved((0, height, 0))])
    rail = [(0, 0, -0.5), (0, height + 0.08, -0.5), (0, height + 0.08, 0.5), (0, 0, 0.5)]
    places = rng.uniform(-0.45, 0.45, rng.integers(2, 6))
    return join([tube(rail, 0.016), *(garment(rng, wearer).moved((0, height, z)) for z in places)])


def sign(rng: Generator) -> Mesh:
    """A board or a screen on a pole."""
    height, size = rng.uniform(0.8, 1.5), rng.uniform((0.25, 0.3, 0.02), (0.7, 0.8, 0.08))
    return join([tube([(0, 0, 0), (0, height, 0)], 0.02), box((0, height, 0.03), size)])


def animal(rng: Generator) -> Mesh:
    """A dog or a cat, which stands, sits or lies."""
    hips, shoulders = [(0.48, 0.5), (0.48, 0.5), (0.15, 0.48), (0.13, 0.14)][rng.integers(4)]
    rear, front = np.array([0, hips, -0.25]), np.array([0, shoulders, 0.22])
    head = front + rng.normal((0, 0.17, 0.17), 0.06)
    parts = [tube([rear, front], rng.uniform(0.09, 0.15)), tube([front, head], 0.075)]
    parts.append(tube([head, head + rng.normal((0, -0.03, 0.15), 0.03)], 0.045))
    parts.append(tube([rear, rear + rng.normal((0, 0.05, -0.33), 0.08)], 0.025))
    for top in (end + np.array([x, 0, 0]) for end in (rear, front) for x in (-0.07, 0.07)):
        parts.append(tube([top, (top[0], 0.03, top[2] + rng.normal(0, 0.1))], 0.035))
    return join(parts).moved(0, np.eye(3) * rng.uniform(0.5, 1.25))


def pillow(rng: Generator) -> Mesh:
    size = rng.uniform((0.4, 0.1, 0.3), (0.75, 0.24, 0.5))
    turn = about(Y, rng.normal(0, 12)) @ about(X, rng.uniform(0, 20))
    return furniture.lumpy(rng, cushion((0, 0, 0), size, rng.uniform(0.5, 0.9)), 0.01).moved(
        0, turn
    )


def cover(
    rng: Generator,
    sleepers: list[Figure],
    lumps: list[Mesh],
    size: tuple[float, float, float],
    hem: float,
) -> tuple[Mesh, np.ndarray]:
    """A sheet or a quilt over all that lies on a bed of that `size`, from z = `hem` to its foot.

    Returns it with each face's tag, in which people are numbered as in `sleepers`. Cloth that rests
    on somebody counts as them.
    """
    width, top, length = size
    columns, rows = (int(side / _THREAD) + 3 for side in (width, length))
    focal, cx, cy = _ALTITUDE / _THREAD, (columns - 1) / 2, (rows - 1) / 2
    view = aim(Camera(width=columns, height=rows, fx=focal, fy=focal, cx=cx, cy=cy), _ALTITUDE, 90)
    view.draw(box((0, 0, 0), (9, 2 * top, 9)), OBJECT)
    for lump in lumps:
        view.draw(lump, OBJECT)
    for number, sleeper in enumerate(sleepers):
        view.draw(sleeper.mesh, person_tags(number, sleeper.face_parts))
    under = heights = _ALTITUDE - 1 / view.nearness
    is_quilt = rng.random() < 0.55
    stiffness = rng.uniform(1.2, 2.6) if is_quilt else rng.uniform(0.7, 1.5)
    for _ in range(rng.integers(2, 9)):
        heights = np.maximum(sensors.blur(heights, stiffness), under)
    x, z = np.meshgrid((np.arange(columns) - cx) * _THREAD, (np.arange(rows) - cy) * _THREAD)
    points = np.stack([x, heights, z], axis=2)
    folds = sum(ripples(rng, points * rng.uniform(0.3, 1, 3), size) for size in (0.2, 0.5))
    points[..., 1] += rng.uniform(0.02, 0.07) if is_quilt else 0.008
    points[..., 1] += np.abs(folds) * rng.uniform(0, 0.02 if is_quilt else 0.008)
    points[:, [0, -1], 1] = points[-1, :, 1] = top - rng.uniform(0, 0.3)
    first = min(int(np.searchsorted(z[:, 0], hem)), rows - 3)
    points[first, :, 1] = under[first]
    tags = np.where(view.tags >= PART_COUNT, view.tags, OBJECT)[first:-1, :-1]
    return sheet(points[first:]), np.repeat(tags.ravel(), 2)


def can_carry(figure: Figure) -> bool:
    """Whether somebody who faces +z has both hands out in front, and apart."""
    hands = figure.joints[_HANDS] - figure.joints[CHEST]
    return bool(hands[:, 2].min() > _LEAST_REACH and hands[0, 0] - hands[1, 0] > _LEAST_SPAN)


def carrying(rng: np.random.Generator, figure: Figure) -> Figure:
    """With a cloth, a board or a box. Like a backpack, it counts as part of the chest."""
    left, right = figure.joints[_HANDS]
    load = (_cloth if rng.random() < 0.55 else _box)(rng, left, right)
    is_left = load.vertices[load.faces, 0].mean(axis=1) > figure.joints[CHEST, 0]
    parts = np.concatenate([figure.face_parts, sided_parts("chest", is_left)])
    return Figure(join([figure.mesh, load]), parts, figure.joints)


def _cloth(rng: np.random.Generator, left: np.ndarray, right: np.ndarray) -> Mesh:
    """Hanging from the hands in folds, and narrower at its hem."""
    across, down = np.linspace(-1, 1, 9)[:, None], np.linspace(0, 1, 7)[:, None, None]
    half = (left - right) / 2 + unit(left - right) * rng.uniform(0, 0.15)
    taper = 1 - rng.uniform(0, 0.45) * down ** rng.uniform(0.4, 1.5)
    points = (left + right) / 2 + across * taper * half - down * (0, rng.uniform(0.35, 1), 0)
    points[..., 2] += 0.04 + rng.uniform(0, 0.03) * ripples(rng, points * (1, 0.3, 1), 0.3)
    return sheet(points)


def _box(rng: np.random.Generator, left: np.ndarray, right: np.ndarray) -> Mesh:
    width, height = np.linalg.norm(left - right) + rng.uniform(-0.05, 0.2), rng.uniform(0.2, 0.75)
    depth = rng.choice([0.02, rng.uniform(0.1, 0.4)])
    centre = (0, rng.uniform(-0.4, 0.4) * height, 0.3 * depth)
    across = unit((left - right) * (1, 0, 1))
    turn = np.column_stack([across, (0, 1, 0), np.cross(across, (0, 1, 0))])
    load = cushion(centre, (width, height, depth), rng.uniform(0.05, 0.5))
    return load.moved((left + right) / 2, turn)
