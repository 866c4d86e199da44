"""The models that inference is measured on, exported by ferry into a cache."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ferry

RESNET18 = "timm:resnet18.a1_in1k"
IMAGE = (2, 3, 224, 224)

Shape = tuple[int, ...]


def untrained(architecture: str, example: Shape = IMAGE) -> Any:
    """A network of torchvision's, of timm's or of ours, with random weights and realistic
    activations."""
    import timm
    import torch
    import torchvision

    from bench import zoo_networks

    torch.manual_seed(0)
    if architecture in zoo_networks.BY_NAME:
        net = zoo_networks.BY_NAME[architecture]()
    elif architecture.startswith("timm/"):
        net = timm.create_model(architecture.removeprefix("timm/"), exportable=True)
        for weight in net.parameters():  # Some heads start at zero, and would hide any error.
            if weight.squeeze().ndim > 1 and not weight.any():
                weight.data.normal_(std=0.02)
    else:
        net = torchvision.models.get_model(architecture)
    return randomized(net, (2, *example[1:]))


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


def _trace(architecture: str, path: Path, shape: Shape) -> None:
    import torch

    net = untrained(architecture, shape)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        example = (torch.randn(shape),)
        torch.onnx.export(net, example, path, input_names=["input"], opset_version=17, dynamo=False)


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
    is_traced: bool = False  # By PyTorch's older exporter, which takes a tenth of the time.

    def fixed(self, cache: Path) -> Path:
        """Exported and simplified with every axis fixed, which is what suits each engine best."""
        path = cache / "inference" / self.name / "fp32.onnx"
        if path.exists():
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.is_traced:
            original = path.with_name("exported.onnx")
            _trace(self.source, original, self.shape)
        elif len(self.shape) == 4 and self.shape[1:] != IMAGE[1:]:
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
MINILM = Network(
    "minilm", "MiniLM, 128 tokens", "hf:sentence-transformers/all-MiniLM-L6-v2", (1, 128), True
)
OTHERS = [
    Network("densenet", "DenseNet-121", "densenet121"),
    Network("regnet", "RegNetY-400MF", "regnet_y_400mf"),
    Network("shufflenet", "ShuffleNetV2", "shufflenet_v2_x1_0"),
    Network("unet", "U-Net, 256x256", "unet", (1, 3, 256, 256)),
    Network("detr", "DETR, 480x640", "hf:facebook/detr-resnet-50", (1, 3, 480, 640), True),
    Network("yolo", "YOLOv8n-style, 640x640", "detector", (1, 3, 640, 640)),
]


def _traced(name: str, title: str, source: str, *shape: int, attends: bool = False) -> Network:
    return Network(name, title, source, (1, *(shape or IMAGE[1:])), attends, is_traced=True)


def _others(*names: str) -> list[Network]:
    return [network for network in OTHERS if network.name in names]


# Half of the zoo was profiled and tuned on. The other half was only timed.
ZOO_TUNED = [
    *_others("densenet", "regnet", "unet", "yolo"),
    _traced("resnext", "ResNeXt-50", "resnext50_32x4d"),
    _traced("inception", "Inception-v3, 299x299", "timm/inception_v3", 3, 299, 299),
    _traced("hrnet", "HRNet-W18-small", "timm/hrnet_w18_small_v2"),
    _traced("convnext2", "ConvNeXt-V2-Atto", "timm/convnextv2_atto"),
    _traced("efficientvit", "EfficientViT-B1", "timm/efficientvit_b1"),
    _traced("style", "Style transfer, 256x256", "style", 3, 256, 256),
    _traced("crnn", "CRNN, 32x256", "crnn", 3, 32, 256),
    _traced("whisper", "Whisper-tiny's encoder", "whisper", 80, 3000, attends=True),
]
ZOO_UNTUNED = [
    *_others("shufflenet", "detr"),
    _traced("segformer", "SegFormer-B0, 256x256", "segformer", 3, 256, 256, attends=True),
    _traced("swin", "Swin-T", "timm/swin_tiny_patch4_window7_224", attends=True),
    _traced("mobilevit", "MobileViT-XS, 256x256", "timm/mobilevit_xs", 3, 256, 256, attends=True),
    _traced("poolformer", "PoolFormer-S12", "timm/poolformer_s12"),
    _traced("resnet_gn", "ResNet-50 with GroupNorm", "timm/resnet50_gn"),
    _traced("res2net", "Res2Net-50", "timm/res2net50_26w_4s"),
    _traced("ghostnet", "GhostNet", "timm/ghostnet_100"),
    _traced("mixnet", "MixNet-S", "timm/mixnet_s"),
    _traced("dla", "DLA-34", "timm/dla34"),
    _traced("xception", "Xception-41", "timm/xception41"),
]
