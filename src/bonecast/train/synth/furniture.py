"""Random furniture. Every piece stands on the floor at the origin and faces +z.

Much of it is chosen for being easy to take for a person: soft, upright and of a torso's size.
"""

import numpy as np
from numpy.random import Generator

from bonecast.geometry.rotations import X, Y
from bonecast.geometry.rotations import matrix_about as about
from bonecast.geometry.rotations import matrix_from_vectors as from_vectors
from bonecast.train.synth.meshes import Mesh, box, cushion, cylinder, join, lathe, ripples, sheet
from bonecast.train.synth.poses import pick


def random_piece(rng: Generator) -> Mesh:
    shares = {name: share for name, (share, _) in _PIECES.items()}
    return _PIECES[pick(rng, shares)][1](rng)


def seat(rng: Generator, height: float | None = None) -> Mesh:
    """Something to sit on, with its top at `height`."""
    maker = (_chair, _office_chair, sofa)[rng.integers(3)]
    return maker(rng, height)


def table(rng: Generator, height: float | None = None) -> Mesh:
    height = height or rng.uniform(0.4, 1.0)
    width, depth = rng.uniform(0.6, 2.0), rng.uniform(0.5, 1.0)
    if rng.random() < 0.2:
        width = depth = depth * 1.2
        parts = [cylinder((0, height - 0.03, 0), 0.03, depth / 2, depth / 2)]
        parts.append(lathe([0, 0.04, height], [0.25, 0.04, 0.04]))
    else:
        thick = rng.uniform(0.02, 0.12)
        parts = [box((0, height - thick / 2, 0), (width, thick, depth))]
        parts += _legs(width, depth, height, rng.uniform(0.03, 0.08))
        if rng.random() < 0.3:
            parts.append(box((width / 2 - 0.2, height / 2, 0), (0.4, height, depth)))
    for _ in range(rng.integers(7)):
        x, z = rng.uniform(-0.42, 0.42, 2) * (width, depth)
        parts.append(_small_thing(rng).moved((x, height, z), about(Y, rng.uniform(0, 360))))
    return join(parts)


def _legs(width: float, depth: float, height: float, thick: float) -> list[Mesh]:
    return [
        box((x * (width - thick) / 2, height / 2, z * (depth - thick) / 2), (thick, height, thick))
        for x in (-1, 1)
        for z in (-1, 1)
    ]


def lumpy(rng: Generator, mesh: Mesh, amount: float) -> Mesh:
    bumps = np.stack([ripples(rng, mesh.vertices, 0.4) for _ in range(3)], axis=1)
    return Mesh(mesh.vertices + amount * bumps, mesh.faces)


def _small_thing(rng: Generator) -> Mesh:
    size = rng.uniform(0.05, (0.35, 0.42, 0.3))
    kind = rng.integers(6)
    if kind == 0:  # a monitor
        width = rng.uniform(0.3, 0.65)
        screen = box((0, 0.12 + width * 0.3, 0), (width, width * 0.6, 0.04))
        return join([screen, cylinder((0, 0, -0.03), 0.2, 0.08, 0.02)])
    if kind == 1:  # a vase or bottle
        return lathe(np.linspace(0, size[1], 5), rng.uniform(0.25, 1, 5) * size[0] / 2)
    if kind == 2:
        return lumpy(rng, cushion((0, size[1] / 2, 0), size * 1.2, rng.uniform(0.5, 1)), 0.02)
    if kind == 3:
        return cylinder((0, 0, 0), size[1], size[0] / 3, size[0] / 3)
    tilt = about(X, rng.uniform(0, 50) if kind == 4 else 0)
    return box((0, size[1] / 2, 0), size).moved(0, tilt)


def _chair(rng: Generator, height: float | None = None) -> Mesh:
    height = height or rng.uniform(0.4, 0.55)
    width, tall = rng.uniform(0.38, 0.52), rng.uniform(0.3, 0.65)
    parts = [box((0, height - 0.02, 0), (width, 0.04, width))]
    parts += _legs(width, width, height, rng.uniform(0.02, 0.05))
    if rng.random() < 0.5:
        panel = tall * rng.uniform(0.4, 1)
        back = [cushion((0, tall - panel / 2, 0), (width, panel, 0.06), rng.uniform(0.2, 0.7))]
        bars = 2
    else:
        back = [box((0, tall, 0), (width, 0.08, 0.03))]
        bars = int(rng.integers(2, 6))
    back += [
        box((x, tall / 2, 0), (0.035, tall, 0.03)) for x in np.linspace(-1, 1, bars) * width / 2.2
    ]
    if rng.random() < 0.2:  # a coat over the back
        coat = cushion((0, tall - 0.3, 0), (width * 1.2, 0.72, 0.18), 0.6)
        back.append(lumpy(rng, coat, 0.025))
    return join([*parts, join(back).moved((0, height, -width / 2), about(X, -rng.uniform(0, 15)))])


