"""Triangle meshes and the simple solids that furniture and clothes are built from."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bonecast.geometry.rotations import matrix_between


class Mesh(NamedTuple):
    vertices: np.ndarray  # (vertices, 3) float64
    faces: np.ndarray  # (faces, 3) int32

    def moved(self, offset: ArrayLike, matrix: np.ndarray | None = None) -> "Mesh":
        """Transformed by `matrix`, then shifted by `offset`."""
        turned = self.vertices if matrix is None else self.vertices @ matrix.T
        return Mesh(turned + np.asarray(offset), self.faces)


def join(meshes: list[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]], dtype=np.int32)
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]
    return Mesh(np.concatenate([mesh.vertices for mesh in meshes]), np.concatenate(faces))


@cache
def _grid_faces(rows: int, columns: int) -> np.ndarray:
    corner = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)[:-1, :-1].ravel()
    quads = corner[:, None] + np.array([0, 1, columns, 1, columns + 1, columns], dtype=np.int32)
    return quads.reshape(-1, 3)


def sheet(points: np.ndarray) -> Mesh:
    """The surface through a grid of points `(rows, columns, 3)`."""
    return Mesh(points.reshape(-1, 3), _grid_faces(*points.shape[:2]))


def lathe(heights: ArrayLike, radii: ArrayLike, sides: int = 12) -> Mesh:
    """A surface of revolution about the y axis."""
    angle = np.linspace(0, 2 * np.pi, sides + 1)
    y, radius = np.asarray(heights)[:, None], np.asarray(radii)[:, None]
    return sheet(
        np.stack(np.broadcast_arrays(radius * np.cos(angle), y, radius * np.sin(angle)), 2)
    )


_LATITUDES = np.linspace(-np.pi / 2, np.pi / 2, 9)
_SPHERE = lathe(np.sin(_LATITUDES), np.cos(_LATITUDES), sides=12)
_CUBE = lathe([-1, -1, 1, 1], np.sqrt([0, 2, 2, 0]), sides=4).moved(
    0, np.array([[1, 0, -1], [0, np.sqrt(2), 0], [1, 0, 1]]) / np.sqrt(2)
)


def box(centre: ArrayLike, size: ArrayLike) -> Mesh:
    return Mesh(_CUBE.vertices * np.asarray(size) / 2 + np.asarray(centre), _CUBE.faces)


def cushion(centre: ArrayLike, size: ArrayLike, roundness: float = 1.0) -> Mesh:
    """An ellipsoid at roundness 1, and ever more like a box towards 0."""
    shape = np.sign(_SPHERE.vertices) * np.abs(_SPHERE.vertices.round(9)) ** roundness
    return Mesh(shape * np.asarray(size) / 2 + np.asarray(centre), _SPHERE.faces)


def cylinder(foot: ArrayLike, height: float, radius: float, top_radius: float) -> Mesh:
    return lathe([0, 0, height, height], [0, radius, top_radius, 0]).moved(foot)


def tube(path: ArrayLike, radius: float) -> Mesh:
    """Round-ended rods from each point of `path` to the next."""
    points, rods = np.asarray(path, dtype=float), []
    for start, step in zip(points, np.diff(points, axis=0), strict=False):
        length = float(np.linalg.norm(step))
        heights = [-radius, -0.6 * radius, 0, length, length + 0.6 * radius, length + radius]
        rod = lathe(heights, radius * np.array([0, 0.8, 1, 1, 0.8, 0]), sides=8)
        rods.append(rod.moved(start, matrix_between(np.array([1e-4, 1, 0]), step)))
    return join(rods)


def ripples(rng: np.random.Generator, points: np.ndarray, wavelength: float) -> np.ndarray:
    """A smooth random value of about unit size at each of `points`."""
    waves = rng.normal(0, 2 * np.pi / wavelength / np.sqrt(3), (3, 4)).astype(np.float32)
    phases = rng.uniform(0, 2 * np.pi, 4).astype(np.float32)
    return np.sin(points.astype(np.float32) @ waves + phases) @ np.full(4, 0.7, np.float32)
