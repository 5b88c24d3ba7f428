"""Losses that tie a masked face to its bare self."""

from torch import Tensor
from torch.nn import functional


def distillation_loss(student: Tensor, teacher: Tensor) -> Tensor:
    """MaskInv: squared error between unit embeddings, averaged over batch and dimensions. Huber et al. 2021."""
    return functional.mse_loss(functional.normalize(student), functional.normalize(teacher).detach())


def contrastive_loss(bare: Tensor, masked: Tensor) -> Tensor:
    """FocusFace: on embeddings before normalisation, with gradient to both. Neto et al. 2021."""
    return functional.mse_loss(bare, masked) / 3


def self_restrained_triplet_loss(anchor: Tensor, positive: Tensor, negative: Tensor, *, m: float = 2.0) -> Tensor:
    """Stops pushing negatives away once they are as far as bare strangers are. Boutros et al. 2022."""
    d1, d2, d3 = ((a - b).square().sum(1) for a, b in ((anchor, positive), (anchor, negative), (positive, negative)))
    limit = d3.mean().detach()
    return (d1 - d2.where(d2.mean() < limit, limit) + m).relu().mean()
