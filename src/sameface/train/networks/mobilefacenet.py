"""MobileFaceNet at arcface_torch's double width. Chen et al. 2018."""

from torch import Tensor, nn

from sameface.train.networks.backbone import Backbone, conv_norm


class _Layers(nn.Module):
    """A sequence under the key `layers`, which is how the published checkpoints nest everything."""

    def __init__(self, *modules: nn.Module, residual: bool = False) -> None:
        super().__init__()
        self.layers, self.residual = nn.Sequential(*modules), residual

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.layers(x)
        return x + out if self.residual else out


def _activated(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> _Layers:
    return _Layers(*conv_norm(inputs, outputs, kernel, stride, groups), nn.PReLU(outputs))


def _bottleneck(inputs: int, inner: int, outputs: int, stride: int) -> _Layers:
    expand, depthwise = _activated(inputs, inner, 1), _activated(inner, inner, 3, stride, inner)
    return _Layers(expand, depthwise, _Layers(*conv_norm(inner, outputs, 1)), residual=stride == 1)


class MobileFaceNet(Backbone):
    def __init__(self) -> None:
        super().__init__()
        layers = [_activated(3, 128, 3, 2), _activated(128, 128, 3, groups=64)]
        for inputs, inner, outputs, repeats in ((128, 128, 128, 4), (128, 256, 256, 6), (256, 512, 256, 2)):
            layers.append(_bottleneck(inputs, inner, outputs, 2))
            layers.append(_Layers(*(_bottleneck(outputs, outputs, outputs, 1) for _ in range(repeats))))
        self.layers = nn.Sequential(*layers)
        self.conv_sep = _activated(256, 512, 1)
        pool = _Layers(*conv_norm(512, 512, 7, groups=512, padding=0))
        self.features = _Layers(pool, nn.Flatten(), nn.Linear(512, 512, bias=False), nn.BatchNorm1d(512))

    def describe(self, image: Tensor) -> tuple[Tensor, Tensor]:
        x = self.conv_sep(self.layers(image))
        return self.features(x), x
