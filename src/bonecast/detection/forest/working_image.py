"""The working image: any camera's frame, resampled to the one pinhole camera that the forest knows.

The forest reads a hole as far background, so it misses somebody whose dark cloth is riddled with
them. A pixel is filled if, both along its row and along its column, its run of holes is short and
has one surface at both ends. Shadows beside a body, and the gaps between limbs, fail that and stay.
"""

from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from bonecast.geometry.rotations import Z, matrix_about
from bonecast.jit import inline, int32, kernel
from bonecast.jit.memory import prefetch
from bonecast.scene.camera import Camera

# A working image holds millimetres, with a rim one pixel wide and these two special values.
OUTSIDE = 0
"""Beyond the frame. It reads as very near, since the frame's edge hides what is behind it."""
HOLE = 65535
"""No reading. It reads as very far, as what lies out of range is."""

MAX_RUN = 14
"""Pixels. Higher fills larger holes, and more of the true gaps under a bent arm."""
_SAME_SURFACE = 120
"""Millimetres between a run's ends. Higher fills slanted cloth, and joins a hand to the trunk."""


@kernel
def fill_holes(image: np.ndarray) -> None:
    """In place, on a `(height, width)` uint16 working image with its rim."""
    width, flat = image.shape[1], image.reshape(-1)
    places, depths = np.empty(image.size, np.int32), np.empty(image.size, np.uint16)
    count = 0
    for end in _run_ends(flat):
        start = end - 1
        while flat[start - 1] == HOLE and end - start <= MAX_RUN:
            start -= 1
        left, right = int32(flat[start - 1]), int32(flat[end])
        if is_bridged(left, right, end - start):
            for place in range(start, end):
                above, below, rise = _column_ends(flat, place, width)
                places[count], depths[count] = place, (left + right + above + below) // 4
                count += is_bridged(above, below, rise)
    for n in range(count):
        flat[places[n]] = depths[n]


@inline
def is_bridged(one: int, other: int, run: int) -> bool:
    """Whether a `run` of holes between two pixels' millimetres lies within one surface."""
    are_readings = min(one, other) > OUTSIDE and max(one, other) < HOLE
    return run <= MAX_RUN and are_readings and abs(one - other) <= _SAME_SURFACE


@inline
def _run_ends(flat: np.ndarray) -> np.ndarray:
    """The index of each pixel that follows a run of holes. Being few, they are sought in eights."""
    marks = np.zeros(len(flat) // 8 * 8 + 8, np.uint8)
    for n in range(np.uint64(len(flat) - 1)):
        after = n + np.uint64(1)
        marks[after] = (flat[n] == HOLE) & (flat[after] != HOLE)
    words, ends, count = marks.view(np.uint64), np.empty(len(marks), np.int64), 0
    for word in range(len(words)):
        if words[word]:
            for at in range(8 * word, 8 * word + 8):
                ends[count] = at
                count += marks[at]
    return ends[:count]


@inline
def _column_ends(flat: np.ndarray, place: int, width: int) -> tuple[int, int, int]:
    """The values above and below a hole's run, and its length, up to just over `MAX_RUN`."""
    above, below, run = place - width, place + width, 1
    while flat[above] == HOLE and run <= MAX_RUN:
        above, run = above - width, run + 1
    while flat[below] == HOLE and run <= MAX_RUN:
        below, run = below + width, run + 1
    return int32(flat[above]), int32(flat[below]), run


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


RESAMPLED = np.empty(0, dtype=np.int32)
"""The `sources` of an image whose `pixels` are already its own."""


class WorkingImage(NamedTuple):
    pixels: np.ndarray  # flat uint16 millimetres: the image's own, or else the camera's frame
    sources: np.ndarray  # flat int32: `Resampler.sources`, or `RESAMPLED`
    width: int
    height: int
    cx: float  # the principal point
    cy: float


@inline
def resampled(image: np.ndarray, centre: tuple[float, float]) -> WorkingImage:
    """From a `Resampler`'s result and its principal point."""
    height, width = image.shape
    return WorkingImage(
        image.reshape(-1), np.empty(0, np.int32), width, height, centre[0], centre[1]
    )


def unresampled(millimetres: np.ndarray, resampler: Resampler) -> WorkingImage:
    """From a frame. It costs nothing, and reads as `resampler(millimetres)` with unfilled holes."""
    camera, sources = resampler.working, resampler.sources.reshape(-1)
    return WorkingImage(
        millimetres.reshape(-1), sources, camera.width, camera.height, camera.cx, camera.cy
    )


@inline
def depth_at(pixels: np.ndarray, sources: np.ndarray, index: int) -> int:
    """Millimetres, `HOLE` or `OUTSIDE` at a flat index, from a `WorkingImage`'s two arrays."""
    if len(sources) == 0:
        return int32(pixels[np.uint32(index)])
    source = sources[np.uint32(index)]
    return marked(source, pixels[np.uint32(max(source, 0))])


@inline
def marked(source: int, depth: int) -> int:
    """A frame's `depth` as a working image holds it, for a pixel with that `source`."""
    return int32(OUTSIDE if source < 0 else (depth if depth > 0 else HOLE))
