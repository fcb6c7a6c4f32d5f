"""From stored values to millimetres, and checks that a unit is plausible."""

import math
import warnings
from collections.abc import Iterable
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Literal

import numpy as np

from bonecast.scene.limits import MAX_FAR
from bonecast.system.errors import BonecastError

Unit = float | Literal["usual", "disparity"]
"""Metres per stored value. "usual" is millimetres for integers and metres for floats, and
"disparity" is the Kinect v1's raw 11 bits."""

MILLIMETRE = 0.001
NO_DISPARITY = 2047
SATURATED = 65535  # what many cameras write where they have no reading

_NEAREST, _FARTHEST = 0.02, 100.0  # metres; no depth camera fills an image outside these
_LEAST_MEDIAN, _GREATEST_MEDIAN = 0.5, 10.0  # metres, in a scene with people
_SAMPLES_A_SIDE = 48
_KINECT_RANGE = 10.0  # metres


def parse_unit(scale: object, name: str = "`depth_scale`") -> Unit:
    """A unit as the user gives it."""
    if scale == "disparity":
        return "disparity"
    try:
        is_number = isinstance(scale, str | Real) and not isinstance(scale, bool)
        unit = float(scale) if is_number else math.nan  # type: ignore[arg-type]
    except ValueError:
        unit = math.nan
    if 1e-6 <= unit <= 1:
        return unit
    example = f"{1 / unit:g} for {unit:g} a metre" if 1 < unit <= 1e6 else "0.001 for millimetres"
    raise BonecastError(f"{name} is {scale!r}; give metres per stored value, such as {example}")


def convert(pixels: np.ndarray, unit: Unit) -> np.ndarray:
    """Stored values as `uint16` millimetres, with 0 for no reading. May be `pixels` itself."""
    if unit == "usual" or unit == _usual(pixels.dtype):
        return _to_millimetres(pixels)
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize == 2:
        return _table(unit).take(pixels)
    return _scale(pixels, unit)


@cache
def _table(unit: float | Literal["disparity"]) -> np.ndarray:
    table = _scale(np.arange(65536), unit)
    table[-1] = 0  # saturated
    return table


def _scale(values: np.ndarray, unit: float | Literal["disparity"]) -> np.ndarray:
    with np.errstate(all="ignore"):
        if unit != "disparity":
            return _to_millimetres(values * np.float64(unit))
        metres = 1 / (3.3309495161 - 0.0030711016 * values.astype(np.float64))
        return _to_millimetres(np.where((values > 0) & (metres <= _KINECT_RANGE), metres, 0))


def _usual(dtype: np.dtype) -> float:
    return 1.0 if dtype.kind == "f" else MILLIMETRE


def _to_millimetres(depth: np.ndarray) -> np.ndarray:
    """From integer millimetres or float metres."""
    if depth.dtype.kind == "f":
        with np.errstate(over="ignore"):
            depth = np.rint(np.multiply(depth, 1000, dtype=np.result_type(depth, np.float32)))
    elif depth.dtype == np.uint16 and depth.max() < SATURATED:
        return np.require(depth, requirements=["C", "A", "W"])
    return np.where((depth > 0) & (depth < SATURATED), depth, 0).astype(np.uint16, order="C")


def sample_readings(depth: np.ndarray) -> tuple[np.ndarray, float | None]:
    """The readings on a coarse grid, sorted, and any value that may mark the background.

    Both are in the array's own unit. A mark is the greatest value, if it fills 1% of the grid. It
    is left out of the readings, unless there is nothing else. If under 1% of the grid has a reading
    there are none: stray pixels say nothing about the unit.
    """
    down, across = (max(side // _SAMPLES_A_SIDE, 1) for side in depth.shape)
    grid = depth[down // 2 :: down, across // 2 :: across]
    grid = grid if grid.dtype == np.uint16 else grid.astype(np.float64)
    readings, least = grid[(grid > 0) & (grid < SATURATED)], max(grid.size // 100, 2)
    readings.sort()
    mark = None
    if readings.size >= least and readings[-least] == readings[-1]:
        mark = float(readings[-1])
        readings = readings[: readings.searchsorted(readings[-1]) or None]
    return readings if readings.size >= least else readings[:0], mark


def check_unit(readings: np.ndarray, dtype: np.dtype, unit: Unit) -> None:
    """Refuse a unit by which one frame's `sample_readings` are what no depth camera gives."""
    if not readings.size or unit == "disparity":
        return
    tenth, scale = readings.size // 10, _usual(dtype) if unit == "usual" else unit
    low, typical, high = (float(readings[at]) for at in (tenth, readings.size // 2, -1 - tenth))
    if low * scale > _FARTHEST or high * scale < _NEAREST:
        rule = "floats are metres" if dtype.kind == "f" else "integers are millimetres"
        rule = rule if unit == "usual" else f"each value is {unit:g} m"
        raise BonecastError(
            f"the typical depth is {typical:g}, which no depth camera gives, since {rule}; "
            "give `depth_scale` in metres per value: 0.001 for millimetres, 1 for metres"
        )
    # One frame cannot tell a finer unit from a large hall, and a hall must not stop a program.
    if unit == "usual" and typical * scale > _GREATEST_MEDIAN and low < high:
        warnings.warn(
            f"most of the depth is beyond {_GREATEST_MEDIAN:g} m, where nobody is found; give "
            "DepthFrame its depth_scale in metres per value, such as 0.00025 for quarters of a "
            f"millimetre, or {scale:g} if the depth is right",
            stacklevel=4,
        )


def unknown_unit(path: Path, pixels: np.ndarray) -> BonecastError:
    readings, _ = sample_readings(pixels)
    typical = f" (a typical value is {readings[readings.size // 2]:g})" if readings.size else ""
    return BonecastError(
        f"{path} does not state its unit{typical}; give `depth_scale` in metres per value: "
        "0.001 for millimetres, 0.0002 for TUM's 5000 a metre"
    )


def check_usual(path: Path, images: Iterable[np.ndarray]) -> None:
    """Refuse the usual unit if by it every image with readings is too near or too far.

    One frame cannot tell: a hand on the lens looks like a room in centimetres. Frames from all
    through a recording can.
    """
    medians = []
    for pixels in images:
        readings, _ = sample_readings(pixels)
        if not readings.size:
            continue
        tenth, median = readings[[readings.size // 10, readings.size // 2]] * _usual(pixels.dtype)
        if median >= _LEAST_MEDIAN and (median <= _GREATEST_MEDIAN or tenth <= MAX_FAR):
            return
        medians.append(median)
    if not medians:
        return
    typical = sorted(medians)[len(medians) // 2]
    raise BonecastError(
        f"{path}: the typical depth is {typical:g} m, too {'near' if typical < 1 else 'far'} for a "
        "scene with people; give `depth_scale` in metres per stored value: 1 for metres, "
        "0.01 for centimetres, 0.001 for millimetres, 0.0001 for tenths"
    )
