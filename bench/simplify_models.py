"""The raw graphs that simplify is measured on, as exporters write them.

Run it as `python -m bench.simplify_models CACHE [NAME...]` to make them without measuring.
"""

import shutil
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.networks import untrained

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class RawModel:
    title: str
    write: Callable[[Path], None]
    shapes: Shapes  # Of the inputs on which the peers check it, and on which it is timed.


def export_raw(
    net: Any,
    inputs: dict[str, Any],
    outputs: list[str],
    free: list[str],
    path: Path,
    dynamo: bool = False,
) -> None:
    """`free` names the leading axes of every input."""
    import torch

    class Positional(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.net = net

        def forward(self, *tensors: Any) -> Any:
            result = self.net(**dict(zip(inputs, tensors, strict=True)))
            return result if torch.is_tensor(result) else tuple(result[name] for name in outputs)

    axes = {name: dict(enumerate(free)) for name in inputs}
    options: dict[str, Any] = (
        {"dynamic_shapes": (tuple(axes.values()),), "external_data": False, "verbose": False}
        if dynamo
        else {"dynamic_axes": axes | {name: {0: "batch"} for name in outputs}, "opset_version": 17}
    )
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            Positional().eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            dynamo=dynamo,
            **options,
        )


def _torchvision(name: str) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        import torch

        export_raw(untrained(name), {"x": torch.randn(2, 3, 224, 224)}, ["logits"], ["batch"], path)

    return write


def _bert(path: Path) -> None:
    import torch
    from transformers import AutoModel

    net = AutoModel.from_pretrained("google-bert/bert-base-uncased", attn_implementation="eager")
    ids = torch.randint(1000, (2, 16))
    mask = torch.ones_like(ids)
    mask[1, 12:] = 0
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": torch.zeros_like(ids)}
    export_raw(net, inputs, ["last_hidden_state", "pooler_output"], ["batch", "sequence"], path)


def _vision(kind: str, repository: str, outputs: list[str]) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        import torch
        import transformers

        net = getattr(transformers, kind).from_pretrained(repository, attn_implementation="eager")
        export_raw(net, {"pixel_values": torch.randn(2, 3, 224, 224)}, outputs, ["batch"], path)

    return write


def _published(repository: str, file: str) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(repository, file), path)

    return write


_IMAGE = (1, 3, 224, 224)
_TOKENS: Shapes = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], (1, 32))

MODELS = {
    "shufflenet": RawModel("ShuffleNetV2", _torchvision("shufflenet_v2_x1_0"), {"x": _IMAGE}),
    "swin": RawModel("Swin-T", _torchvision("swin_t"), {"x": _IMAGE}),
    "minilm": RawModel("MiniLM", _published("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), _TOKENS),
    "bert": RawModel("BERT", _bert, _TOKENS),
    "vit": RawModel(
        "ViT",
        _vision("AutoModelForImageClassification", "google/vit-base-patch16-224", ["logits"]),
        {"pixel_values": _IMAGE},
    ),
    "detr": RawModel(
        "DETR",
        _vision("AutoModelForObjectDetection", "facebook/detr-resnet-50", ["logits", "pred_boxes"]),
        {"pixel_values": _IMAGE},
    ),
    "piper": RawModel(
        "Piper",
        _published("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
        {"input": (1, 16), "input_lengths": (1,), "scales": (3,)},
    ),
}


def raw_model(cache: Path, name: str) -> Path:
    """The model's file, which is made if the cache lacks it."""
    path = cache / "simplify" / f"{name}.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        MODELS[name].write(unfinished)
        unfinished.rename(path)
    return path


if __name__ == "__main__":
    for chosen in sys.argv[2:] or MODELS:
        print(raw_model(Path(sys.argv[1]), chosen), flush=True)
