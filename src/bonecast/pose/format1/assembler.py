"""This assembler as `pose.people` uses it."""

import numpy as np

from bonecast.pose.format1.crops import depth_crops, part_grid
from bonecast.pose.format1.network import LAYER_SIZES, Layers, assemble, screen
from bonecast.pose.layers import aligned
from bonecast.pose.survey import Survey
from bonecast.presets import Preset

LAYER_SHAPES = {name: (inputs + 1, outputs) for name, (inputs, outputs) in LAYER_SIZES.items()}
_LEAST_PRESENCE = 0.7


class Format1Assembler:
    """See `pose.assembler.Assembler`. It has one stage, which every preset runs."""

    design = None

    def __init__(self, layers: dict[str, np.ndarray]) -> None:
        self.layers = layers
        self._net = Layers(**{name: aligned(layer) for name, layer in layers.items()})

    def screen(self, found: Survey) -> np.ndarray:
        chests, _, summaries = found.candidates
        return screen(self._net, summaries, depth_crops(found.image, found.centre, chests))

    def assemble(
        self, found: Survey, candidate: int, modes: np.ndarray, preset: Preset, is_expected: bool
    ) -> tuple[float, np.ndarray, np.ndarray]:
        chests, owners, summaries = found.candidates
        crop = depth_crops(found.image, found.centre, chests[candidate : candidate + 1])[0]
        samples = (found.forest.leaves, found.samples.points, found.samples.reached)
        grid = part_grid(*samples, owners, candidate, chests[candidate], found.area)
        return assemble(self._net, summaries[candidate], modes, crop, grid, _LEAST_PRESENCE)