def _office_chair(rng: Generator, height: float | None = None) -> Mesh:
    height = height or rng.uniform(0.42, 0.6)
    width, tall, gap = rng.uniform(0.38, 0.56), rng.uniform(0.28, 0.7), rng.uniform(0, 0.18)
    parts = [cushion((0, height - 0.04, 0), (0.5, 0.09, 0.5), 0.5)]
    parts.append(cylinder((0, 0.05, 0), height - 0.1, 0.035, 0.03))
    spoke = box((0.16, 0.07, 0), (0.32, 0.05, 0.04))
    parts += [spoke.moved(0, about(Y, 72 * k)) for k in range(5)]
    size = (width, tall, rng.uniform(0.05, 0.16))
    back = [cushion((0, gap + tall / 2, 0), size, rng.uniform(0.35, 0.95))]
    back.append(box((0, tall / 3, -0.04), (0.07, tall, 0.03)))
    if rng.random() < 0.3:
        back.append(cushion((0, gap + tall + 0.08, 0.02), (0.27, 0.17, 0.09), 0.7))
    if rng.random() < 0.6:
        for x in (-0.28, 0.28):
            parts.append(cushion((x, height + 0.2, 0), (0.07, 0.05, 0.32), 0.5))
            parts.append(box((x, height + 0.08, -0.03), (0.03, 0.24, 0.04)))
    return join([*parts, join(back).moved((0, height, -0.26), about(X, -rng.uniform(0, 20)))])


def sofa(rng: Generator, height: float | None = None, places: int | None = None) -> Mesh:
    height = height or rng.uniform(0.36, 0.5)
    places, place = places or int(rng.choice([1, 1, 1, 2, 3])), rng.uniform(0.48, 0.68)
    width, tall, soft = places * place, rng.uniform(0.35, 0.75), rng.uniform(0.25, 0.8)
    base = height * rng.uniform(0.4, 1)
    parts = [cushion((0, height - base / 2, 0), (width + 0.1, base, 0.65), 0.3)]
    parts += _legs(width, 0.55, height / 1.5, 0.05)
    for x in (np.arange(places) - (places - 1) / 2) * place:
        back = cushion((0, tall / 2 - 0.05, 0), (place * 1.1, tall + 0.1, 0.22), soft)
        parts.append(back.moved((x, height, -0.33), about(X, -12)))
        if rng.random() < 0.25:
            parts.append(cushion((x, height + 0.18, -0.18), (0.4, 0.38, 0.15), 0.7))
    size = (rng.uniform(0.08, 0.24), rng.uniform(0.15, 0.55), 0.68)
    for x in (-1, 1):
        centre = (x * (width + size[0]) / 2, height + 0.2 - size[1] / 2, -0.03)
        parts.append(cushion(centre, size, soft))
    return lumpy(rng, join(parts), rng.uniform(0, 0.015))


def _shelves(rng: Generator) -> Mesh:
    width, height, depth = rng.uniform((0.4, 0.7, 0.25), (1.6, 2.2, 0.5))
    parts = [box((x * width / 2, height / 2, 0), (0.03, height, depth)) for x in (-1, 1)]
    if rng.random() < 0.6:
        parts.append(box((0, height / 2, -depth / 2), (width, height, 0.02)))
    for y in np.linspace(0.05, height, int(height / rng.uniform(0.28, 0.5)) + 1):
        parts.append(box((0, y, 0), (width, 0.03, depth)))
        for _ in range(rng.integers(4)):
            size = rng.uniform(0.05, (0.4, 0.3, depth))
            parts.append(box((rng.uniform(-0.4, 0.4) * width, y + size[1] / 2, 0), size))
    return join(parts)


def _cabinet(rng: Generator) -> Mesh:
    size = rng.uniform((0.2, 0.3, 0.04), (1.3, 2.2, 0.7))
    parts = [box((0, size[1] / 2, 0), size)]
    parts += [_small_thing(rng).moved((0, size[1], 0)) for _ in range(rng.integers(3))]
    return join(parts)


def _column(rng: Generator) -> Mesh:
    """A bin, barrel, punching bag, heater or pillar."""
    height = rng.choice([rng.uniform(0.3, 1.1), rng.uniform(1, 3)])
    radii = rng.uniform(0.1, 0.3) * (1 + rng.normal(0, rng.choice([0.02, 0.25]), 6)).clip(0.2)
    return lathe([*np.linspace(0, height, 6), height], [*radii, 0])


