"""Weights in and out: state dicts that cannot run code, and ONNX checked against torch."""

import copy
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sameface.errors import ModelError
from sameface.files import replacing, sha256
from sameface.models.cards import Preprocessing, Weights
from sameface.models.on_cpu import OpenVinoNetwork


def read_tensors(path: Path) -> dict[str, Any]:
    try:
        state = torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # torch raises many types on a foreign file
        raise ModelError(f"{path} is not a PyTorch file of plain weights ({type(error).__name__}).") from error
    if not isinstance(state, dict):
        raise ModelError(f"{path} holds a {type(state).__name__}, not a state dict.")
    state = state.get("state_dict_backbone") or state.get("state_dict") or state
    return {str(key).removeprefix("module."): value for key, value in state.items()}


def load_into(network: nn.Module, state: dict[str, Tensor], origin: object) -> None:
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        detail = " ".join(str(error).split())[:300]
        raise ModelError(f"{origin} does not fit {type(network).__name__}: {detail}") from error


def to_tensor(pixels: Tensor, preprocessing: Preprocessing) -> Tensor:
    """RGB uint8 (N, H, W, 3) to the network's input, channels-last in memory."""
    if preprocessing.channels == "BGR":
        pixels = pixels.flip(3)
    return ((pixels - torch.tensor(preprocessing.mean, device=pixels.device)) / preprocessing.std).permute(0, 3, 1, 2)


def export_onnx(network: nn.Module, example: Tensor, path: Path, *, any_size: bool = False) -> Weights:
    """Write `network` for inference, and refuse a file whose output differs from torch's."""
    network = copy.deepcopy(network).eval().float().to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    example = example.cpu().contiguous()
    sides = {axis: 32 * torch.export.Dim(name, min=2, max=256) for axis, name in ((2, "rows"), (3, "columns"))}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with replacing(path) as scratch, warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(network, (example,), dynamic_shapes=(sides,) if any_size else None, verbose=False)
        assert program is not None
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with this machine's paths
        program.model.graph.metadata_props.clear()
        program.save(scratch, external_data=False)
        digest = sha256(scratch)
        expected = network(example)
        found = OpenVinoNetwork(scratch, digest, tuple(example.shape), "f32")(example.numpy())
        for ours, theirs in zip(expected if isinstance(expected, tuple) else [expected], found, strict=True):
            if not np.abs(ours.numpy() - theirs).max() <= 1e-3 * float(ours.abs().max()) + 1e-5:
                raise ModelError(f"The export of {path.name} does not agree with PyTorch, so it was not kept.")
    return Weights(file=path.name, sha256=digest)
