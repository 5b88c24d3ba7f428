"""What the recogniser recipes share: the backbone, its views of the faces, and the class centres."""

import logging
from abc import ABC
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sameface import geometry
from sameface.datasets.people import is_held_out
from sameface.errors import DataError, ImageError
from sameface.geometry import CROP_SIDE
from sameface.models.cards import CARD_FILE, Card, Weights, save_record
from sameface.occlusion import cover
from sameface.train import augment
from sameface.train.backbones import NetworkName, load_backbone, new_backbone
from sameface.train.distributed import first_process_first, gather
from sameface.train.face_sets import MergedFaces
from sameface.train.head import Classified, ShardedSoftmax
from sameface.train.held_out import HeldOut
from sameface.train.recipe import Batch, Job, Recipe
from sameface.train.settings import Amount, Settings, Share, Size
from sameface.train.teacher import jitter
from sameface.train.weights import export_onnx, to_tensor
from sameface.types import Covering, Ints, Pixels

log = logging.getLogger("sameface")
_PHOTOS_PER_CENTRE = 4


class RecognitionSettings(Settings, frozen=True):
    batch_size: Size = 16
    learning_rate: Amount = 4e-5
    network: NetworkName | None = None  # start afresh; otherwise from --init, by default the built-in recogniser
    dropout: Share = 0.0
    freeze_statistics: bool = True  # of a pretrained network's batch normalisation
    trained_layers: tuple[Share, Share] = (0.0, 1.0)  # the span of the backbone that learns, from input to output
    scale: Amount = 64.0
    sample_rate: Share = 1.0  # Partial FC
    mask_probability: Share = 0.5
    covering: str = "mask"  # kinds to draw from, separated by spaces
    degrade_probability: Share = 0.0  # blur, relight and misalign the student's view


RecognitionT = TypeVar("RecognitionT", bound=RecognitionSettings)


