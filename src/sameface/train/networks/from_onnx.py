"""An ONNX recogniser as a trainable torch module, for the operators that face networks use."""

import operator
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from sameface.errors import ModelError
from sameface.geometry import CROP_SIDE
from sameface.models.cards import Preprocessing
from sameface.models.graph import load_graph
from sameface.train.networks.backbone import Backbone

Options = dict[str, Any]


def _conv(options: Options, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    top, left, bottom, right = options.get("pads", (0, 0, 0, 0))
    if (top, left) != (bottom, right):
        x, top, left = functional.pad(x, (left, right, top, bottom)), 0, 0
    strides, dilations = options.get("strides", 1), options.get("dilations", 1)
    return functional.conv2d(x, weight, bias, strides, (top, left), dilations, options.get("group", 1))


def _conv_norm(
    options: Options, x: Tensor, weight: Tensor, scale: Tensor, shift: Tensor, mean: Tensor, variance: Tensor
) -> Tensor:
    """With fixed statistics the normalisation can act on the weights, which are far smaller than the activations."""
    gain = scale * (variance + options["epsilon"]).rsqrt()
    return _conv(options, x, weight * gain[:, None, None, None], shift - mean * gain)


def _prelu(options: Options, x: Tensor, slope: Tensor) -> Tensor:
    if x.requires_grad or x.dtype != torch.float32:
        # torch's own kernel is not vectorised for channels-last, and would take a third of a step.
        return torch.lerp(x.relu(), x, slope.to(x.dtype).view(-1, *[1] * (x.ndim - 2)))
    return functional.prelu(x, slope.flatten())


def _gemm(options: Options, x: Tensor, weight: Tensor, bias: Tensor | float = 0.0) -> Tensor:
    product = x @ (weight.T if options.get("transB") else weight)
    return float(options.get("alpha", 1)) * product + float(options.get("beta", 1)) * bias


def _reshape(options: Options, x: Tensor, shape: Tensor) -> Tensor:
    # Exports fix the batch at one.
    sizes = [size or x.shape[axis] for axis, size in enumerate(shape.tolist())]
    return x.reshape(len(x), *sizes[1:])


def _plain(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda options, *inputs: function(*inputs)


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Conv": _conv,
    "ConvNorm": _conv_norm,
    "Gemm": _gemm,
    "Reshape": _reshape,
    "BatchNormalization": lambda options, x, scale, shift, mean, variance: functional.batch_norm(
        x, mean, variance, scale, shift, eps=options.get("epsilon", 1e-5)
    ),
    "LeakyRelu": lambda options, x: functional.leaky_relu(x, options.get("alpha", 0.01)),
    "PRelu": _prelu,
    "Flatten": _plain(lambda x: x.flatten(1)),
    "GlobalAveragePool": _plain(lambda x: x.mean((2, 3), keepdim=True)),
    "Dropout": _plain(lambda x, *settings: x),
    "Identity": _plain(lambda x: x),
    "Relu": _plain(torch.relu),
    "Sigmoid": _plain(torch.sigmoid),
    "Add": _plain(operator.add),
    "Sub": _plain(operator.sub),
    "Mul": _plain(operator.mul),
    "Div": _plain(operator.truediv),
    "MatMul": _plain(operator.matmul),
}
# The inputs of each operator that training may change.
_LEARNT = {"Conv": (1, 2), "Gemm": (1, 2), "MatMul": (1,), "PRelu": (1,), "BatchNormalization": (1, 2)}


class OnnxBackbone(Backbone):
    """Batch statistics stay as exported."""

    def __init__(self, path: Path, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.preprocessing = preprocessing
        graph = load_graph(path, (1, 3, CROP_SIDE, CROP_SIDE)).graph
        constants = {tensor.name: tensor for tensor in graph.initializer}
        self._input, self._output = graph.input[0].name, graph.output[0].name
        self._steps: list[tuple[str, Options, list[str], str]] = []
        self._stored: dict[str, str] = {}
        uses = Counter(name for node in graph.node for name in node.input)
        for node in graph.node:
            options = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
            if node.op_type == "Constant" and "value" in options:
                constants[node.output[0]] = options["value"]
                continue
            if node.op_type not in _OPERATORS or options.get("auto_pad", b"NOTSET") not in (b"NOTSET", b"VALID"):
                raise ModelError(f"{path} cannot be fine-tuned: its {node.op_type} operator is not supported.")
            for position, name in enumerate(node.input):
                if name in constants and name not in self._stored:
                    self._store(name, constants[name], learnt=position in _LEARNT.get(node.op_type, ()))
            kind, inputs = node.op_type, [name for name in node.input if name]
            if kind == "BatchNormalization" and uses[inputs[0]] == 1 and self._follows_plain_conv(inputs[0]):
                _, conv_options, conv_inputs, _ = self._steps.pop()
                kind, options, inputs = "ConvNorm", {"epsilon": 1e-5} | options | conv_options, conv_inputs + inputs[1:]
            self._steps.append((kind, options, inputs, node.output[0]))

    def _follows_plain_conv(self, name: str) -> bool:
        return any((kind, len(inputs), output) == ("Conv", 2, name) for kind, _, inputs, output in self._steps[-1:])

    def _store(self, name: str, value: onnx.TensorProto, *, learnt: bool) -> None:
        tensor = torch.tensor(numpy_helper.to_array(value))
        key = self._stored[name] = f"tensor{len(self._stored)}"
        if learnt:
            self.register_parameter(key, nn.Parameter(tensor))
        elif tensor.is_floating_point():
            self.register_buffer(key, tensor)
        else:
            setattr(self, key, tensor.numpy())  # a shape, which export must see as plain numbers

    def describe(self, image: Tensor) -> tuple[Tensor, Tensor]:
        values = {name: getattr(self, key) for name, key in self._stored.items()} | {self._input: image}
        feature_map = image
        for kind, options, inputs, output in self._steps:
            result = values[output] = _OPERATORS[kind](options, *(values[name] for name in inputs))
            if result.ndim == 4 and result.shape[2] > 1:
                feature_map = result
        return values[self._output].flatten(1), feature_map
