"""The Embedding Unmasking Model. Boutros et al. 2022."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_SLOPE = 0.2


class Unmasker(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.fc1, self.fc2, self.fc3, self.fc4 = (nn.Linear(width, width) for _ in range(4))
        self.bn1, self.bn2, self.bn3, self.bn4 = (nn.BatchNorm1d(width) for _ in range(4))

    def start_as_identity(self) -> None:
        """With few people there is too little data to learn even the identity, which has no residual path here."""
        for linear, norm in ((self.fc1, self.bn1), (self.fc2, self.bn2), (self.fc3, self.bn3), (self.fc4, self.bn4)):
            nn.init.eye_(linear.weight)
            nn.init.zeros_(linear.bias)
            if norm is not self.bn4:
                torch.nn.init.constant_(norm.bias, 2.0)  # keeps most values on the linear side

    def forward(self, embedding: Tensor) -> Tensor:
        x = embedding
        for linear, norm in ((self.fc1, self.bn1), (self.fc2, self.bn2), (self.fc3, self.bn3)):
            x = functional.leaky_relu(norm(linear(x)), _SLOPE)
        return functional.normalize(self.bn4(self.fc4(x)))
