"""A detector built as YOLOv8n is, with its boxes decoded in the graph, and random weights."""

import torch
from torch import Tensor, nn

BINS = 16
CLASSES = 80


def unit(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU())


class SplitStage(nn.Module):
    """Half of the channels go through bottlenecks, and every step's result is kept."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, adds: bool = False) -> None:
        super().__init__()
        half = outputs // 2
        self.adds = adds
        self.enter, self.leave = unit(inputs, outputs), unit((2 + depth) * half, outputs)
        self.steps = nn.ModuleList(
            nn.Sequential(unit(half, half, 3), unit(half, half, 3)) for _ in range(depth)
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.enter(x).chunk(2, 1))
        for step in self.steps:
            parts.append(parts[-1] + step(parts[-1]) if self.adds else step(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class PoolPyramid(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter, self.leave = unit(width, width // 2), unit(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.enter(x)]
        for _ in range(3):
            parts.append(nn.functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.leave(torch.cat(parts, 1))


class Head(nn.Module):
    def __init__(self, width: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.sides, self.scores = (
            nn.Sequential(unit(width, n, 3), unit(n, n, 3), nn.Conv2d(n, n, 1))
            for n in (4 * BINS, CLASSES)
        )
        self.expectation = nn.Conv2d(BINS, 1, 1, bias=False)
        self.expectation.weight.data = torch.arange(float(BINS)).view(1, BINS, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        batch, _, height, width = x.shape
        bins = self.sides(x).view(batch, 4, BINS, -1).transpose(1, 2).softmax(1)
        before, after = self.expectation(bins).view(batch, 4, -1).chunk(2, 1)
        rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
        centres = torch.stack([columns, rows]).view(1, 2, -1) + 0.5
        boxes = torch.cat([centres + (after - before) / 2, before + after], 1) * self.stride
        return torch.cat([boxes, self.scores(x).flatten(2).sigmoid()], 1)


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def down(width: int, depth: int) -> nn.Module:
            return nn.Sequential(
                unit(width // 2, width, 3, 2), SplitStage(width, width, depth, True)
            )

        self.fine = nn.Sequential(unit(3, 16, 3, 2), down(32, 1), down(64, 2))
        self.middle = down(128, 2)
        self.coarse = nn.Sequential(down(256, 1), PoolPyramid(256))
        self.up = nn.Upsample(scale_factor=2)
        widths = [(384, 128), (192, 64), (192, 128), (384, 256)]
        self.mixes = nn.ModuleList(SplitStage(*each) for each in widths)
        self.downs = nn.ModuleList(unit(width, width, 3, 2) for width in (64, 128))
        self.heads = nn.ModuleList(Head(8 * stride, stride) for stride in (8, 16, 32))

    def forward(self, x: Tensor) -> Tensor:
        fine = self.fine(x)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        middle = self.mixes[0](torch.cat([self.up(coarse), middle], 1))
        fine = self.mixes[1](torch.cat([self.up(middle), fine], 1))
        middle = self.mixes[2](torch.cat([self.downs[0](fine), middle], 1))
        coarse = self.mixes[3](torch.cat([self.downs[1](middle), coarse], 1))
        levels = zip(self.heads, (fine, middle, coarse), strict=True)
        return torch.cat([head(level) for head, level in levels], 2)
