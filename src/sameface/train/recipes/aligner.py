"""Our aligner: bare-face landmarks and the covering, learnt from a detector that saw the clean photo."""

import hashlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sameface.datasets.people import is_held_out
from sameface.errors import DataError
from sameface.models.aligner import ZOOM
from sameface.models.cards import CARD_FILE, Card, Preprocessing, load_model, save_record
from sameface.models.detectors import OnnxDetector
from sameface.train.aligner_examples import CLUTTER, AlignerExamples
from sameface.train.clutter import mine_clutter
from sameface.train.networks.aligner import AlignerNetwork
from sameface.train.recipe import Batch, Job, Recipe
from sameface.train.settings import Amount, Count, Fraction, Settings, Share, Size
from sameface.train.teacher import label_faces
from sameface.train.weights import export_onnx, load_into, read_tensors, to_tensor
from sameface.types import Ints

PREPROCESSING = Preprocessing(mean=(127.5, 127.5, 127.5), std=64)


class AlignerSettings(Settings, frozen=True):
    steps: Count = 30_000
    batch_size: Size = 64
    learning_rate: Amount = 3e-3
    weight_decay: Amount = 0.05
    checkpoint_every: Count = 500
    validate_every: Count = 2000
    held_out: Fraction = 0.04
    clutter: Share = 0.0  # of each batch: things that a detector mistakes for faces


class AlignerRecipe(Recipe[AlignerSettings]):
    settings_type = AlignerSettings

    def __init__(self, settings: AlignerSettings, job: Job) -> None:
        super().__init__(settings, job)
        faces = label_faces(job)
        self.fingerprint = hashlib.sha256(repr([face.person for face in faces]).encode()).hexdigest()
        training, unseen = ([f for f in faces if is_held_out(f.person, settings.held_out) == side] for side in (0, 1))
        if not training or not unseen:
            raise DataError("There are too few people to keep some for validation. Add people or change held_out.")
        self._photos = len(training)
        self._examples = AlignerExamples(training, settings.seed)
        held_out, rng = AlignerExamples(unseen, settings.seed), np.random.default_rng(settings.seed)
        self._validation = _stack(held_out, rng.integers(len(unseen), size=min(1500, 40 * len(unseen))), rng)
        self.network = AlignerNetwork()
        if job.init:
            load_into(self.network, read_tensors(Path(job.init)).get("network", {}), job.init)
        if settings.clutter:
            detector = OnnxDetector(load_model(job.detector, "detector"))
            self._examples.clutter = mine_clutter(detector, training, min(settings.steps, 4000), settings.seed)

    def choose(self, step: int, rng: np.random.Generator) -> Ints:
        chosen = rng.choice(len(self._examples.faces), self.settings.batch_size, p=self._examples.weights)
        chosen[: round(self.settings.clutter * len(chosen))] = CLUTTER
        return chosen

    def load(self, chosen: Ints, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return _stack(self._examples, chosen, rng)

    def losses(self, network: nn.Module, batch: Batch, step: int) -> dict[str, Tensor]:
        output, targets = network(to_tensor(batch["pixels"], PREPROCESSING)), batch["targets"]
        upright, trust = targets[:, 12], targets[:, 14]
        # Data sets mislabel a few coverings, so the targets stop short of certainty.
        traits = functional.binary_cross_entropy_with_logits(
            output[:, 10:13], targets[:, 10:13] * 0.99 + 0.005, reduction="none"
        )
        return {
            "landmarks": (_distances(output, targets) * trust).mean(),
            "covering": (traits[:, :2].sum(1) * upright).mean(),
            "upright": traits[:, 2].mean(),
            "blur": 0.7 * ((output[:, 13] - targets[:, 13]).abs() * upright).mean(),
        }

    def validate(self) -> dict[str, float]:
        pixels, targets = (torch.from_numpy(array).to(self.device) for array in self._validation.values())
        output = torch.cat([self.network(to_tensor(part, PREPROCESSING)) for part in torch.split(pixels, 128)])
        wrong, upright, trust = (output[:, 10:13] > 0) != (targets[:, 10:13] > 0), targets[:, 12] > 0, targets[:, 14]
        return {
            "landmark_error_px": float((_distances(output, targets) * trust).sum() / trust.sum() / ZOOM),
            "covering_error": float(wrong[upright, :2].any(1).float().mean()),
            "upright_error": float(wrong[:, 2].float().mean()),
        }

    def export(self) -> None:
        example = to_tensor(torch.from_numpy(self._validation["pixels"][:1]), PREPROCESSING)
        sets = ", ".join(path.resolve().name for path in self.job.data)
        card = Card(
            name=self.job.out.resolve().name,
            kind="aligner",
            licence="Set by the training data",
            commercial_use=True,
            description=f"Trained on {self._photos} photos from {sets}, model-labelled; seed {self.settings.seed}.",
            weights=export_onnx(self.network, example, self.job.out / "aligner.onnx"),
            preprocessing=PREPROCESSING,
        )
        save_record(card, self.job.out / CARD_FILE)


def _stack(examples: AlignerExamples, chosen: Ints, rng: np.random.Generator) -> dict[str, np.ndarray]:
    pixels, targets = zip(*(examples.make(index, rng) for index in chosen), strict=True)
    return {"pixels": np.stack(pixels), "targets": np.stack(targets)}


def _distances(output: Tensor, targets: Tensor) -> Tensor:
    squared = (output[:, :10] - targets[:, :10]).reshape(-1, 5, 2).square().sum(2)
    return (squared + 0.01).sqrt().mean(1)
