"""Building a recogniser network from a name, a checkpoint or an ONNX model."""

from pathlib import Path
from typing import Literal, NamedTuple

from sameface.errors import ModelError
from sameface.geometry import CROP_SIDE
from sameface.models.cards import Preprocessing, load_model
from sameface.models.graph import load_graph
from sameface.models.store import checked
from sameface.train.networks.backbone import ARCFACE_PREPROCESSING, Backbone
from sameface.train.networks.from_onnx import OnnxBackbone
from sameface.train.networks.iresnet import BLOCKS, IResNet
from sameface.train.networks.mobilefacenet import MobileFaceNet
from sameface.train.weights import load_into, read_tensors

NetworkName = Literal["iresnet18", "iresnet34", "iresnet50", "iresnet100", "iresnet140", "mobilefacenet"]


class Pretrained(NamedTuple):
    backbone: Backbone
    licence: str = "Set by the starting weights and the training data"


def new_backbone(name: str, dropout: float = 0.0) -> Backbone:
    return MobileFaceNet() if name == "mobilefacenet" else IResNet(int(name.removeprefix("iresnet")), dropout)


def load_backbone(init: str, dropout: float = 0.0) -> Pretrained:
    """`init` is a built-in name, a folder with a card, an ONNX file, or an arcface_torch checkpoint."""
    path = Path(init)
    if not path.is_file() or path.suffix == ".json":
        model = load_model(init, "recognizer")
        backbone = OnnxBackbone(checked(model, model.card.weights), model.card.preprocessing)
        return Pretrained(backbone, f"Set by the training data, and by {model.card.name}: {model.card.licence}")
    if path.suffix.lower() == ".onnx":
        # MXNet exports scale the pixels themselves.
        first = {node.op_type for node in load_graph(path, (1, 3, CROP_SIDE, CROP_SIDE)).graph.node[:8]}
        return Pretrained(OnnxBackbone(path, Preprocessing() if first >= {"Sub", "Mul"} else ARCFACE_PREPROCESSING))
    state = read_tensors(path)
    blocks = tuple(len({key.split(".")[1] for key in state if key.startswith(f"layer{n}.")}) for n in range(1, 5))
    names = {counts: f"iresnet{depth}" for depth, counts in BLOCKS.items()} | {(0, 0, 0, 0): "mobilefacenet"}
    if blocks not in names:
        raise ModelError(
            f"{path} has {blocks} blocks in its stages, which is none of the IResNet depths {list(BLOCKS)}."
        )
    network = new_backbone(names[blocks], dropout)
    load_into(network, state, path)
    return Pretrained(network)
