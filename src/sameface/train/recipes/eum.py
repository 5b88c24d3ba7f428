"""The Embedding Unmasking Model on a frozen recogniser, with the self-restrained triplet loss. Boutros et al. 2022."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sameface.errors import SettingError
from sameface.models.cards import Weights
from sameface.parallel import tracked
from sameface.train.losses.masked import self_restrained_triplet_loss
from sameface.train.networks.unmasker import Unmasker
from sameface.train.recipe import Batch, Job
from sameface.train.recognition import RecognitionRecipe, RecognitionSettings
from sameface.train.settings import Amount, Count, Share, Size
from sameface.train.weights import export_onnx
from sameface.types import Ints


class EumSettings(RecognitionSettings, frozen=True):
    batch_size: Size = 256
    learning_rate: Amount = 3e-4
    mask_probability: Share = 1.0
    margin: Amount = 2.0
    masks_per_photo: Count = 2
    start_as_identity: bool = True


class EumRecipe(RecognitionRecipe[EumSettings]):
    settings_type = EumSettings

    def __init__(self, settings: EumSettings, job: Job) -> None:
        super().__init__(settings, job)
        if not self.pretrained:
            raise SettingError("The eum recipe needs a trained recogniser: pass --init, or leave `network` unset.")
        self.backbone.eval().requires_grad_(False)
        # The recogniser never changes, so every photo is embedded once, ahead.
        photos, columns = np.tile(self.bare_photos(), settings.masks_per_photo), []
        parts = np.array_split(photos, len(photos) // 32 + 1)
        for number, part in enumerate(tracked(parts, "Embedding", len(parts), job.progress)):
            batch = super().load(part, np.random.default_rng([settings.seed, number]))
            columns.append((self._unit(batch["covered"]), self._unit(batch["clean"]), batch["label"]))
        self._masked, self._clean, self._person = map(np.concatenate, zip(*columns, strict=True))
        self.network = unmasker = Unmasker(self._clean.shape[1])
        if settings.start_as_identity:
            unmasker.start_as_identity()

    def choose(self, step: int, rng: np.random.Generator) -> Ints:
        anchors, others = rng.integers(len(self._person), size=(2, self.settings.batch_size))
        while (clash := self._person[anchors] == self._person[others]).any():
            others[clash] = rng.integers(len(self._person), size=clash.sum())
        return np.stack([anchors, others])

    def load(self, chosen: Ints, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return {
            "masked": self._masked[chosen[0]],
            "positive": self._clean[chosen[0]],
            "negative": self._clean[chosen[1]],
        }

    def losses(self, network: nn.Module, batch: Batch, step: int) -> dict[str, Tensor]:
        anchor = network(batch["masked"]).float()
        return {
            "triplet": self_restrained_triplet_loss(
                anchor, batch["positive"], batch["negative"], m=self.settings.margin
            )
        }

    def embed(self, pixels: Tensor, masked: Tensor) -> Tensor:
        unit = functional.normalize(super().embed(pixels, masked))
        return torch.where(masked.to(self.device)[:, None], self.network(unit).float(), unit)

    def export_unmasker(self) -> Weights:
        return export_onnx(self.network, torch.from_numpy(self._masked[:1]), self.job.out / "unmasker.onnx")

    def _unit(self, pixels: np.ndarray) -> np.ndarray:
        with self.precision():
            return functional.normalize(self.backbone(self.inputs(torch.from_numpy(pixels))).float()).cpu().numpy()
