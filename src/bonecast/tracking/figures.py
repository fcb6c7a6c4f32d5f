"""Each person's body: fitted in every frame, or to one frame when somebody asks for it."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from bonecast.detection.forest.working_image import FOCAL, resampler_for
from bonecast.kinematics.body_fit import LOST, BodyFit, Glimpse, Sight
from bonecast.kinematics.body_model import SHAPE, load_body
from bonecast.kinematics.surface import Patch, cut_patch, readings_near
from bonecast.scene.body import Figure, Mesh
from bonecast.scene.floor import Floor
from bonecast.scene.frame import DepthFrame
from bonecast.scene.motion import MAX_HIDDEN
from bonecast.scene.skeleton import JOINT_COUNT, both
from bonecast.tracking.smoothing import FIELDS, smooth
from bonecast.tracking.tracks import MAX_STEP

_SPACING, _REACH, _ARM = 0.033, 0.2, 0.6
"""Metres between the readings that are fitted, from a limb, and to which a lost arm is
looked for. Lower `_SPACING` costs time."""
_ABOVE_FLOOR = 0.03
"""Metres below which a reading is the floor's. Higher loses toes, and lower flattens the feet."""
_STEADIER = 0.2
"""The share of `smoothing` that the body's joints get, since the fit has steadied them."""
_WRISTS = both("wrist")
_NO_FLOOR = np.array([0.0, 0, 0, 1])
_POSES = [(name, float, (JOINT_COUNT, 3)) for name in ("positions", "previous", "pull")]
_FILTER = np.dtype([*_POSES, ("confidence", float, JOINT_COUNT), *FIELDS], align=True)


class Shot(NamedTuple):
    """One camera's frame, its `(4, 4)` pose in the room, and the floor that it knew of before."""

    camera: int
    frame: DepthFrame | Patch
    pose: np.ndarray
    floor: Callable[[], Floor | None]

    def patch(self, positions: np.ndarray) -> Patch:
        """Around somebody's joints."""
        if isinstance(frame := self.frame, Patch):
            return frame
        resampler, own = resampler_for(frame.camera, 0), _in_camera(self.pose, positions)
        lens = FOCAL, resampler.working.cx, resampler.working.cy
        cut = cut_patch(frame.millimetres.reshape(-1), resampler.sources, lens, own)
        return Patch(*cut, self.pose)

    def sight(self, skeletons: np.ndarray, lacks_arm: bool) -> Sight:
        """Of the first of `(people, 20, 3)`."""
        patch, plane = self.patch(skeletons[0]), _NO_FLOOR
        if floor := self.floor():
            plane = np.append(floor.normal, floor.height - _ABOVE_FLOOR) @ self.pose
        near = partial(readings_near, patch, _in_camera(self.pose, skeletons), plane, _SPACING)
        return Sight(self.camera, patch, near(_REACH), near(_ARM) if lacks_arm else None)


def _in_camera(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    return (points - pose[:3, 3]) @ pose[:3, :3]


@dataclass(frozen=True, eq=False)
class FittedFigure:
    """A `Figure` that is known. Its skin belongs where it is while the joints are at `joints`."""

    heading: np.ndarray
    parameters: np.ndarray
    joints: np.ndarray
    is_live: bool = False  # whether it was fitted with the tracking, unasked
    glimpse: Glimpse | None = None  # for `smooth_offline`, if the joints were not smoothed

    @property
    def shape(self) -> np.ndarray:
        return self.parameters[SHAPE]

    def mesh(self, positions: np.ndarray) -> Mesh:
        model = load_body()
        points = model.points_of(self.heading, self.parameters)
        points[:JOINT_COUNT] = self.joints
        return Mesh(model.carried(points, np.array(positions, float)), model.faces.copy())

    def release_frames(self) -> None:
        """It has no whole frame. Any `glimpse` stays, since `smooth_offline` needs it."""


class PendingFigure:
    """A `Figure` that is fitted to its own frames when it is first asked for.

    Args:
        skeletons: Everybody's `(20, 3)`, of whom it is the one at `place`.
    """

    def __init__(
        self, shots: list[Shot], skeletons: np.ndarray, place: int, confidence: np.ndarray
    ) -> None:
        self._shots, self._skeletons = shots, skeletons
        self._place, self._confidence = place, confidence

    def give_to(self, fit: BodyFit, step: float) -> None:
        """Update a fit with these frames."""
        skeletons = np.concatenate([self._skeletons[self._place :], self._skeletons[: self._place]])
        lacks_arm = self._confidence[_WRISTS].min() < LOST
        sights = [shot.sight(skeletons, lacks_arm) for shot in self._shots]
        fit.update(skeletons[0], self._confidence, sights, step)

    @property
    def shape(self) -> np.ndarray:
        return self._fitted.shape

    def mesh(self, positions: np.ndarray) -> Mesh:
        return self._fitted.mesh(positions)

    def release_frames(self) -> None:
        own = self._skeletons[self._place]
        self._shots = [shot._replace(frame=shot.patch(own)) for shot in self._shots]

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as for another process, has the result in place of the frames."""
        return FittedFigure, astuple(self._fitted)

    @cached_property
    def _fitted(self) -> FittedFigure:
        self.give_to(fit := BodyFit(), 0)
        return FittedFigure(fit.heading, fit.parameters, self._skeletons[self._place])


class Figures:
    """Gives the rows of a table of tracks their figures.

    Args:
        fits_all: Fit every frame, and make the body's joints the track's output.
        smoothing: The seconds by which that is smoothed, in place of the tracks' own.
    """

    def __init__(self, table: np.ndarray, fits_all: bool, smoothing: float) -> None:
        self._ids, self._output, self._confidence = table["id"], table["output"], table["tempered"]
        self._lengths, self._fits_all, self._smoothing = table["bone_length"], fits_all, smoothing
        self._filters = np.zeros(len(table), _FILTER)
        self._fits: dict[int, tuple[BodyFit, float]] = {}  # by row, with the time of its last frame

    def update(self, rows: list[int], shots: list[Shot], time: float) -> list[Figure]:
        """For the `rows` that are shown, before new ones have their ids."""
        skeletons = np.array([self._output[row] for row in rows])  # `take` copies the whole table
        figures: list[Figure] = []
        for place, row in enumerate(rows):
            pending = PendingFigure(shots, skeletons, place, self._confidence[row].copy())
            figures.append(self._fitted(row, pending, time) if self._fits_all else pending)
        return figures

    def _fitted(self, row: int, pending: PendingFigure, time: float) -> FittedFigure:
        fit, last = self._fits.get(row, (None, time))
        if fit is None or self._ids[row] < 0 or not 0 < time - last <= MAX_HIDDEN:
            fit, last = BodyFit(), time
        own, step = self._filters[row], time - last
        own["previous"], self._fits[row] = own["positions"], (fit, time)
        pending.give_to(fit, step if step <= MAX_STEP else 0)
        own["positions"], own["confidence"] = fit.joints, self._confidence[row]
        smooth(own, step, fit.has_restarted, _STEADIER * self._smoothing)
        self._output[row], self._lengths[row] = own["output"], own["bone_length"]
        glimpse = None if self._smoothing else fit.glimpse()
        return FittedFigure(fit.heading, fit.parameters, fit.joints, True, glimpse)
