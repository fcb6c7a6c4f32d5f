"""Where people count, and how many."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import InitVar, dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING

from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    import numpy as np

MAX_FAR = 8.0
MAX_PEOPLE = 20

Zone = tuple[float, float, float, float, float, float]


@dataclass(frozen=True)
class Limits:
    """Which people are tracked. A person is where their chest is; bounds are inclusive.

    Args:
        near: The least depth z, in metres.
        far: The greatest depth z, in metres, at most 8.
        zone: A box `(xmin, xmax, ymin, ymax, zmin, zmax)` in metres, in the camera's axes, that
            applies on top of `near` and `far`. An infinite bound leaves that side open.
        max_people: The most people in one frame, from 1 to 20.
        is_rig: The zone is in a rig's axes, so its z has nothing to do with `near` and `far`.
    """

    near: float = 0.4
    far: float = MAX_FAR
    zone: Zone | None = None
    max_people: int = 6
    is_rig: InitVar[bool] = False

    def __post_init__(self, is_rig: bool) -> None:
        for name in ("near", "far"):
            value = getattr(self, name)
            if not _is_number(value) or not 0 <= value <= MAX_FAR:
                raise BonecastError(f"{name} is {value!r}; give metres from 0 to {MAX_FAR:g}")
            object.__setattr__(self, name, float(value))
        if self.near >= self.far:
            raise BonecastError(
                f"near is {self.near:g} m and far is {self.far:g} m; make near the smaller"
            )
        count = self.max_people
        if not (_is_number(count) and isinstance(count, Integral) and 1 <= count <= MAX_PEOPLE):
            raise BonecastError(
                f"the most people to track is {count!r}; give a whole number from 1 to {MAX_PEOPLE}"
            )
        object.__setattr__(self, "max_people", int(count))
        if self.zone is not None:
            object.__setattr__(self, "zone", self._checked(self.zone, is_rig))

    def admits(self, point: "Sequence[float] | np.ndarray") -> bool:
        """Whether a chest at `point`, as x, y and z in metres, is within the limits."""
        z = point[2]
        if not self.near <= z <= self.far:
            return False
        if self.zone is None:
            return True
        xmin, xmax, ymin, ymax, zmin, zmax = self.zone
        return bool(xmin <= point[0] <= xmax and ymin <= point[1] <= ymax and zmin <= z <= zmax)

    def _checked(self, zone: object, is_rig: bool) -> tuple[float, ...]:
        given = tuple(zone) if isinstance(zone, Iterable) else ()
        if len(given) != 6 or not all(map(_is_number, given)):
            raise BonecastError(
                "the zone is not six numbers; give xmin, xmax, ymin, ymax, zmin, zmax in metres"
            )
        bounds = tuple(map(float, given))
        for axis, low, high in zip("xyz", bounds[::2], bounds[1::2], strict=True):
            if low >= high:
                raise BonecastError(
                    f"the zone's {axis} runs from {low:g} to {high:g}, so it is empty; "
                    "give xmin, xmax, ymin, ymax, zmin, zmax in that order"
                )
        if not is_rig and (bounds[4] >= self.far or bounds[5] <= self.near):
            raise BonecastError(
                f"the zone's z, {bounds[4]:g} to {bounds[5]:g} m, lies outside near and far, "
                f"{self.near:g} to {self.far:g} m; give the zone in metres, or widen near and far"
            )
        return bounds


def _is_number(value: object) -> bool:
    if isinstance(value, Integral):
        return not isinstance(value, bool)
    return isinstance(value, Real) and not math.isnan(value)
