"""From stored values to millimetres."""

import math
from collections.abc import Iterable
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Literal

import numpy as np

from bonecast.scene.frame import sample_readings, to_millimetres
from bonecast.scene.limits import MAX_FAR
from bonecast.system.errors import BonecastError

Unit = float | Literal["usual", "disparity"]
"""Metres per stored value. "usual" is millimetres for integers and metres for floats, and
"disparity" is the Kinect v1's raw 11 bits."""

MILLIMETRE = 0.001
NO_DISPARITY = 2047

_LEAST_MEDIAN, _GREATEST_MEDIAN = 500, 10_000  # millimetres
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
    """Stored values as `uint16` millimetres, with 0 for no reading."""
    is_float = pixels.dtype.kind == "f"
    if unit == "usual" or unit == (1.0 if is_float else MILLIMETRE):
        return to_millimetres(pixels)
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
            return to_millimetres(values * np.float64(unit))
        metres = 1 / (3.3309495161 - 0.0030711016 * values.astype(np.float64))
        return to_millimetres(np.where((values > 0) & (metres <= _KINECT_RANGE), metres, 0))


def unknown_unit(path: Path, pixels: np.ndarray) -> BonecastError:
    readings = sample_readings(pixels)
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
        readings = sample_readings(pixels)
        if not readings.size:
            continue
        unit = 1.0 if pixels.dtype.kind == "f" else MILLIMETRE
        nearest_tenth, median = readings[[readings.size // 10, readings.size // 2]] * unit * 1000
        too_far = median > _GREATEST_MEDIAN and nearest_tenth > MAX_FAR * 1000
        if median >= _LEAST_MEDIAN and not too_far:
            return
        medians.append(median / 1000)
    if not medians:
        return
    typical = sorted(medians)[len(medians) // 2]
    raise BonecastError(
        f"{path}: the typical depth is {typical:g} m, too {'near' if typical < 1 else 'far'} for a "
        "scene with people; give `depth_scale` in metres per stored value: 1 for metres, "
        "0.01 for centimetres, 0.001 for millimetres, 0.0001 for tenths"
    )
