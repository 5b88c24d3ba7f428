"""The DFW paper's two ways of choosing what to learn from."""

import numpy as np
import torch
from torch import Tensor, nn

from sameface.types import Ints


class AdaptiveWeights(nn.Module):
    """A sampling weight for each photo: lower once learnt, higher while wrong, and cut when it looks mislabelled.

    The paper gives the rule but no factors, so these are ours.
    """

    weights: Tensor
    FLOOR, CEILING, NOISE_WEIGHT = 0.1, 4.0, 0.01

    def __init__(self, photos: int, noise_cosine: float) -> None:
        super().__init__()
        self.register_buffer("weights", torch.ones(photos))
        self._noise_cosine = noise_cosine

    def update(self, photos: Tensor, correct: Tensor, cosine: Tensor) -> None:
        moved = (self.weights[photos] * torch.where(correct, 0.7, 2.0)).clamp(self.FLOOR, self.CEILING)
        self.weights[photos] = moved.masked_fill(cosine < self._noise_cosine, self.NOISE_WEIGHT)


class SimilarPeople(nn.Module):
    """Batches of one person and those most like them, with photos spread over each person's looks."""

    centres: Tensor

    def __init__(self, person: Ints, looks: Ints, centres: Tensor) -> None:
        super().__init__()
        self.register_buffer("centres", nn.functional.normalize(centres))
        order = np.argsort(person, kind="stable")
        self._photos = np.split(order, np.flatnonzero(np.diff(person[order])) + 1)
        self._person, self._looks = person, looks

    def follow(self, unit: Tensor, people: Tensor) -> None:
        """Centres track training by a running mean, which spares embedding the whole set again."""
        self.centres.index_add_(0, people, 0.05 * unit.detach().to(self.centres.dtype))
        self.centres[people] = nn.functional.normalize(self.centres[people])

    def draw(self, rng: np.random.Generator, weights: np.ndarray, size: int, each: int) -> Ints:
        first = int(self._person[rng.choice(len(weights), p=weights / weights.sum())])
        likeness = self.centres @ self.centres[first]
        likeness[first] = 2
        nearest = likeness.topk(min(-(-size // each), len(likeness))).indices.tolist()
        return np.resize(np.concatenate([self._diverse(rng, self._photos[p], weights, each) for p in nearest]), size)

    def _diverse(self, rng: np.random.Generator, photos: Ints, weights: np.ndarray, count: int) -> Ints:
        """Without replacement, each look as likely as any other, cycling when there are too few."""
        looks = self._looks[photos]
        chances = weights[photos] / np.bincount(looks)[looks]
        return np.resize(rng.choice(photos, min(count, len(photos)), replace=False, p=chances / chances.sum()), count)