class RecognitionRecipe(Recipe[RecognitionT], ABC):
    def __init__(self, settings: RecognitionT, job: Job) -> None:
        super().__init__(settings, job)
        self.pretrained = job.init is not None or settings.network is None
        if self.pretrained:
            self.backbone, self._licence = load_backbone(job.init or "sface", settings.dropout)
            self.backbone.frozen_statistics = settings.freeze_statistics
        else:
            self.backbone, self._licence = (
                new_backbone(str(settings.network), settings.dropout),
                "Set by the training data",
            )
        self.network = self.backbone.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        tensors, (start, end) = list(self.backbone.parameters()), settings.trained_layers
        for position, tensor in enumerate(tensors):
            tensor.requires_grad &= start <= position / len(tensors) <= end

        with first_process_first():
            self.faces = MergedFaces(job)
        self.fingerprint = self.faces.digest
        unseen_names = {name for name in set(self.faces.names) if is_held_out(name, settings.held_out)}
        unseen = np.array([name in unseen_names for name in self.faces.names], bool)
        self.photos = np.flatnonzero(~unseen)
        self.labels = np.unique(self.faces.person[self.photos], return_inverse=True)[1]
        if len(set(self.labels.tolist())) < 2:
            raise DataError("The data is too small: training needs two people besides those held out.")
        rng = np.random.default_rng(0)
        self._held_out = HeldOut(self.faces, np.flatnonzero(unseen), lambda index: self.views(index, rng, 1.0))

    def choose(self, step: int, rng: np.random.Generator) -> Ints:
        return rng.choice(
            len(self.photos), self.settings.batch_size, replace=len(self.photos) < self.settings.batch_size
        )

    def load(self, chosen: Ints, rng: np.random.Generator) -> dict[str, np.ndarray]:
        chosen, views = chosen.copy(), []
        for position in range(len(chosen)):
            for _ in range(100):
                try:
                    views.append(self.views(self.photos[chosen[position]], rng, self.settings.mask_probability))
                    break
                except ImageError as error:
                    log.warning("Skipped %s", error)
                    chosen[position] = rng.integers(len(self.photos))
            else:
                raise DataError("Nearly all of the training images are damaged.")
        clean, covered, masked = map(np.stack, zip(*views, strict=True))
        return {"clean": clean, "covered": covered, "masked": masked, "label": self.labels[chosen], "photo": chosen}

    def views(self, index: int, rng: np.random.Generator, probability: float) -> tuple[Pixels, Pixels, bool]:
        """The clean crop, a copy that may be covered, and whether the copy is masked. They share one flip."""
        clean, landmarks = self.faces.read(index)
        covered, masked = clean, self.faces.covering[index] in (Covering.MASK.code, Covering.BOTH.code)
        if self.faces.covering[index] == Covering.NONE.code and rng.random() < probability:
            kind = str(rng.choice(self.settings.covering.split()))
            # Where the photo ended, the crop stays black.
            covered = cover(clean, landmarks, kind, rng) * clean.any(axis=2, keepdims=True)
            masked = kind not in ("sunglasses", "cap")
        if rng.random() < self.settings.degrade_probability:
            covered = augment.roughen(geometry.warp(covered, jitter(rng, complex(56, 56), 0.02, 0.025, 1.0)), rng)
        return (clean[:, ::-1], covered[:, ::-1], masked) if rng.random() < 0.5 else (clean, covered, masked)

    def inputs(self, pixels: Tensor) -> Tensor:
        return to_tensor(pixels.to(self.device), self.backbone.preprocessing)

    def embed(self, pixels: Tensor, masked: Tensor) -> Tensor:
        """Embeddings as the exported model will give them."""
        return torch.cat([self.backbone(self.inputs(part)).float() for part in torch.split(pixels, 32)])

    def class_means(self) -> Tensor:
        """Each person's mean embedding. Random centres would wreck a pretrained network in its first steps."""
        self.backbone.eval()
        with torch.no_grad():
            width = self.backbone(self.inputs(torch.zeros(1, CROP_SIDE, CROP_SIDE, 3))).shape[1]
            means = 0.01 * torch.randn(self.labels.max() + 1, width)
            if not self.pretrained:
                return means
            order = np.argsort(self.labels, kind="stable")
            chosen = order[
                np.arange(len(order)) - np.searchsorted(self.labels[order], self.labels[order]) < _PHOTOS_PER_CENTRE
            ]
            sums, counts = torch.zeros_like(means), torch.zeros(len(means), 1)
            for number, part in enumerate(parts := np.array_split(chosen, len(chosen) // 32 + 1), 1):
                batch = self.load(part, np.random.default_rng(number))
                with self.precision():
                    found = self.backbone(self.inputs(torch.from_numpy(batch["clean"]))).float().cpu()
                labels = torch.from_numpy(batch["label"])
                sums.index_add_(0, labels, found)
                counts.index_add_(0, labels, torch.ones(len(labels), 1))
                self.job.progress("Class centres", number, len(parts))
            return torch.where(counts > 0, sums / counts, means)

    def add_head(self, centres: Tensor) -> None:
        self.local["head"] = ShardedSoftmax(
            functional.normalize(centres) if self.pretrained else centres, self.settings.sample_rate
        )

    def classify(self, features: Tensor, batch: Batch, margin: Callable[[Tensor], Tensor]) -> Classified:
        classified: Classified = self.local["head"](
            gather(features.float()), gather(batch["label"]), margin, self.settings.scale
        )
        return classified

    def validate(self) -> dict[str, float]:
        return self._held_out.validate(self.embed)

    def export(self) -> None:
        out = self.job.out
        card = Card(
            name=out.resolve().name,
            kind="recognizer",
            licence=self._licence,
            commercial_use="non-commercial" not in self._licence,
            description=f"{type(self).__name__} on {len(self.photos)} photos of {self.labels.max() + 1} people.",
            weights=export_onnx(self.backbone, self.inputs(self._held_out.clean[:1]), out / "model.onnx"),
            preprocessing=self.backbone.preprocessing,
            unmasker=self.export_unmasker(),
        )
        save_record(card, out / CARD_FILE)
        self._held_out.calibrate(self.job)

    def export_unmasker(self) -> Weights | None:
        return None

    def bare_photos(self) -> Ints:
        """Positions among the training photos of the faces that a mask can be drawn on."""
        bare = np.flatnonzero(self.faces.covering[self.photos] == Covering.NONE.code)
        if len(set(self.labels[bare].tolist())) < 2:
            raise DataError("This recipe needs bare faces of at least two people.")
        return bare
