"""The dense network to an ONNX file, and back."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnxscript import optimizer

from bonecast.detection.dense import FEATURES, FORMAT, DenseModel, Votes
from bonecast.system.errors import BonecastError
from bonecast.train.dense.network import DenseNetwork, Design

_NO_WEIGHTS = np.zeros(len(FEATURES))


def exported(network: DenseNetwork) -> onnx.ModelProto:
    """For images of any size. Every weight keeps its name, so that `imported` can find it."""
    network.cpu().eval().precision = torch.float32
    weights, any_size = network.state_dict(), torch.export.Dim.DYNAMIC
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the packages that it lacks
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            network,
            (torch.full((170, 226), 2.0), torch.zeros(2)),
            input_names=["depth", "centre"],
            output_names=list(Votes._fields),
            dynamic_shapes=({0: any_size, 1: any_size}, None),
            optimize=False,
            verbose=False,
        )

    def may_fold(node: Any) -> bool | None:
        return False if any(value and value.name in weights for value in node.inputs) else None

    optimizer.inline(program.model)
    optimizer.fold_constants(program.model, onnx_shape_inference=True, should_fold=may_fold)
    optimizer.remove_unused_nodes(program.model)
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")  # stack traces, with this machine's paths
    graph.ClearField("value_info")
    _halve_weights(graph, set(weights))
    return model


def _halve_weights(graph: onnx.GraphProto, names: set[str]) -> None:
    """Store them in 16 bits. The graph widens them again, which a runtime does once."""
    for node in graph.node:
        node.input[:] = [f"{name}.wide" if name in names else name for name in node.input]
    for tensor in (tensor for tensor in graph.initializer if tensor.name in names):
        name, values = tensor.name, numpy_helper.to_array(tensor)
        tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), name))
        widen = onnx.helper.make_node("Cast", [name], [f"{name}.wide"], to=onnx.TensorProto.FLOAT)
        graph.node.insert(0, widen)


def with_notes(
    model: onnx.ModelProto, recipe: dict[str, Any], calibration: np.ndarray = _NO_WEIGHTS
) -> bytes:
    """The file's content."""
    notes = {"bonecast_dense": FORMAT, "calibration": calibration.tolist(), "recipe": recipe}
    onnx.helper.set_model_props(model, {name: json.dumps(note) for name, note in notes.items()})
    return bytes(model.SerializeToString())


def imported(path: Path) -> DenseNetwork:
    """To be fitted further. Layers that only teach are not in the file, and start afresh."""
    design = DenseModel.load(path).recipe.get("design", ())
    stored = onnx.load(path, load_external_data=False).graph.initializer
    weights = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in stored}
    try:
        network = DenseNetwork(Design(*design))
        missing = network.load_state_dict(weights, strict=False).missing_keys
    except (RuntimeError, TypeError, ValueError):
        missing = ["all"]
    if any(not name.startswith("locate.") for name in missing):
        raise BonecastError(f"{path} has other layers than its recipe says; start from another")
    return network
