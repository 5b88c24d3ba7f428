"""IResNet, the ArcFace backbone. Deng et al. 2019."""

from torch import Tensor, nn

from sameface.train.networks.backbone import Backbone, conv_norm

BLOCKS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 14, 3), 100: (3, 13, 30, 3), 140: (3, 15, 48, 3)}


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.bn1 = nn.BatchNorm2d(inputs)
        self.conv1, self.bn2 = conv_norm(inputs, outputs, 3)
        self.prelu = nn.PReLU(outputs)
        self.conv2, self.bn3 = conv_norm(outputs, outputs, 3, stride)
        self.downsample = nn.Sequential(*conv_norm(inputs, outputs, 1, stride)) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.bn3(self.conv2(self.prelu(self.bn2(self.conv1(self.bn1(x)))))) + self.downsample(x)
        return out


def _stage(inputs: int, outputs: int, blocks: int) -> nn.Sequential:
    return nn.Sequential(_Block(inputs, outputs, 2), *(_Block(outputs, outputs, 1) for _ in range(blocks - 1)))


class IResNet(Backbone):
    """A dropout of 0 gives the BN-FC-BN output, and 0.4 the DFW paper's BN-Dropout-FC-BN."""

    def __init__(self, depth: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv_norm(3, 64, 3)
        self.prelu = nn.PReLU(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = map(
            _stage, (64, 64, 128, 256), (64, 128, 256, 512), BLOCKS[depth]
        )
        self.bn2 = nn.BatchNorm2d(512)
        self.dropout = nn.Dropout(dropout)
        self.fc = nn.Linear(512 * 7 * 7, 512)
        self.features = nn.BatchNorm1d(512)
        self.features.weight.requires_grad = False
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.normal_(module.weight, 0, 0.1)

    def describe(self, image: Tensor) -> tuple[Tensor, Tensor]:
        x = self.prelu(self.bn1(self.conv1(image)))
        x = self.bn2(self.layer4(self.layer3(self.layer2(self.layer1(x)))))
        return self.features(self.fc(self.dropout(x.flatten(1)))), x
