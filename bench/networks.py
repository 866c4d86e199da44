"""The models that inference is measured on, exported by ferry into a cache."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ferry

RESNET18 = "timm:resnet18.a1_in1k"
IMAGE = (2, 3, 224, 224)

Shape = tuple[int, ...]


def untrained(architecture: str) -> Any:
    """A network of torchvision's or of ours, with random weights and realistic activations."""
    import torch
    import torchvision

    from bench.detector import Detector
    from bench.unet import UNet

    torch.manual_seed(0)
    ours = {"detector": Detector, "unet": UNet}.get(architecture)
    return randomized(ours() if ours else torchvision.models.get_model(architecture))


def randomized(net: Any, example: Shape = IMAGE) -> Any:
    import torch

    # At their initial values, biases, norm weights and layer scales would hide a wrong layer.
    for parameter in net.parameters():
        if parameter.squeeze().ndim == 1:
            parameter.data += 0.1 * torch.randn_like(parameter)
    for module in net.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        net.train()(torch.randn(example))
    return net.eval()


def _export(source: str, path: Path, shapes: Any, example: Shape = IMAGE) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if ":" in source:
        ferry.export(source, path, shapes=shapes)
    else:
        import torch

        ferry.export(untrained(source), torch.randn(example), path, shapes=shapes)


def exported(cache: Path, source: str, free_size: bool = False) -> Path:
    """`source` is one that `ferry export` takes, or an architecture to leave untrained."""
    name = source.replace(":", "-").replace("/", "-") + ("-free" if free_size else "")
    path = cache / "inference" / f"{name}.onnx"
    if not path.exists():
        _export(source, path, {"input": ("batch", 3, "height", "width")} if free_size else {})
    return path


@dataclass(frozen=True)
class Network:
    name: str
    title: str
    source: str
    shape: Shape = (1, *IMAGE[1:])  # Of every input.
    has_attention: bool = False

    def fixed(self, cache: Path) -> Path:
        """Exported and simplified with every axis fixed, which is what suits each engine best."""
        path = cache / "inference" / self.name / "fp32.onnx"
        if path.exists():
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        if len(self.shape) == 4 and self.shape[1:] != IMAGE[1:]:
            original = path.with_name("exported.onnx")
            _export(self.source, original, [",".join(map(str, self.shape))], self.shape)
        else:
            original = exported(cache, self.source)
        shapes = {each["name"]: self.shape for each in ferry.inspect(original).inputs}
        ferry.simplify(original, path, shapes=shapes)
        return path


# Those that ferry's kernels were tuned on.
TUNED = [
    Network("resnet18", "ResNet-18", RESNET18),
    Network("resnet50", "ResNet-50", "timm:resnet50.a1_in1k"),
    Network("squeezenet", "SqueezeNet 1.0", "squeezenet1_0"),
    Network("mobilenet2", "MobileNetV2", "mobilenet_v2"),
    Network("mobilenet3", "MobileNetV3-L", "mobilenet_v3_large"),
    Network("efficientnet", "EfficientNet-B0", "efficientnet_b0"),
    Network("convnext", "ConvNeXt-T", "convnext_tiny"),
    Network("vit", "ViT-B/16", "hf:google/vit-base-patch16-224", has_attention=True),
    Network("bert", "BERT, 128 tokens", "hf:google-bert/bert-base-uncased", (1, 128), True),
]
OTHERS = [
    Network("densenet", "DenseNet-121", "densenet121"),
    Network("regnet", "RegNetY-400MF", "regnet_y_400mf"),
    Network("shufflenet", "ShuffleNetV2", "shufflenet_v2_x1_0"),
    Network("unet", "U-Net, 256x256", "unet", (1, 3, 256, 256)),
    Network("detr", "DETR, 480x640", "hf:facebook/detr-resnet-50", (1, 3, 480, 640), True),
    Network("yolo", "YOLOv8n-style, 640x640", "detector", (1, 3, 640, 640)),
]