def _stand(rng: Generator) -> Mesh:
    """A lamp, fan, speaker, tripod or coat stand."""
    height = rng.uniform(0.8, 1.8)
    parts = [lathe([0, 0.04, height], [0.17, 0.02, 0.015], sides=6)]
    kind = rng.integers(4)
    if kind == 0:
        parts.append(cylinder((0, height - 0.1, 0), 0.28, *rng.uniform(0.08, 0.25, 2)))
    elif kind == 1:
        parts.append(cushion((0, height, 0), rng.uniform(0.12, 0.5, 3), rng.uniform(0.2, 1)))
    elif kind == 2:
        leg = box((0, -height / 2, 0), (0.04, height, 0.04))
        turns = (about(Y, 120 * k) @ about(X, 17) for k in range(3))
        parts = [leg.moved((0, height * 0.95, 0), turn) for turn in turns]
        parts.append(box((0, height, 0), rng.uniform(0.08, (0.7, 0.7, 0.2))))
    else:
        for _ in range(rng.integers(1, 4)):
            size = rng.uniform((0.25, 0.5, 0.12), (0.5, 1.1, 0.3))
            centre = (rng.normal(0, 0.1), height - size[1] / 2, rng.normal(0, 0.1))
            parts.append(lumpy(rng, cushion(centre, size, 0.75), 0.035))
    return join(parts)


def _plant(rng: Generator) -> Mesh:
    height, spread = rng.uniform(0.6, 1.9), rng.uniform(0.08, 0.22)
    parts = [cylinder((0, 0, 0), rng.uniform(0.2, 0.5), 0.13, 0.18)]
    parts.append(box((0, height / 2, 0), (0.03, height, 0.03)))
    for turn in from_vectors(rng.normal(size=(rng.integers(10, 45), 3))):
        leaf = box((0, 0, 0), rng.uniform((0.04, 0.1, 0.004), (0.16, 0.4, 0.005)))
        centre = (rng.normal(0, spread), height * rng.uniform(0.45, 1), rng.normal(0, spread))
        parts.append(leaf.moved(centre, turn))
    return join(parts)


def _curtain(rng: Generator) -> Mesh:
    width, height = rng.uniform(0.3, 2.0), rng.uniform(1.6, 2.8)
    x, y = np.meshgrid(np.linspace(-width / 2, width / 2, 32), np.linspace(0.05, height, 4))
    points = np.stack([x, y, np.zeros_like(x)], axis=2)
    folds = ripples(rng, points * (1, 0.06, 0), rng.uniform(0.15, 0.5))
    points[..., 2] = folds * rng.uniform(0.02, 0.07)
    return sheet(points)


def _stairs(rng: Generator) -> Mesh:
    width, steps, solid = rng.uniform(0.4, 1.2), rng.integers(3, 12), rng.random() < 0.5
    run = rng.uniform(0.08, 0.28)
    parts = []
    for step in range(steps):
        top, z = 0.2 * (step + 1), run * (steps / 2 - step)
        thick = top if solid else 0.04
        parts.append(box((0, top - thick / 2, z), (width, thick, run)))
        parts.append(box((width / 2, top + 0.4, z), (0.03, 0.9, 0.03)))
    return join(parts)


def heap(rng: Generator) -> Mesh:
    """Bags, boxes and machinery: any solids, each leaning on the one before."""
    parts, centre = [], np.array([0.0, 0.2, 0.0])
    for turn in from_vectors(rng.normal(0, rng.uniform(0, 0.9), (rng.integers(1, 8), 3))):
        size = np.exp(rng.uniform(np.log(0.07), np.log(0.75), 3))
        solid = lumpy(rng, cushion((0, 0, 0), size, rng.uniform(0.3, 1)), rng.uniform(0, 0.03))
        parts.append((solid if rng.random() < 0.65 else box((0, 0, 0), size)).moved(centre, turn))
        centre = centre + rng.normal((0, 0.17, 0), 0.12)
    return join(parts)


def _bed(rng: Generator) -> Mesh:
    width, height = rng.uniform(0.8, 1.7), rng.uniform(0.3, 0.6)
    parts = [box((0, height / 2, 0), (width, height, 1.9))]
    parts.append(cushion((0, height, -0.7), (0.6, 0.25, 0.4), 0.7))
    parts.append(lumpy(rng, cushion((0, height, 0.25), (width, 0.2, 1.4), 0.5), 0.04))
    return join(parts)


_PIECES = {
    "table": (0.17, table),
    "chair": (0.13, _chair),
    "office chair": (0.12, _office_chair),
    "sofa": (0.10, sofa),
    "shelves": (0.07, _shelves),
    "cabinet": (0.08, _cabinet),
    "column": (0.06, _column),
    "stand": (0.07, _stand),
    "plant": (0.03, _plant),
    "curtain": (0.03, _curtain),
    "stairs": (0.02, _stairs),
    "heap": (0.11, heap),
    "bed": (0.01, _bed),
}
