"""A working image that kernels read pixel by pixel, so that it need not be resampled whole."""

from typing import NamedTuple

import numpy as np

from bonecast.core.jit import inline, int32
from bonecast.forest.holes import HOLE, OUTSIDE
from bonecast.forest.resample import Resampler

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
