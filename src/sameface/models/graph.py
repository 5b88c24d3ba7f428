"""Reading an ONNX file into the plain form that every runtime computes correctly."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from sameface.errors import ModelError


def load_graph(path: Path, shape: tuple[int, ...]) -> onnx.ModelProto:
    """Float weights and one input of `shape`, whatever size the export declared."""
    try:
        # External data is not covered by the card's hash.
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except Exception as error:  # protobuf's own error type depends on its backend
        raise ModelError(f"{path} is not an ONNX file: {error}.") from error
    graph = model.graph
    if not graph.input or any(tensor.external_data for tensor in graph.initializer):
        raise ModelError(f"{path} must be one self-contained ONNX file with an input.")
    if graph.input[0].type.tensor_type.elem_type not in (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16):
        raise ModelError(f"{path} must take its input as float32 or float16.")
    _fold_quantised_weights(graph)
    # Old exports list their weights as further inputs.
    del graph.input[1:], graph.value_info[:]
    model.ir_version = max(model.ir_version, 4)
    for dimension, size in zip(graph.input[0].type.tensor_type.shape.dim, shape, strict=False):
        dimension.dim_value = size
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    return model


def _fold_quantised_weights(graph: onnx.GraphProto) -> None:
    """On YuNet's block-quantised file, OpenVINO returns wrong numbers and ONNX Runtime stops."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    kept = []
    for node in graph.node:
        options = {attribute.name: attribute.i for attribute in node.attribute}
        foldable = node.op_type == "Reshape" or (node.op_type == "DequantizeLinear" and options.get("block_size"))
        if not foldable or not all(name in constants for name in node.input):
            kept.append(node)
            continue
        values, *others = (numpy_helper.to_array(constants[name]) for name in node.input)
        if node.op_type == "Reshape":
            values = values.reshape([size or values.shape[axis] for axis, size in enumerate(others[0])])
        else:
            axis = options.get("axis", 1)
            block = np.arange(values.shape[axis]) // options["block_size"]
            scale, *zero = (np.atleast_1d(other).take(block, axis) for other in others)
            values = (values.astype(scale.dtype) - (zero[0] if zero else 0)) * scale
        constants[node.output[0]] = numpy_helper.from_array(values, node.output[0])
    used = {name for node in kept for name in node.input}
    del graph.node[:], graph.initializer[:]
    graph.node.extend(kept)
    graph.initializer.extend(tensor for name, tensor in constants.items() if name in used)
