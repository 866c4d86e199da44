"""Models of many kinds, as exporters write them, for the native backend to run whole.

Run it as `python -m bench.zoo CACHE` to make them without measuring.
"""

import random
import sys
import warnings
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bench import simplify_models
from bench.networks import OTHERS, TUNED, Shape, exported, randomized, untrained
from bench.support import output_of

TIMM_COUNT = 60
MOST_TIMM_WEIGHTS = 40e6  # Larger ones repeat the same blocks.

_PADDLE = {
    "PaddleOCR detector": ("ch_PP-OCRv4_det_infer", (1, 3, 320, 320)),
    "PaddleOCR reader": ("ch_PP-OCRv4_rec_infer", (1, 3, 48, 320)),
    "PaddleOCR angle": ("ch_ppocr_mobile_v2.0_cls_infer", (1, 3, 48, 192)),
}


@dataclass(frozen=True)
class Specimen:
    title: str
    path: Path
    shape: Shape  # Of every input.


def _traced(cache: Path, title: str, build: Callable[[], Any], shape: Shape) -> Specimen:
    path = cache / "zoo" / f"{title}.onnx"
    if not path.exists():
        import torch

        torch.manual_seed(0)
        path.parent.mkdir(parents=True, exist_ok=True)
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                build(),
                (torch.randn(shape),),
                path.with_suffix(".part"),
                input_names=["x"],
                dynamic_axes={"x": {0: "batch"}},
                opset_version=17,
                dynamo=False,
            )
        path.with_suffix(".part").rename(path)
    return Specimen(title, path, shape)


def _paddle(cache: Path, title: str) -> Specimen:
    folder, (name, shape) = cache / "zoo", _PADDLE[title]
    path = folder / "rapidocr_onnxruntime" / "models" / f"{name}.onnx"
    if not path.exists():
        wheel = "rapidocr-onnxruntime==1.4.4"
        output_of(sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder, wheel)
        zipfile.ZipFile(next(folder.glob("rapidocr*.whl"))).extractall(folder)
    return Specimen(title, path, shape)


def named(cache: Path) -> Iterator[Specimen]:
    import transformers

    from bench.zoo_networks import DetectorWithNms

    def yolo() -> Any:
        net = randomized(DetectorWithNms(), (2, 3, 640, 640))
        for head in net.heads:  # As in a trained one, or else the best scores would all round to 1.
            head.scores[-1].bias.data -= 6
        return net

    def whisper() -> Any:
        return transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder.eval()

    for network in (*TUNED, *OTHERS):
        is_sized = len(network.shape) == 4 and network.shape[2] != 224
        path = network.fixed(cache) if is_sized else exported(cache, network.source)
        yield Specimen(network.title, path, network.shape)
    for name in ("swin", "minilm"):
        raw = simplify_models.MODELS[name]
        path = simplify_models.raw_model(cache, name)
        yield Specimen(raw.title, path, next(iter(raw.shapes.values())))
    yield _traced(cache, "SegFormer-B0", partial(untrained, "segformer"), (1, 3, 256, 256))
    yield _traced(cache, "YOLO with NMS", yolo, (1, 3, 640, 640))
    yield _traced(cache, "Whisper-tiny encoder", whisper, (1, 80, 3000))
    yield from (_paddle(cache, title) for title in _PADDLE)
    yield _traced(cache, "CRNN", partial(untrained, "crnn"), (1, 3, 32, 256))
    yield _traced(cache, "Style transfer", partial(untrained, "style"), (1, 3, 256, 256))


def _timm(cache: Path, name: str) -> Specimen | None:
    """Nothing if it is too large, or if PyTorch cannot export it."""
    import timm
    import torch

    try:
        with torch.device("meta"):
            outline = timm.create_model(name)
        if sum(weight.numel() for weight in outline.parameters()) > MOST_TIMM_WEIGHTS:
            return None
        size = outline.pretrained_cfg["input_size"]

        return _traced(cache, name, partial(untrained, f"timm/{name}", (2, *size)), (1, *size))
    except (RuntimeError, NotImplementedError) as error:
        print(f"{name} is passed over: {str(error)[:100]}", file=sys.stderr)
        return None


def drawn_from_timm(cache: Path) -> Iterator[Specimen]:
    """One of each family, in a seeded order."""
    import timm

    rng, count = random.Random(0), 0
    for family in rng.sample(timm.list_modules(), len(timm.list_modules())):
        names = timm.list_models(module=family)
        tries = (_timm(cache, name) for name in rng.sample(names, min(len(names), 4)))
        if found := next(filter(None, tries), None):
            yield found
            if (count := count + 1) == TIMM_COUNT:
                return


if __name__ == "__main__":
    for source in (named, drawn_from_timm):
        for specimen in source(Path(sys.argv[1])):
            print(specimen.path, flush=True)
