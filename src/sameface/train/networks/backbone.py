"""What every recogniser network gives the recipes."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from sameface.models.cards import Preprocessing

ARCFACE_PREPROCESSING = Preprocessing(mean=(127.5, 127.5, 127.5), std=127.5)


class Backbone(nn.Module, ABC):
    preprocessing = ARCFACE_PREPROCESSING
    # Small batches of few people would drag a pretrained network's statistics away.
    frozen_statistics = False

    @abstractmethod
    def describe(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The embedding before normalisation, and the last feature map."""

    def forward(self, image: Tensor) -> Tensor:
        return self.describe(image)[0]

    def train(self, mode: bool = True) -> "Backbone":
        return super().train(mode and not self.frozen_statistics)


def conv_norm(
    inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1, padding: int | None = None
) -> list[nn.Module]:
    padding = kernel // 2 if padding is None else padding
    return [nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False), nn.BatchNorm2d(outputs)]
