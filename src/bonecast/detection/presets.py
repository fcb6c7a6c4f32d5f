"""The ways in which a tracker can trade accuracy for speed."""

from typing import NamedTuple

from bonecast.system.errors import BonecastError


class Preset(NamedTuple):
    spacings: tuple[float, float]  # metres between the forest's coarse samples, and its fine ones
    stops_early: bool  # whether the refiner runs only its first stages, on likelier candidates
    scans_always: bool = False  # whether the dense network reads every frame
    fits_bodies: bool = False  # whether the body is fitted in every frame, and gives the joints


PRESETS = {
    "default": Preset((0.12, 0.055), False),
    "fast": Preset((0.13, 0.07), True),
    "accurate": Preset((0.12, 0.055), False, scans_always=True, fits_bodies=True),
}


def preset_named(name: object) -> Preset:
    if not isinstance(name, str) or name not in PRESETS:
        raise BonecastError(f"the preset is {name!r}; give one of {', '.join(PRESETS)}")
    return PRESETS[name]
