"""The models that inference is measured on, exported by ferry into a cache."""

from pathlib import Path
from typing import Any

import ferry

RESNET18 = "timm:resnet18.a1_in1k"
PICTURE = (2, 3, 224, 224)


def untrained(architecture: str) -> Any:
    """A torchvision network with random weights, whose activations have realistic sizes."""
    import torch
    import torchvision

    torch.manual_seed(0)
    return randomized(torchvision.models.get_model(architecture))


def randomized(net: Any) -> Any:
    import torch

    # At their initial values, biases, norm weights and layer scales would hide a wrong layer.
    for parameter in net.parameters():
        if parameter.squeeze().ndim == 1:
            parameter.data += 0.1 * torch.randn_like(parameter)
    for module in net.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        net.train()(torch.randn(PICTURE))
    return net.eval()


def exported(cache: Path, source: str, free_size: bool = False) -> Path:
    """`source` is one that `ferry export` takes, or an architecture to leave untrained."""
    name = source.replace(":", "-").replace("/", "-") + ("-free" if free_size else "")
    path = cache / "inference" / f"{name}.onnx"
    if path.exists():
        return path
    path.parent.mkdir(exist_ok=True)
    shapes = {"input": ("batch", 3, "height", "width")} if free_size else {}
    if ":" in source:
        ferry.export(source, path, shapes=shapes)
    else:
        import torch

        ferry.export(untrained(source), torch.randn(PICTURE), path, shapes=shapes)
    return path
