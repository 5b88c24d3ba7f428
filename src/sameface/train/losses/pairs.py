"""Losses on the pairs within a batch."""

import torch
from torch import Tensor


def intra_inter_loss(
    unit: Tensor, labels: Tensor, *, theta: float = 0.3, xi: float = 0.1, intra: bool = True, inter: bool = True
) -> Tensor:
    """Pair hinge on unit embeddings, added to ArcFace. Deng and Zafeiriou 2019, eq. 3.

    The divisor counts all pairs either way, so intra and inter add up to the full loss.
    """
    if len(unit) < 2:
        raise ValueError(f"A pair loss needs at least 2 embeddings, got {len(unit)}.")
    same = labels[:, None] == labels[None, :]
    hinge = (xi + torch.where(same, 1.0, -1.0) * (theta - unit @ unit.T)).relu()
    counted = torch.where(same, intra, inter) & ~torch.eye(len(unit), dtype=torch.bool, device=unit.device)
    return (hinge * counted).sum() / (len(unit) ** 2 - len(unit))


def marginal_loss(unit: Tensor, labels: Tensor, *, theta: float = 1.2, xi: float = 0.3) -> Tensor:
    """The same hinge on squared distances, which are 2 - 2 cos. Deng et al. 2017."""
    return 2 * intra_inter_loss(unit, labels, theta=1 - theta / 2, xi=xi / 2)
