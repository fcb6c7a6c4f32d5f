"""A scene's per-pixel results and its picture, made on demand from its frame and bodies."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bonecast.detection.forest.trees import Forest
from bonecast.detection.forest.working_image import Resampler, resampler_for
from bonecast.detection.model import SHIPPED, Model
from bonecast.detection.part_maps import SKIN, Maps
from bonecast.kinematics.body_model import FIRST_VERTEX, load_body
from bonecast.kinematics.surface import sample_skin
from bonecast.scene.body import Body
from bonecast.scene.frame import DepthFrame
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import BACKGROUND, JOINT_COUNT, PART_COUNT
from bonecast.tracking.figures import FittedFigure

if TYPE_CHECKING:
    from PIL.Image import Image

_SAME_SURFACE = 200
"""Millimetres between a pixel and the larger working pixel whose results it takes. Higher keeps
more of a noisy edge, and outlines people on what is behind them."""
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
        return self._to_input(self._maps(bodies).owners(), blank=-1)

    def parts(self, bodies: Sequence[Body]) -> np.ndarray:
        return self._to_input(self._maps(bodies).parts(), blank=BACKGROUND)

    def part_probabilities(self, bodies: Sequence[Body]) -> np.ndarray:
        blank = np.arange(PART_COUNT) == BACKGROUND
        return self._to_input(self._maps(bodies).probabilities(), blank)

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

    @cached_property
    def _is_unread(self) -> np.ndarray:
        """Where the frame has no reading, or one of another surface than the working image's."""
        read = self._resampler.to_input(self._image).astype(np.int32)
        return np.abs(read - self._frame.millimetres) > _SAME_SURFACE

    def _maps(self, bodies: Sequence[Body]) -> Maps:
        """The last ones are kept, for as long as the bodies are the same."""
        key = b"".join(body.positions.tobytes() + body.confidence.tobytes() for body in bodies)
        if (last := self._last) is None or last[0] != key:
            working, skin = self._resampler.working, _skin_of(bodies, self._resampler.levelling)
            last = self._last = key, Maps(self.forest, self._image, (working.cx, working.cy), skin)
        return last[1]

    def _to_input(self, image: np.ndarray, blank: int | np.ndarray) -> np.ndarray:
        """From working pixels to the frame's, with `blank` where they tell nothing."""
        resampled = self._resampler.to_input(image)
        resampled[self._is_unread] = blank
        return resampled


def _skin_of(bodies: Sequence[Body], levelling: np.ndarray) -> np.ndarray:
    """Everybody's `SKIN`, turned by `(3, 3)`. Who has not been fitted gets the mean body."""
    model, pose = load_body(), np.eye(4)
    pose[:3, :3], skin = levelling.T, np.empty((len(bodies), len(model.faces)), SKIN)
    skin["number"], is_facing = np.arange(len(model.faces)), np.empty(skin.shape, bool)
    for person, body in enumerate(bodies):
        is_fitted = isinstance(body.figure, FittedFigure) and body.figure.is_live
        vertices = body.mesh.vertices if is_fitted else model.around(body.positions)
        faces, own = sample_skin(vertices, model.faces, pose), skin[person]
        own["centre"], own["person"], own["part"] = faces[:, :3], person, model.face_parts
        own["handicap"] = (_UNSURE * np.fmax(1 - body.confidence, 0))[_face_joints()]
        is_facing[person] = np.einsum("fa,fa->f", faces[:, :3], faces[:, 3:]) < 0
    return skin[is_facing]


@cache
def _face_joints() -> np.ndarray:
    """For each face, the nearest joint at rest, whose confidence it has."""
    model = load_body()
    centres = model.points[FIRST_VERTEX:][model.faces].mean(axis=1, keepdims=True)
    return np.linalg.norm(centres - model.points[:JOINT_COUNT], axis=2).argmin(axis=1)


def _copied(frame: DepthFrame, forest: Forest | None, roll: int) -> ForestImages:
    return ForestImages(frame, forest or _shipped_forest(), roll, forest is None)


@cache
def _shipped_forest() -> Forest:
    return Forest.of(Model.load(SHIPPED).trees)
