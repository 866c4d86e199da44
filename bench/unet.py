"""The usual U-Net: four halvings, transposed convolutions on the way up, and random weights."""

import torch
from torch import Tensor, nn

WIDTHS = (32, 64, 128, 256)
CLASSES = 2


def stage(inputs: int, outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for width in (inputs, outputs):
        convolution = nn.Conv2d(width, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.downs = nn.ModuleList(map(stage, (3, *WIDTHS), WIDTHS))
        self.bottom = stage(WIDTHS[-1], 2 * WIDTHS[-1])
        self.doublings = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, 2) for n in WIDTHS[::-1])
        self.ups = nn.ModuleList(stage(2 * n, n) for n in WIDTHS[::-1])
        self.head = nn.Conv2d(WIDTHS[0], CLASSES, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.downs:
            skips.append(down(x))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for doubling, up in zip(self.doublings, self.ups, strict=True):
            x = up(torch.cat([doubling(x), skips.pop()], 1))
        return self.head(x)
