"""The aligner: every cell of a 10x10 map votes on where each landmark is, so visible parts outvote hidden ones."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sameface.models.aligner import SIDE

_STRIDE = 8


def _unit(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class AlignerNetwork(nn.Module):
    """Gives five points, logits for mouth covered, eyes covered and upright, and the log of the blur."""

    centres: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_unit(3, 16, 2), _unit(16, 32, 2), _unit(32, 32), _unit(32, 64, 2), _unit(64, 64))
        self.coarse = nn.Sequential(_unit(64, 96, 2), _unit(96, 96), _unit(96, 96))
        self.context = nn.Sequential(_unit(96, 16, kernel=1), nn.Flatten(), nn.Linear(400, 96), nn.ReLU())
        self.lateral = _unit(96, 64, kernel=1)
        self.mix = _unit(64, 64)
        self.votes = nn.Conv2d(64, 15, 1)
        self.attributes = nn.Sequential(nn.Linear(96 + 96 + 64, 64), nn.ReLU(), nn.Linear(64, 4))
        steps = (torch.arange(SIDE // _STRIDE) + 0.5) * _STRIDE
        self.register_buffer("centres", torch.stack(torch.meshgrid(steps, steps, indexing="xy")).flatten(1))

    def forward(self, image: Tensor) -> Tensor:
        fine = self.fine(image)
        coarse = self.coarse(fine)
        context = self.context(coarse)
        above = functional.interpolate(self.lateral(coarse + context[:, :, None, None]), scale_factor=2.0)
        mixed = self.mix(fine + above)
        summary = torch.cat([context, coarse.mean((2, 3)), fine.mean((2, 3))], 1)
        with torch.autocast(image.device.type, enabled=False):  # bfloat16 cannot hold a tenth of a pixel
            votes = self.votes(mixed.float()).reshape(len(image), 5, 3, -1)
            points = ((self.centres + _STRIDE * votes[:, :, :2]) * votes[:, :, 2:].softmax(3)).sum(3)
            return torch.cat([points.flatten(1), self.attributes(summary.float())], 1)
