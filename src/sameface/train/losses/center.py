"""Center loss. Wen et al. 2016."""

import torch
from torch import Tensor, nn


class CenterLoss(nn.Module):
    """Centres follow the paper's own update rule, not the optimiser."""

    centres: Tensor

    def __init__(self, centres: Tensor, *, weight: float = 0.008, alpha: float = 0.1) -> None:
        super().__init__()
        self.register_buffer("centres", centres.clone())
        self._weight, self._alpha = weight, alpha

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        offsets = features - self.centres[labels]
        counts = (labels[:, None] == labels[None, :]).sum(1, keepdim=True)
        with torch.no_grad():
            self.centres.index_add_(0, labels, self._alpha * offsets / (1 + counts))
        return self._weight / 2 * offsets.square().sum(1).mean()
