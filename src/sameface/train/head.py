"""Class centres and the softmax over them, sharded between processes. Partial FC: An et al. 2022."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn import functional

from sameface.train.distributed import rank, reduce, total, world_size


class Classified(NamedTuple):
    loss: Tensor
    cosine: Tensor  # of each sample to its own centre
    correct: Tensor  # whether that centre is the nearest, with no margin


class ShardedSoftmax(nn.Module):
    """Class c lives on process c % world_size. Every process passes the whole, gathered batch."""

    def __init__(self, centres: Tensor, sample_rate: float = 1.0) -> None:
        super().__init__()
        self.centres = nn.Parameter(centres[rank() :: world_size()].clone())
        self._sample_rate = sample_rate

    def forward(
        self, features: Tensor, labels: Tensor, margin: Callable[[Tensor], Tensor], scale: float | None
    ) -> Classified:
        """With no `scale` the feature's own length is used, as in SphereFace and a plain softmax."""
        own = (labels % world_size() == rank()).nonzero()[:, 0]
        centres, column = self._sample(labels[own] // world_size())
        # Autocast would round cosines to three digits, which the scale then multiplies by 64.
        with torch.autocast(features.device.type, enabled=False):
            cosines = functional.normalize(features) @ functional.normalize(centres).T
            target = cosines[own, column]
            logits = cosines.index_put((own, column), margin(target))
            logits = logits * (features.norm(dim=1, keepdim=True) if scale is None else scale)
            highest = reduce(logits.amax(1), dist.ReduceOp.MAX)
            spread = total((logits - highest[:, None]).exp().sum(1))
            chosen = total(torch.zeros_like(spread).index_put((own,), logits[own, column]))
            cosine = reduce(torch.zeros_like(spread).index_put((own,), target))
            nearest = reduce(cosines.amax(1), dist.ReduceOp.MAX)
        return Classified((spread.log() + highest - chosen).mean(), cosine, cosine >= nearest)

    def _sample(self, classes: Tensor) -> tuple[Tensor, Tensor]:
        """The batch's classes and random others up to the quota, with the labels renumbered."""
        if self._sample_rate >= 1:
            return self.centres, classes
        priority = torch.rand(len(self.centres), device=classes.device).index_fill(0, classes, 2)
        quota = max(int(self._sample_rate * len(self.centres)), int((priority > 1).sum()), 1)
        kept = priority.topk(quota).indices.sort().values
        return self.centres[kept], torch.searchsorted(kept, classes)


def shared(loss: Tensor) -> Tensor:
    """For a loss that every process computes whole from the gathered batch, so that it counts once."""
    return loss / world_size() + loss.detach() * (1 - 1 / world_size())
