"""The networks that conversion to ncnn is measured and tested on. All have random weights."""

import warnings
from pathlib import Path
from typing import Any

from bench.networks import randomized, untrained

NETWORKS = {
    "ResNet-18": "resnet18",
    "ResNet-50": "resnet50",
    "MobileNetV2": "mobilenet_v2",
    "MobileNetV3-L": "mobilenet_v3_large",
    "EfficientNet-B0": "efficientnet_b0",
    "SqueezeNet 1.0": "squeezenet1_0",
    "ShuffleNetV2": "shufflenet_v2_x1_0",
    "RegNetY-400MF": "regnet_y_400mf",
    "ConvNeXt-T": "convnext_tiny",
    "ViT-S/16": "vit_small_patch16_224",
    "YOLOv8n-style": "detector",
}
SHAPE = (1, 3, 224, 224)


def _network(name: str) -> Any:
    import timm
    import torch

    from bench.detector import Detector

    torch.manual_seed(0)
    if name == "detector":
        return randomized(Detector())
    return randomized(timm.create_model(name)) if name.startswith("vit") else untrained(name)


def write_network(name: str, path: Path, **options: Any) -> None:
    """As PyTorch's own exporter writes it, with these options."""
    import torch

    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        example = (torch.randn(SHAPE),)
        torch.onnx.export(
            _network(name),
            example,
            path,
            input_names=["x"],
            opset_version=17,
            dynamo=False,
            **options,
        )
