"""The colours of people, joints and body parts, which are the same in every view."""

import math
from colorsys import hsv_to_rgb

import numpy as np

from bonecast.scene.motion import MAX_HIDDEN
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINTS, PART_COUNT

Colour = tuple[int, int, int]

NIGHT: Colour = (14, 17, 24)
PEOPLE: tuple[Colour, ...] = (
    *((56, 214, 255), (255, 170, 51), (255, 105, 180), (130, 235, 90)),
    *((178, 140, 255), (255, 232, 80), (255, 104, 88), (70, 240, 200)),
    *((240, 240, 240), (88, 132, 255), (200, 150, 105), (235, 90, 255)),
    *((50, 175, 95), (255, 205, 215), (175, 180, 50), (175, 205, 255)),
    *((40, 160, 175), (255, 218, 165), (205, 255, 190), (190, 110, 140)),
)
_FIRST_CHOICES = 8  # those that are easiest to tell apart

# Degrees from a limb's root to its tip: warm on the left, cool on the right.
_LIMB_HUES = ((-40, 4), (28, 56), (205, 285), (95, 165))


def _bright(degrees: float, saturation: float = 0.6, value: float = 1.0) -> Colour:
    red, green, blue = hsv_to_rgb(degrees / 360 % 1, saturation, value)
    return round(255 * red), round(255 * green), round(255 * blue)


JOINT_COLOURS = np.array(
    [_bright(50, saturation) for saturation in (0.3, 0.2, 0.1, 0.0)]
    + [_bright(hue) for ends in _LIMB_HUES for hue in np.linspace(*ends, 4)],
    np.uint8,
).reshape(len(JOINTS), 3)
# The golden angle keeps neighbouring parts apart.
PART_COLOURS = np.array(
    [_bright(137.5 * part, 0.62, 0.55 + 0.1 * (part % 3)) for part in range(PART_COUNT)], np.uint8
)


class PersonColours:
    """Gives out `PEOPLE` by id, except that no two people in view get the same."""

    def __init__(self) -> None:
        self._holders: list[int | None] = [None] * len(PEOPLE)
        self._last_used = [-math.inf] * len(PEOPLE)

    def update(self, scene: Scene) -> dict[int, int]:
        """For each person in the next scene, an index into `PEOPLE`."""
        people, holders = sorted(body.id for body in scene.bodies), self._holders
        chosen = {person: holders.index(person) for person in people if person in holders}
        for person in people:
            if person not in chosen:
                usual = person % _FIRST_CHOICES
                free = [n for n in (usual, *range(len(PEOPLE))) if n not in chosen.values()]
                # Somebody who is only hidden keeps their colour while there are others to give.
                long_ago = scene.time - MAX_HIDDEN
                chosen[person] = min(
                    free, key=lambda n: max(self._last_used[n], long_ago), default=usual
                )
            holders[chosen[person]], self._last_used[chosen[person]] = person, scene.time
        return chosen


def ramp(*stops: Colour) -> np.ndarray:
    """`(256, 3)` colours that run evenly through the stops."""
    at = np.linspace(0, len(stops) - 1, 256)
    channels = [np.interp(at, range(len(stops)), channel) for channel in zip(*stops, strict=True)]
    return np.stack(channels, axis=-1).round().astype(np.uint8)


SLATE = ramp(NIGHT, (44, 56, 82), (92, 110, 142), (160, 176, 200), (228, 235, 245))
HEAT = ramp((60, 20, 110), (190, 55, 110), (250, 140, 40), (255, 250, 180))
