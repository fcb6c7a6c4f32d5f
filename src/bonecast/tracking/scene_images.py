"""A scene's per-pixel results and its picture, made on demand from its frame and bodies."""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from bonecast.detection.forest.trees import Forest
from bonecast.detection.forest.working_image import Resampler, resampler_for
from bonecast.detection.model import SHIPPED, Model
from bonecast.detection.part_maps import Maps, Skin, paint
from bonecast.kinematics.body_model import FIRST_VERTEX, load_body
from bonecast.kinematics.surface import sample_skin
from bonecast.scene.body import Body
from bonecast.scene.frame import DepthFrame
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import BACKGROUND, JOINT_COUNT, PART_COUNT
from bonecast.tracking.figures import FittedFigure

if TYPE_CHECKING:
    from PIL.Image import Image

_UNSURE = 0.06
"""Metres farther that a limb with no confidence seems. Higher yields more to a sure one."""


class ForestImages:
    """The tracker's `SceneImages`. It runs the forest when first asked."""

    def __init__(
        self, frame: DepthFrame, forest: Forest, roll: int, is_shipped: bool = False
    ) -> None:
        self._frame, self.forest, self.roll, self._is_shipped = frame, forest, roll, is_shipped
        self._last: tuple[bytes, Maps] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy only names the shipped forest, which is far larger than a frame."""
        return _copied, (self._frame, None if self._is_shipped else self.forest, self.roll)

    def body_index(self, bodies: Sequence[Body]) -> np.ndarray:
        places, people, _ = self._maps(bodies).claims
        return self._painted(places, people.view(np.uint8), blank=255).view(np.int8)

    def parts(self, bodies: Sequence[Body]) -> np.ndarray:
        places, _, parts = self._maps(bodies).claims
        return self._painted(places, parts, blank=BACKGROUND)

    def part_probabilities(self, bodies: Sequence[Body]) -> np.ndarray:
        probabilities = self._resampler.to_input(self._maps(bodies).probabilities())
        places = np.arange(self._image.size, dtype=np.int32)
        is_unread = self._painted(places, np.zeros(len(places), np.uint8), blank=1).view(bool)
        probabilities[is_unread] = np.arange(PART_COUNT) == BACKGROUND
        return probabilities

    def proposals(self, bodies: Sequence[Body]) -> dict[str, np.ndarray]:
        proposals = self._maps(bodies).proposals()
        for rows in proposals.values():
            rows[:, :3] = rows[:, :3] @ self._resampler.levelling
        return proposals

    def draw(self, scene: Scene, **options: Any) -> "Image":
        from bonecast.drawing import draw

        return draw(scene, **options)

    @property
    def _resampler(self) -> Resampler:
        return resampler_for(self._frame.camera, self.roll)

    @cached_property
    def _image(self) -> np.ndarray:
        return self._resampler(self._frame.millimetres)

    def _maps(self, bodies: Sequence[Body]) -> Maps:
        """The last ones are kept, for as long as the bodies are the same."""
        key = b"".join(body.positions.tobytes() + body.confidence.tobytes() for body in bodies)
        if (last := self._last) is None or last[0] != key:
            working, skin = self._resampler.working, _skin_of(bodies, self._resampler.levelling)
            last = self._last = key, Maps(self.forest, self._image, (working.cx, working.cy), skin)
        return last[1]

    def _painted(self, places: np.ndarray, labels: np.ndarray, blank: int) -> np.ndarray:
        """Bytes for some working pixels, in the frame's, with `blank` where they tell nothing."""
        depth, covers = self._frame.millimetres, _covers(self._resampler)
        canvas = np.full(depth.shape, blank, np.uint8)
        paint(canvas.ravel(), depth.ravel(), self._image.ravel(), covers, places, labels)
        return canvas


@lru_cache(maxsize=16)
def _covers(resampler: Resampler) -> tuple[np.ndarray, np.ndarray]:
    """The frame's pixels, sorted by the working pixel that covers them, as `paint` takes them."""
    shape, size = resampler.sources.shape, resampler.sources.size
    targets = resampler.to_input(np.arange(size).reshape(shape)).ravel()
    starts = np.append(0, np.bincount(targets, minlength=size).cumsum())
    return starts.astype(np.uint32), targets.argsort(kind="stable").astype(np.uint32)


def _skin_of(bodies: Sequence[Body], levelling: np.ndarray) -> Skin:
    """Everybody's, turned by `(3, 3)`. Who has not been fitted gets the mean body."""
    model, pose = load_body(), np.eye(4)
    pose[:3, :3], faces = levelling.T, np.empty((len(bodies), len(model.faces), 6), np.float32)
    doubts = np.empty((len(bodies), JOINT_COUNT), np.float32)
    for person, body in enumerate(bodies):
        is_fitted = isinstance(body.figure, FittedFigure) and body.figure.is_live
        vertices = body.mesh.vertices if is_fitted else model.around(body.positions)
        faces[person] = sample_skin(vertices, model.faces, pose)
        doubts[person] = 1 - body.confidence
    return Skin(faces, _UNSURE * np.fmax(doubts, 0), *_face_labels())


@cache
def _face_labels() -> tuple[np.ndarray, np.ndarray]:
    """For each face: the nearest joint at rest, whose confidence it has, and its part."""
    model = load_body()
    centres = model.points[FIRST_VERTEX:][model.faces].mean(axis=1, keepdims=True)
    joints = np.linalg.norm(centres - model.points[:JOINT_COUNT], axis=2).argmin(axis=1)
    return joints.astype(np.uint8), model.face_parts.astype(np.uint8)


def _copied(frame: DepthFrame, forest: Forest | None, roll: int) -> ForestImages:
    return ForestImages(frame, forest or _shipped_forest(), roll, forest is None)


@cache
def _shipped_forest() -> Forest:
    return Forest.of(Model.load(SHIPPED).trees)
