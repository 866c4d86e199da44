"""Kinds of network that no library here has: a text reader, style transfer, and YOLO with NMS."""

from collections.abc import Callable
from itertools import pairwise

import torch
import torchvision
import transformers
from torch import Tensor, nn

from bench.detector import Detector
from bench.unet import UNet


class TextReader(nn.Module):
    """A CRNN: convolutions down to one row, and two bidirectional LSTMs along it."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        widths = [3, 64, 128, 256, 256, 512]
        for index, (before, after) in enumerate(pairwise(widths)):
            layers += [nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU()]
            layers.append(nn.MaxPool2d((2, 2 if index < 2 else 1)))
        self.features = nn.Sequential(*layers)
        self.lstm = nn.LSTM(512, 256, num_layers=2, bidirectional=True)
        self.letters = nn.Linear(512, 37)

    def forward(self, x: Tensor) -> Tensor:
        columns = self.features(x).mean(2).permute(2, 0, 1)
        return self.letters(self.lstm(columns)[0]).log_softmax(-1)


def _stage(before: int, after: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.ReflectionPad2d(kernel // 2),
        nn.Conv2d(before, after, kernel, stride),
        nn.InstanceNorm2d(after, affine=True),
        nn.ReLU(),
    )


class StyleTransfer(nn.Module):
    """Johnson's network: reflected padding, instance norms, and both ways of enlarging."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.Sequential(_stage(3, 32, 9), _stage(32, 64, 3, 2), _stage(64, 128, 3, 2))
        self.blocks = nn.ModuleList(
            nn.Sequential(_stage(128, 128), _stage(128, 128)[:-1]) for _ in range(5)
        )
        self.up = nn.Sequential(
            nn.ConvTranspose2d(128, 64, 3, 2, 1, 1),
            nn.InstanceNorm2d(64, affine=True),
            nn.ReLU(),
            nn.Upsample(scale_factor=2),
            _stage(64, 32),
            _stage(32, 3, 9)[:2],
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        for block in self.blocks:
            x = x + block(x)
        return self.up(x)


class DetectorWithNms(Detector):
    """Rows of a box, a score and a class, for the first image."""

    def forward(self, x: Tensor) -> Tensor:
        table = super().forward(x)[0].T
        scores, classes = table[:, 4:].max(1)
        scores, best = scores.topk(100)
        boxes = torchvision.ops.box_convert(table[best, :4], "cxcywh", "xyxy")
        rows = torch.cat([boxes, scores[:, None], classes[best, None].float()], 1)
        return rows[torchvision.ops.nms(boxes, scores, 0.45)]


def _segformer() -> nn.Module:
    config = transformers.SegformerConfig(num_labels=150)
    return transformers.SegformerForSemanticSegmentation(config)


def _whisper_encoder() -> nn.Module:
    sizes = {"d_model": 384, "encoder_layers": 4, "encoder_attention_heads": 6}
    config = transformers.WhisperConfig(decoder_layers=0, encoder_ffn_dim=1536, **sizes)
    encoder: nn.Module = transformers.WhisperModel(config).encoder
    return encoder


BY_NAME: dict[str, Callable[[], nn.Module]] = {
    "crnn": TextReader,
    "detector": Detector,
    "segformer": _segformer,
    "style": StyleTransfer,
    "unet": UNet,
    "whisper": _whisper_encoder,
}
