"""People's bodies, which the store does not keep: their meshes and their builds."""

import threading
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bonecast.export.gltf.skin import SHAPE_FRAMES
from bonecast.kinematics.body_model import load_body
from bonecast.scene.body import Figure, Mesh
from bonecast.scene.scene import Scene
from bonecast.tracking.figures import PendingFigure, Shot
from bonecast.viewer.entries import views_of
from bonecast.viewer.store import Database

_MOST_UNFITTED = 32  # people whose builds wait, with some depth, until a download asks for them


def meshes(scene: Scene) -> dict[int, Mesh]:
    """Each person's `Body.mesh`, if the scene has depth. A stored body is fitted to it again."""
    shots = [
        Shot(camera, view.frame, view.pose, lambda: scene.floor)
        for camera, view in enumerate(views_of(scene))
        if view.frame and not view.is_moved
    ]
    skeletons, found = np.array([body.positions for body in scene.bodies]), {}
    for place, body in enumerate(scene.bodies if shots else ()):
        figure = body.figure or PendingFigure(shots, skeletons, place, body.confidence.copy())
        found[body.id] = figure.mesh(body.positions)
    return found


class _Build(NamedTuple):
    """A `Figure` of which only the shape is known."""

    shape: np.ndarray

    def mesh(self, positions: np.ndarray) -> Mesh:
        model = load_body()
        return Mesh(model.around(positions, self.shape), model.faces.copy())

    def release_frames(self) -> None:
        """It has none."""


class Builds:
    """Keeps the figures from which a GLB takes each person's build. Any thread may use it."""

    def __init__(self) -> None:
        self._latest: dict[int, tuple[int, list[Figure]]] = {}  # with each one's count of frames
        self._query = Database("CREATE TABLE shapes (person INTEGER PRIMARY KEY, shape BLOB)").query
        self._lock = threading.Lock()

    def add(self, scene: Scene) -> None:
        """Takes a tracker's scenes, in order."""
        with self._lock:
            for body in scene.bodies:
                count, figures = self._latest.pop(body.id, (0, []))
                if body.figure and count in SHAPE_FRAMES:
                    body.figure.release_frames()
                    figures = [*figures, body.figure]
                self._latest[body.id] = count + 1, figures
            while len(self._latest) > _MOST_UNFITTED:
                _, figures = self._latest.pop(person := next(iter(self._latest)))
                if figures:
                    self._query("REPLACE INTO shapes VALUES (?, ?)", person, _mean(figures).data)

    def given_to(self, scene: Scene) -> Scene:
        """A stored scene whose bodies have them. That may take some fits."""
        return scene.replace(bodies=[replace(b, figure=self._of(b.id)) for b in scene.bodies])

    def _of(self, person: int) -> Figure | None:
        with self._lock:
            _, figures = self._latest.get(person, (0, []))
        if figures:
            return _Build(_mean(figures))
        rows = self._query("SELECT shape FROM shapes WHERE person = ?", person)
        return _Build(np.frombuffer(rows[0][0])) if rows else None


def _mean(figures: list[Figure]) -> np.ndarray:
    return np.mean([figure.shape for figure in figures], axis=0, dtype=float)
