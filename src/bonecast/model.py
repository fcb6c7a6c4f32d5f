"""Model files: the forest and the assembler, as versioned plain arrays."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bonecast.errors import BonecastError
from bonecast.forest.trees import Tree
from bonecast.pose.assembler import LAYER_SIZES, Assembler
from bonecast.storage import read_arrays, write_arrays

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "data" / "model.npz"
_MAX_BYTES = 1e9
_FIX = "copy it again, or make one with `bonecast train`"


@dataclass(frozen=True)
class Model:
    trees: tuple[Tree, ...]
    assembler: Assembler
    recipe: dict[str, Any]
    """The settings and seed that rebuild the model."""

    def save(self, path: Path) -> None:
        arrays = {
            "bonecast_model": np.array(FORMAT_VERSION),
            "recipe": np.array(json.dumps(self.recipe)),
        }
        for number, tree in enumerate(self.trees):
            # Column by column, like bytes lie together and compress better.
            arrays |= {f"tree{number}.{n}": np.asfortranarray(a) for n, a in tree._asdict().items()}
        for name, layer in self.assembler._asdict().items():
            arrays[f"assembler.{name}"] = layer.astype(np.float16)
        write_arrays(path, arrays, compress=True)

    @classmethod
    def load(cls, path: Path) -> "Model":
        """Read a model and check it fully, since kernels trust their indices."""
        check_present(path)
        arrays = read_arrays(path, fix=_FIX, max_bytes=_MAX_BYTES)
        version = arrays.get("bonecast_model", np.array(None)).tolist()
        if not isinstance(version, int):
            raise BonecastError(
                f"{path} is not a Bonecast model; give one made by `bonecast train`"
            )
        if version != FORMAT_VERSION:
            raise BonecastError(
                f"{path} has model format {version}, and this Bonecast reads {FORMAT_VERSION}; "
                "upgrade Bonecast"
            )
        try:
            return cls(_trees(arrays), _assembler(arrays), json.loads(str(arrays["recipe"])))
        except KeyError as error:
            raise BonecastError(f"{path} is damaged (it lacks {error}); {_FIX}") from None
        except ValueError as error:
            raise BonecastError(f"{path} is damaged ({error}); {_FIX}") from None


def check_present(path: Path) -> None:
    if not path.is_file():
        raise BonecastError(f"there is no model file {path}; give one made by `bonecast train`")


def _trees(arrays: dict[str, np.ndarray]) -> tuple[Tree, ...]:
    count = len({name.split(".")[0] for name in arrays if name.startswith("tree")})
    trees = tuple(
        Tree(*(np.ascontiguousarray(arrays[f"tree{number}.{name}"]) for name in Tree._fields))
        for number in range(max(count, 1))
    )
    if not all(tree.is_sound() for tree in trees):
        raise ValueError("a tree is malformed")
    return trees


def _assembler(arrays: dict[str, np.ndarray]) -> Assembler:
    layers = {}
    for name, (inputs, outputs) in LAYER_SIZES.items():
        layer = arrays[f"assembler.{name}"]
        well_formed = layer.shape == (inputs + 1, outputs) and layer.dtype == np.float16
        if not (well_formed and np.isfinite(layer).all()):
            raise ValueError(f"the assembler's layer {name} is malformed")
        layers[name] = _aligned(layer)
    return Assembler(**layers)


def _aligned(layer: np.ndarray) -> np.ndarray:
    """A float32 copy that starts on a cache line, so that no vector load straddles two."""
    buffer = np.empty(layer.size + 16, dtype=np.float32)
    start = -buffer.ctypes.data % 64 // 4
    copy = buffer[start : start + layer.size].reshape(layer.shape)
    copy[:] = layer
    return copy
