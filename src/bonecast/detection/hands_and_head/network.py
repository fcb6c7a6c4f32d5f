"""The convolutional network that reads a patch. Hands and heads each have their own weights."""

from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from bonecast.detection.hands_and_head.patches import COLUMNS, CONTEXT, EMPTY, ROWS
from bonecast.jit import kernel
from bonecast.nn.layers import convolve, dense, pack_halves, rectify
from bonecast.system.files import check_arrays, read_versioned, write_arrays

SHIPPED = Path(__file__).parents[2] / "data" / "hands_and_head.npz"

CHANNELS = 2  # the depth, and whether there is any
DEPTH_GAIN = 1 / 40
CONVOLUTIONS = ((4, 2, 32), (4, 2, 32), (3, 1, 64), (2, 2, 128))  # size, stride and channels
_FEATURES = 3 * 2 * 128  # that they leave
OUTPUTS = {"hand": 3, "head": 7}
OPEN, CLOSED, HIDDEN = range(3)  # a hand's outputs are the logits of these
FACING, CROWN, ERROR = slice(0, 3), slice(3, 6), 6  # a head's: two of its axes, and radians

_KIND, _FORMAT = "hands_and_head", 1

Layers = tuple[np.ndarray, ...]


def layer_shapes(part: str) -> list[tuple[int, int]]:
    """The inputs and outputs of each layer, for a "hand" or the "head"."""
    channels = [CHANNELS, *(outputs for *_, outputs in CONVOLUTIONS)]
    shapes = [(size**2 * channels[n], wide) for n, (size, _, wide) in enumerate(CONVOLUTIONS)]
    return [*shapes, *pairwise((_FEATURES + CONTEXT, 128, 64, OUTPUTS[part]))]


def save_networks(path: Path, networks: Mapping[str, Layers], recipe: Mapping[str, int]) -> None:
    """Write each part's layers, `(inputs + 1, outputs)` with the bias last, and how they came."""
    arrays = {f"bonecast_{_KIND}": np.array(_FORMAT)}
    arrays |= {name: np.array(value) for name, value in recipe.items()}
    for part, layers in networks.items():
        arrays |= {f"{part}{n}": layer.astype(np.float16) for n, layer in enumerate(layers)}
    write_arrays(path, arrays, compress=True)


@cache
def load_networks(path: Path = SHIPPED) -> dict[str, Layers]:
    """Each part's layers, packed for `forward`."""
    fix = "install Bonecast again, or make one with 'bonecast train-hands'"
    _, arrays = read_versioned(path, _KIND, range(_FORMAT, _FORMAT + 1), fix=fix)
    networks = {}
    for part in OUTPUTS:
        shapes = {f"{part}{n}": (a + 1, b) for n, (a, b) in enumerate(layer_shapes(part))}
        check_arrays(path, arrays, shapes, fix)
        networks[part] = tuple(pack_halves(arrays[name]) for name in shapes)
    return networks


@kernel
def forward(depth: np.ndarray, context: np.ndarray, layers: Layers) -> np.ndarray:
    """The outputs for a `Patch`, followed by padding."""
    image = np.empty((ROWS, COLUMNS, CHANNELS), dtype=np.float32)
    for row in range(ROWS):
        for column in range(COLUMNS):
            is_there = depth[row, column] != EMPTY
            image[row, column, 0] = depth[row, column] * is_there * np.float32(DEPTH_GAIN)
            image[row, column, 1] = is_there
    for n in range(len(CONVOLUTIONS)):
        size, stride, _ = CONVOLUTIONS[n]
        image = convolve(image, layers[n], size, stride)
        image = rectify(image).reshape(image.shape)
    features, flat = np.empty(_FEATURES + CONTEXT, dtype=np.float32), image.reshape(-1)
    for n in range(_FEATURES):
        features[n] = flat[n]
    for n in range(CONTEXT):
        features[_FEATURES + n] = context[n]
    for n in range(len(CONVOLUTIONS), len(layers) - 1):
        features = rectify(dense(features, layers[n]))
    return dense(features, layers[-1])
