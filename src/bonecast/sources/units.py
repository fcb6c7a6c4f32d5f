"""Whether a recording's depth is in millimetres.

One frame cannot tell: a hand on the lens looks like a room in centimetres. Frames from all
through a recording can.
"""

from collections.abc import Iterable
from pathlib import Path

from bonecast.errors import BonecastError
from bonecast.frame import DepthFrame, sample_readings
from bonecast.limits import MAX_FAR

_LEAST_MEDIAN, _GREATEST_MEDIAN = 500, 10_000  # millimetres


def check_units(path: Path, frames: Iterable[DepthFrame]) -> None:
    """Refuse the recording at `path` if every frame with readings is too near or too far."""
    medians = []
    for frame in frames:
        readings = sample_readings(frame.millimetres)
        if not readings.size:
            continue
        nearest_tenth, median = readings[readings.size // 10], readings[readings.size // 2]
        too_far = median > _GREATEST_MEDIAN and nearest_tenth > MAX_FAR * 1000
        if median >= _LEAST_MEDIAN and not too_far:
            return
        medians.append(median)
    if not medians:
        return
    typical = sorted(medians)[len(medians) // 2]
    if typical < _LEAST_MEDIAN:
        fault, guess = "near", "centimetres, multiply by 10"
    else:
        fault, guess = "far", "tenths of a millimetre, divide by 10"
    raise BonecastError(
        f"{path}: the typical depth is {typical:g} mm, too {fault} for a scene with people; "
        f"save the frames in millimetres (if these are {guess})"
    )
