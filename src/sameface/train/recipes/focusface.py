"""FocusFace: an identity head and a mask head, with each photo seen bare and masked. Neto et al. 2021."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sameface.geometry import CROP_SIDE
from sameface.train.losses.margins import arcface
from sameface.train.losses.masked import contrastive_loss
from sameface.train.networks.backbone import Backbone, conv_norm
from sameface.train.recipe import Batch, Job
from sameface.train.recognition import RecognitionRecipe, RecognitionSettings
from sameface.train.settings import Share, Size
from sameface.types import Ints


class FocusFaceSettings(RecognitionSettings, frozen=True):
    batch_size: Size = 8  # each goes through twice
    mask_probability: Share = 1.0


class _TwoHeads(nn.Module):
    def __init__(self, backbone: Backbone, channels: int, side: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.mask_head = nn.Sequential(
            *conv_norm(channels, 32, side, padding=0), nn.ReLU6(), nn.Flatten(), nn.Linear(32, 2)
        )

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        embedding, feature_map = self.backbone.describe(image)
        return embedding.float(), self.mask_head(feature_map).float()


class FocusFaceRecipe(RecognitionRecipe[FocusFaceSettings]):
    settings_type = FocusFaceSettings

    def __init__(self, settings: FocusFaceSettings, job: Job) -> None:
        super().__init__(settings, job)
        self.add_head(self.class_means())
        _, channels, side, _ = self.backbone.describe(self.inputs(torch.zeros(1, CROP_SIDE, CROP_SIDE, 3)))[1].shape
        self.network = _TwoHeads(self.backbone, channels, side)
        self._bare = self.bare_photos()

    def choose(self, step: int, rng: np.random.Generator) -> Ints:
        return rng.choice(self._bare, self.settings.batch_size)

    def losses(self, network: nn.Module, batch: Batch, step: int) -> dict[str, Tensor]:
        embeddings, logits = network(self.inputs(torch.cat([batch["clean"], batch["covered"]])))
        is_masked = torch.cat([torch.zeros_like(batch["masked"]), batch["masked"]])
        return {
            "arcface": self.classify(embeddings, {"label": batch["label"].repeat(2)}, arcface).loss,
            "mask": 0.1 * functional.cross_entropy(logits, is_masked.long()),
            "contrastive": contrastive_loss(*embeddings.chunk(2)),
        }
