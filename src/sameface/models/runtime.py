"""One small interface to an ONNX network, on whichever device."""

import re
from typing import Protocol

import cv2

from sameface.errors import SettingError
from sameface.models.cards import Model, Preprocessing, Weights
from sameface.models.on_cpu import OpenVinoNetwork, has_bfloat16
from sameface.models.store import checked
from sameface.types import Floats, Pixels


class Network(Protocol):
    """One input of one shape. Safe to call from many threads."""

    def __call__(self, batch: Floats) -> list[Floats]: ...


def to_input(pixels: Pixels, preprocessing: Preprocessing) -> Floats:
    swap = preprocessing.channels == "BGR"
    return cv2.dnn.blobFromImage(pixels, 1 / preprocessing.std, mean=preprocessing.mean, swapRB=swap)  # type: ignore[return-value]


def load_network(
    model: Model,
    weights: Weights,
    shape: tuple[int, ...],
    device: str,
    *,
    bfloat16: bool = False,
    several_cores: bool = False,
) -> Network:
    """`bfloat16` allows that precision where the processor has it, and `several_cores` spreads each call."""
    gpu = re.fullmatch(r"cuda(?::(\d+))?", device)
    if device != "cpu" and not gpu:
        raise SettingError(f"The device is 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
    path = checked(model, weights)
    if not gpu:
        return OpenVinoNetwork(
            path, weights.sha256, shape, "bf16" if bfloat16 and has_bfloat16() else "f32", several_cores
        )
    from sameface.models.on_gpu import CUDA, OnnxRuntimeNetwork

    # TF32 is on by default, and rounds more coarsely than the thresholds were measured with.
    return OnnxRuntimeNetwork(path, shape, CUDA, {"device_id": gpu[1] or "0", "use_tf32": "0"})
