"""Resample any camera's frames to the one pinhole camera that the forest knows."""

from dataclasses import replace
from functools import cache, cached_property, lru_cache

import numpy as np

from bonecast.core.camera import Camera
from bonecast.core.jit import kernel
from bonecast.core.memory import prefetch
from bonecast.core.rotations import Z, matrix_about
from bonecast.forest.holes import HOLE, OUTSIDE, fill_holes

FOCAL = 200.0
"""The focal length in pixels of every working image."""

_MAX_SLOPE = 3.0  # rays up to 72 degrees off the axis are kept
_ROWS_AHEAD = 3  # whose depth is on its way into the cache


class Resampler:
    """Makes working images from the frames of one camera.

    Args:
        roll: The degrees by which the camera's right side dips. The working camera is level.

    Attributes:
        levelling: `(3, 3)`, from the camera's axes to the working camera's.
        working: The working image's camera, rim included.
        sources: For each working pixel, its index in the flattened frame, or -1.
    """

    def __init__(self, camera: Camera, roll: int = 0) -> None:
        self.camera, self.levelling = camera, levelling_for(roll)
        if roll >= 90:
            self.working, self.sources = _quarter_turned(resampler_for(camera, roll - 90))
        else:
            self.working, self.sources = _look_up_table(camera, roll)

    def __call__(self, millimetres: np.ndarray) -> np.ndarray:
        image = _gather(millimetres.reshape(-1), self.sources)
        fill_holes(image)
        return image

    def to_input(self, image: np.ndarray) -> np.ndarray:
        """Any image in working pixels, in the camera's own pixels."""
        return image.reshape(-1, *image.shape[2:]).take(self._targets, axis=0)

    @cached_property
    def _targets(self) -> np.ndarray:
        pixels = self.working.project(self.camera.rays(self.camera.pixel_grid()) @ self.levelling.T)
        inner = (self.working.width - 2, self.working.height - 2)
        return _flat_indices(self.working, pixels.clip(1, inner)).clip(min=0)


@cache
def levelling_for(roll: int) -> np.ndarray:
    """`(3, 3)`: from the axes of a camera whose right side dips by `roll` degrees to level ones."""
    return matrix_about(Z, roll).round(12)


@lru_cache(maxsize=128)
def resampler_for(camera: Camera, roll: int = 0) -> Resampler:
    return Resampler(camera, roll)


def with_rim(millimetres: np.ndarray, *, fill: bool = True) -> np.ndarray:
    """The working image of a frame whose camera is already a pinhole with the working focus."""
    image = np.pad(np.where(millimetres > 0, millimetres, np.uint16(HOLE)), 1)
    if fill:
        fill_holes(image)
    return image


def _look_up_table(camera: Camera, roll: int) -> tuple[Camera, np.ndarray]:
    """A `Resampler`'s working camera and sources."""
    levelling = levelling_for(roll)
    slopes = _field_of_view(camera) @ levelling[:2, :2].T
    low, high = slopes.min(axis=0), slopes.max(axis=0)
    width, height = np.maximum(np.rint((high - low) * FOCAL), 1).astype(int) + 2
    cx, cy = 0.5 - low * FOCAL
    working = Camera(width=width, height=height, fx=FOCAL, fy=FOCAL, cx=cx, cy=cy)
    rays = working.rays(working.pixel_grid()) @ levelling
    pixels = camera.project(rays)
    sources = _flat_indices(camera, pixels)
    # Far outside the image, a lens model can fold back into it.
    if any(camera.distortion):
        surely_seen = 0.9 * np.hypot(*slopes.T).max()
        doubtful = (sources >= 0) & (np.hypot(rays[..., 0], rays[..., 1]) > surely_seen)
        returns = np.abs(camera.rays(pixels[doubtful]) - rays[doubtful]).max(axis=1) < 1e-3
        sources[doubtful] = np.where(returns, sources[doubtful], -1)
    sources[[0, -1]] = sources[:, [0, -1]] = -1
    return working, sources


def _quarter_turned(resampler: Resampler) -> tuple[Camera, np.ndarray]:
    """The same for a roll of 90 degrees more."""
    old = resampler.working
    new = replace(old, width=old.height, height=old.width, cx=old.height - 1 - old.cy, cy=old.cx)
    return new, np.rot90(resampler.sources, -1).copy()


def _field_of_view(camera: Camera) -> np.ndarray:
    """`(points, 2)`: the x / z and y / z of a grid over all that the camera sees."""
    columns, rows = (np.linspace(-0.5, side - 0.5, 65) for side in (camera.width, camera.height))
    slopes = camera.rays(np.stack(np.meshgrid(columns, rows), axis=-1))[..., :2].reshape(-1, 2)
    return np.nan_to_num(slopes).clip(-_MAX_SLOPE, _MAX_SLOPE)


def _flat_indices(camera: Camera, pixels: np.ndarray) -> np.ndarray:
    """The index of the nearest pixel in the flattened image, or -1 if there is none."""
    column, row = np.moveaxis(np.floor(pixels + 0.5), -1, 0)
    inside = (column >= 0) & (column < camera.width) & (row >= 0) & (row < camera.height)
    return np.where(inside, row * camera.width + column, -1).astype(np.int32)


@kernel
def _gather(millimetres: np.ndarray, sources: np.ndarray) -> np.ndarray:
    image = np.empty(sources.shape, dtype=np.uint16)
    for row in range(len(sources)):
        depths, own = image[row], sources[row]
        coming = sources[min(row + _ROWS_AHEAD, len(sources) - 1)]
        for n in range(0, len(coming), 8):
            prefetch(millimetres, coming[n])
        for n in range(len(own)):
            depths[n] = millimetres[np.uint32(max(own[n], 0))]
        for n in range(len(own)):  # apart, so that it vectorises
            depths[n] = OUTSIDE if own[n] < 0 else (depths[n] if depths[n] > 0 else HOLE)
    return image
