"""RetinaFace with MobileNet-0.25 or ResNet-50. Deng et al. 2019; key names as in biubug6's checkpoints."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from sameface.train.networks.backbone import conv_norm

Body = Literal["mobilenet", "resnet50"]


def _unit(inputs: int, outputs: int, kernel: int, slope: float, stride: int = 1, groups: int = 1) -> nn.Sequential:
    return nn.Sequential(*conv_norm(inputs, outputs, kernel, stride, groups), nn.LeakyReLU(slope, inplace=True))


def _separable(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    return nn.Sequential(*_unit(inputs, inputs, 3, 0.1, stride, inputs), *_unit(inputs, outputs, 1, 0.1))


class _MobileNet(nn.Module):
    widths = (64, 128, 256)

    def __init__(self) -> None:
        super().__init__()
        early = ((8, 16, 1), (16, 32, 2), (32, 32, 1), (32, 64, 2), (64, 64, 1))
        self.stage1 = nn.Sequential(_unit(3, 8, 3, 0.1, 2), *(_separable(*shape) for shape in early))
        self.stage2 = nn.Sequential(_separable(64, 128, 2), *(_separable(128, 128, 1) for _ in range(5)))
        self.stage3 = nn.Sequential(_separable(128, 256, 2), _separable(256, 256, 1))

    def forward(self, image: Tensor) -> list[Tensor]:
        fine = self.stage1(image)
        middle = self.stage2(fine)
        return [fine, middle, self.stage3(middle)]


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, inner: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv_norm(inputs, inner, 1)
        self.conv2, self.bn2 = conv_norm(inner, inner, 3, stride)
        self.conv3, self.bn3 = conv_norm(inner, 4 * inner, 1)
        self.downsample = (
            nn.Identity() if inputs == 4 * inner else nn.Sequential(*conv_norm(inputs, 4 * inner, 1, stride))
        )

    def forward(self, x: Tensor) -> Tensor:
        inner = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())).relu()
        return torch.relu(self.bn3(self.conv3(inner)) + self.downsample(x))


def _stage(inputs: int, inner: int, blocks: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        _Bottleneck(inputs, inner, stride), *(_Bottleneck(4 * inner, inner, 1) for _ in range(blocks - 1))
    )


class _ResNet50(nn.Module):
    widths = (512, 1024, 2048)

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv_norm(3, 64, 7, 2)
        self.layer1, self.layer2 = _stage(64, 64, 3, 1), _stage(256, 128, 4, 2)
        self.layer3, self.layer4 = _stage(512, 256, 6, 2), _stage(1024, 512, 3, 2)

    def forward(self, image: Tensor) -> list[Tensor]:
        fine = self.layer2(self.layer1(functional.max_pool2d(self.bn1(self.conv1(image)).relu(), 3, 2, 1)))
        middle = self.layer3(fine)
        return [fine, middle, self.layer4(middle)]


class _Pyramid(nn.Module):
    def __init__(self, widths: tuple[int, int, int], width: int, slope: float) -> None:
        super().__init__()
        self.output1, self.output2, self.output3 = (_unit(inputs, width, 1, slope) for inputs in widths)
        self.merge1, self.merge2 = _unit(width, width, 3, slope), _unit(width, width, 3, slope)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        coarse = self.output3(levels[2])
        middle = self.merge2(self.output2(levels[1]) + functional.interpolate(coarse, scale_factor=2.0))
        return [self.merge1(self.output1(levels[0]) + functional.interpolate(middle, scale_factor=2.0)), middle, coarse]


class _Context(nn.Module):
    def __init__(self, width: int, slope: float) -> None:
        super().__init__()
        quarter = width // 4
        self.conv3X3 = nn.Sequential(*conv_norm(width, width // 2, 3))
        self.conv5X5_1 = _unit(width, quarter, 3, slope)
        self.conv5X5_2 = nn.Sequential(*conv_norm(quarter, quarter, 3))
        self.conv7X7_2 = _unit(quarter, quarter, 3, slope)
        self.conv7x7_3 = nn.Sequential(*conv_norm(quarter, quarter, 3))

    def forward(self, x: Tensor) -> Tensor:
        wide = self.conv5X5_1(x)
        return torch.cat([self.conv3X3(x), self.conv5X5_2(wide), self.conv7x7_3(self.conv7X7_2(wide))], 1).relu()


class _Head(nn.Module):
    def __init__(self, width: int, values: int) -> None:
        super().__init__()
        self.conv1x1, self._values = nn.Conv2d(width, 2 * values, 1), values

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.conv1x1(x).permute(0, 2, 3, 1).reshape(x.shape[0], -1, self._values)
        return out


class RetinaFace(nn.Module):
    """Boxes, classes and landmarks for each anchor. Sides must be multiples of 32."""

    def __init__(self, body: Body) -> None:
        super().__init__()
        self.body: _MobileNet | _ResNet50
        self.body, width, slope = (_MobileNet(), 64, 0.1) if body == "mobilenet" else (_ResNet50(), 256, 0.0)
        self.fpn = _Pyramid(self.body.widths, width, slope)
        self.ssh1, self.ssh2, self.ssh3 = (_Context(width, slope) for _ in range(3))
        self.BboxHead, self.ClassHead, self.LandmarkHead = (
            nn.ModuleList(_Head(width, values) for _ in range(3)) for values in (4, 2, 10)
        )

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        levels = [ssh(x) for ssh, x in zip((self.ssh1, self.ssh2, self.ssh3), self.fpn(self.body(image)), strict=True)]
        boxes, classes, landmarks = (
            torch.cat([head(x) for head, x in zip(heads, levels, strict=True)], 1).float()
            for heads in (self.BboxHead, self.ClassHead, self.LandmarkHead)
        )
        return boxes, classes if self.training else classes.softmax(2), landmarks
