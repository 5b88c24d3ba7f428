"""RetinaFace checkpoints in, and a folder that `--detector` loads out."""

from pathlib import Path

import torch

from sameface.models.cards import CARD_FILE, Card, Channels, Preprocessing, save_record
from sameface.train.networks.retinaface import RetinaFace
from sameface.train.weights import export_onnx, load_into, read_tensors


def retinaface_preprocessing(channels: Channels) -> Preprocessing:
    """Published checkpoints subtract these means in this order, whichever channel order they were trained on."""
    return Preprocessing(channels=channels, mean=(104, 117, 123))


def load_retinaface(path: Path) -> RetinaFace:
    state = read_tensors(path)
    network = RetinaFace("resnet50" if "body.conv1.weight" in state else "mobilenet")
    load_into(network, state, path)
    return network


def export_retinaface(network: RetinaFace, channels: Channels, out: Path) -> None:
    example = torch.rand(1, 3, 192, 256, generator=torch.Generator().manual_seed(0)) * 255 - 115
    card = Card(
        name=out.resolve().name,
        kind="retinaface",
        licence="Set by the starting weights and the training data",
        commercial_use=True,
        weights=export_onnx(network, example, out / "retinaface.onnx", any_size=True),
        preprocessing=retinaface_preprocessing(channels),
    )
    save_record(card, out / CARD_FILE)
