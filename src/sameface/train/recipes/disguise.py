"""ArcFace with intra and inter losses, hard batches and adaptive sampling. Deng and Zafeiriou 2019."""

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from sameface.train.distributed import gather
from sameface.train.head import shared
from sameface.train.losses.margins import arcface
from sameface.train.losses.pairs import intra_inter_loss
from sameface.train.recipe import Batch, Job
from sameface.train.recognition import RecognitionRecipe, RecognitionSettings
from sameface.train.samplers import AdaptiveWeights, SimilarPeople
from sameface.train.settings import Amount, Share, Size
from sameface.types import Ints


class DisguiseSettings(RecognitionSettings, frozen=True):
    covering: str = "mask sunglasses"
    intra: bool = True
    inter: bool = True
    theta: Share = 0.3
    xi: Share = 0.1
    pair_weight: Amount = 1.0
    photos_per_person: Size = 4
    adaptive: bool = True
    adaptive_from: Share = 0.0  # of the run; a network that starts afresh must first classify most photos
    noise_cosine: Share = 0.1


class DisguiseRecipe(RecognitionRecipe[DisguiseSettings]):
    settings_type = DisguiseSettings

    def __init__(self, settings: DisguiseSettings, job: Job) -> None:
        super().__init__(settings, job)
        means = self.class_means()
        self.add_head(means)
        self.local["weights"] = self._weights = AdaptiveWeights(len(self.photos), settings.noise_cosine)
        self.local["people"] = self._people = SimilarPeople(self.labels, self.faces.covering[self.photos], means)

    def choose(self, step: int, rng: np.random.Generator) -> Ints:
        weights, size = self._weights.weights.cpu().numpy().astype(float), self.settings.batch_size
        if self.settings.intra or self.settings.inter:
            return self._people.draw(rng, weights, size, self.settings.photos_per_person)
        return rng.choice(len(weights), size, p=weights / weights.sum())

    def losses(self, network: nn.Module, batch: Batch, step: int) -> dict[str, Tensor]:
        settings, features = self.settings, network(self.inputs(batch["covered"])).float()
        classified = self.classify(features, batch, arcface)
        unit, labels = functional.normalize(gather(features)), gather(batch["label"])
        self._people.follow(unit, labels)
        if settings.adaptive and step >= settings.adaptive_from * settings.steps:
            self._weights.update(gather(batch["photo"]), classified.correct, classified.cosine)
        pairs = intra_inter_loss(
            unit, labels, theta=settings.theta, xi=settings.xi, intra=settings.intra, inter=settings.inter
        )
        return {"arcface": classified.loss, "pairs": settings.pair_weight * shared(pairs)}
