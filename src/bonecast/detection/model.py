"""Model files: the forest, the refiner and the follower, as versioned plain arrays."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bonecast.detection.calibration import Calibration
from bonecast.detection.config import RefinerConfig
from bonecast.detection.dense import DenseModel, is_dense_file
from bonecast.detection.forest.trees import Tree
from bonecast.detection.refiner import Refiner
from bonecast.system.errors import BonecastError
from bonecast.system.files import read_versioned, write_arrays

FORMAT_VERSION = 3
SHIPPED = Path(__file__).parents[1] / "data" / "model.npz"
_MAX_BYTES = 1e9
_FIX = "copy it again, or make one with `bonecast train`"
_UPGRADE = "make a new one with `bonecast train`, or leave out `model` to use the shipped one"
# What files call each network's config and layers. Format 2 is format 3 without a follower.
_REFINER_KEYS = {
    "config": "design",
    "prefilter_fc1": "assembler.screen_in",
    "prefilter_fc2": "assembler.screen_hidden",
    "prefilter_head": "assembler.screen_out",
    "context": "assembler.context",
    "embed": "assembler.look",
    "head": "assembler.answer",
    "qkv": "assembler.ask",
    "out_proj": "assembler.hear",
    "fc1": "assembler.expand",
    "fc2": "assembler.contract",
    "attention_bias": "assembler.affinity",
}
_FOLLOWER_KEYS = {name: f"follower.{name}" for name in _REFINER_KEYS}


@dataclass(frozen=True)
class Model:
    trees: tuple[Tree, ...]
    refiner: Refiner
    recipe: dict[str, Any]
    """The settings and seed that rebuild the model, with those of its parent under `from`."""
    follower: Refiner | None = None
    calibration: Calibration | None = None
    """Fitted to these networks. Without it, a tracker uses that of the shipped ones."""

    def save(self, path: Path) -> None:
        arrays = {
            "bonecast_model": np.array(FORMAT_VERSION),
            "recipe": np.array(json.dumps(self.recipe)),
        }
        for number, tree in enumerate(self.trees):
            arrays |= {f"tree{number}.{name}": array for name, array in tree._asdict().items()}
        arrays |= _network_arrays(self.refiner, _REFINER_KEYS)
        if self.follower is not None:
            arrays |= _network_arrays(self.follower, _FOLLOWER_KEYS)
        if self.calibration is not None:
            arrays["calibration"] = np.array(self.calibration.to_json())
        write_arrays(path, arrays)  # packed, it is a third smaller, and five times as slow to load

    @classmethod
    def load(cls, path: Path) -> "Model":
        """Read a model and check it fully, since kernels trust their indices."""
        formats = range(2, FORMAT_VERSION + 1)
        _, arrays = read_versioned(
            path, "model", formats, fix=_FIX, upgrade=_UPGRADE, max_bytes=_MAX_BYTES
        )
        try:
            trees, refiner = _trees(arrays), _network(arrays, _REFINER_KEYS)
            has_follower = not arrays.keys().isdisjoint(_FOLLOWER_KEYS.values())
            follower = _network(arrays, _FOLLOWER_KEYS) if has_follower else None
            stored = arrays.get("calibration")
            calibration = None if stored is None else Calibration.parse(str(stored))
            return cls(trees, refiner, json.loads(str(arrays["recipe"])), follower, calibration)
        except KeyError as error:
            raise BonecastError(f"{path} is damaged (it lacks {error}); {_FIX}") from None
        except ValueError as error:
            raise BonecastError(f"{path} is damaged ({error}); {_FIX}") from None


def check_present(path: Path) -> None:
    if not path.is_file():
        raise BonecastError(f"there is no model file {path}; give one made by `bonecast train`")


def _trees(arrays: dict[str, np.ndarray]) -> tuple[Tree, ...]:
    count = len({name.split(".")[0] for name in arrays if name.startswith("tree")})
    stored = [
        Tree(*(arrays[f"tree{number}.{name}"] for name in Tree._fields))
        for number in range(max(count, 1))
    ]
    if not all(tree.is_sound() for tree in stored):
        raise ValueError("a tree is malformed")
    return tuple(Tree(*map(np.ascontiguousarray, tree)) for tree in stored)


def _network_arrays(network: Refiner, keys: Mapping[str, str]) -> dict[str, np.ndarray]:
    layers = {keys[name]: layer.astype(np.float16) for name, layer in network.layers.items()}
    return {keys["config"]: np.array(json.dumps(asdict(network.config)))} | layers


def _network(arrays: dict[str, np.ndarray], keys: Mapping[str, str]) -> Refiner:
    config, layers = RefinerConfig.parse(str(arrays[keys["config"]])), {}
    for name, shape in config.layer_shapes().items():
        layer = layers[name] = arrays[keys[name]]
        if not (layer.shape == shape and layer.dtype == np.float16 and np.isfinite(layer).all()):
            raise ValueError(f"its layer {name} is malformed")
    return Refiner(config, layers)


def load_models(path: str | os.PathLike[str] | None) -> tuple[Model, DenseModel | None]:
    """A user's file is either of the two. The shipped model stands in for the first."""
    if path is not None and is_dense_file(path):
        return Model.load(SHIPPED), DenseModel.load(path)
    return Model.load(Path(path or SHIPPED)), None
