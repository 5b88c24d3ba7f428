"""Recipes by name, and the way into training and export."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from sameface.errors import ModelError, SettingError
from sameface.geometry import CROP_SIDE
from sameface.models.cards import CARD_FILE, Card, Channels, save_record
from sameface.parallel import cpu_count
from sameface.train.backbones import load_backbone
from sameface.train.detector_export import export_retinaface, load_retinaface
from sameface.train.distributed import process_group, world_size
from sameface.train.loop import Trainer
from sameface.train.recipe import Job, Recipe
from sameface.train.recipes.aligner import AlignerRecipe
from sameface.train.recipes.arcface import ArcFaceRecipe
from sameface.train.recipes.disguise import DisguiseRecipe
from sameface.train.recipes.eum import EumRecipe
from sameface.train.recipes.focusface import FocusFaceRecipe
from sameface.train.recipes.maskinv import MaskInvRecipe
from sameface.train.recipes.retinaface import RetinaFaceRecipe
from sameface.train.settings import load_settings
from sameface.train.weights import export_onnx, read_tensors

RECIPES: dict[str, type[Recipe[Any]]] = {
    "arcface": ArcFaceRecipe,
    "disguise": DisguiseRecipe,
    "maskinv": MaskInvRecipe,
    "focusface": FocusFaceRecipe,
    "eum": EumRecipe,
    "retinaface": RetinaFaceRecipe,
    "aligner": AlignerRecipe,
}


def prepare(name: str, job: Job, config: str | Path | None = None, **overrides: Any) -> Trainer:
    if name not in RECIPES:
        raise SettingError(f"Unknown recipe {name!r}. Choose from {', '.join(RECIPES)}.")
    settings = load_settings(RECIPES[name].settings_type, config, overrides)
    torch.manual_seed(settings.seed)
    return Trainer(RECIPES[name](settings, job))


def train(name: str, job: Job, config: str | Path | None, overrides: Mapping[str, Any]) -> Trainer:
    """Run a recipe to its end, or resume it if the job's folder holds its checkpoint."""
    if job.device not in ("cpu", "cuda"):
        raise SettingError(
            f"Training runs on 'cpu' or 'cuda', not {job.device!r}. Choose GPUs with CUDA_VISIBLE_DEVICES."
        )
    if job.device == "cuda" and not torch.cuda.is_available():
        raise ModelError("No usable GPU: this PyTorch cannot reach CUDA. Check the driver, or use the CPU.")
    if (job.out / CARD_FILE).exists() and not (job.out / "checkpoint.pt").exists():
        raise SettingError(f"{job.out} already holds a model, which training would replace. Use a new --out.")
    with process_group(job.device) as device:
        trainer = prepare(name, dataclasses.replace(job, device=device), config, **overrides)
        torch.set_num_threads(max(cpu_count() // world_size() - (trainer.settings.workers or 0), 1))
        trainer.run()
    return trainer


def export(checkpoint: Path, out: Path, channels: Channels) -> None:
    """A published RetinaFace or arcface_torch checkpoint, as ONNX with a card."""
    if any(key.startswith("ClassHead.") for key in read_tensors(checkpoint)):
        export_retinaface(load_retinaface(checkpoint), channels, out)
        return
    backbone, licence = load_backbone(str(checkpoint))
    weights = export_onnx(backbone, torch.rand(1, 3, CROP_SIDE, CROP_SIDE) * 2 - 1, out / "model.onnx")
    card = Card(
        name=out.resolve().name,
        kind="recognizer",
        licence=licence,
        commercial_use=True,
        weights=weights,
        preprocessing=backbone.preprocessing,
    )
    save_record(card, out / CARD_FILE)
