"""What int8 costs in accuracy, on ferry and on stock ONNX Runtime, beside NNCF's."""

import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any
from unittest import mock

import numpy as np
import onnxruntime
from numpy.typing import NDArray

import ferry
from bench.labelled import held_out, is_labelled
from bench.networks import RESNET18, exported
from bench.nncf_peer import quantize_by_nncf
from bench.simplify_models import raw_model
from bench.support import table

CLASSIFIERS = {
    "ResNet-18": RESNET18,
    "ResNet-50": "timm:resnet50.a1_in1k",
    "MobileNetV3-L": "timm:mobilenetv3_large_100.ra_in1k",
    "EfficientNet-B0": "timm:efficientnet_b0.ra_in1k",
    "ViT-B/16": "hf:google/vit-base-patch16-224",
}
ENCODERS = {"MiniLM": "minilm", "BERT": "bert"}


def stock(path: Path) -> Callable[[Any], Any]:
    return partial(onnxruntime.InferenceSession(path).run, None)


def ours(path: Path) -> Callable[[Any], Any]:
    run = ferry.Model(path, provider="ferry", threads=2).run
    return lambda inputs: list(run(inputs).values())


def measure_classifier(cache: Path, source: str, photos: Path) -> list[str]:
    original = exported(cache, source)
    quantized = cache / "quantize" / original.name
    by_nncf = quantized.with_suffix(".nncf.onnx")
    report = ferry.quantize(original, quantized, data=photos / "calibration", force=True)
    model = ferry.Model(original)
    name = model.inputs[0].name
    assert model.recipe is not None
    if not by_nncf.exists():
        images = sorted((photos / "calibration").iterdir())
        samples = [{name: ferry.preprocess(image, model.recipe)} for image in images]
        ferry.simplify(original, by_nncf, shapes={name: samples[0][name].shape})
        quantize_by_nncf(cache, by_nncf, by_nncf, samples, report.mode == "dynamic")
    inputs = [{name: batch} for batch in held_out(photos, original)[0]]
    before, *afters = (
        np.concatenate([run(each)[0] for each in inputs])
        for run in (stock(original), ours(quantized), stock(quantized), stock(by_nncf))
    )

    def agreement(after: NDArray[Any]) -> str:
        snr = 10 * np.log10(np.sum(before**2) / np.sum((after - before) ** 2))
        return f"{snr:.1f}, {np.mean(before.argmax(1) == after.argmax(1)):.1%}"

    return [*map(agreement, afters), avx2_speed(original, quantized, inputs[0])]


def median_times(rivals: Sequence[Callable[[], object]]) -> list[float]:
    """In milliseconds, from short turns, so that a change in the machine's speed falls on all."""
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(6):
        for rival, taken in zip(rivals, times, strict=True):
            time.sleep(0.1)  # The threads of the last one spin for a while.
            rival()
            for _ in range(5):
                start = time.perf_counter()
                rival()
                taken.append(1000 * (time.perf_counter() - start))
    return [statistics.median(taken) for taken in times]


def avx2_speed(original: Path, quantized: Path, inputs: dict[str, Any]) -> str:
    """Over fp32, with the kernels of a CPU that has no VNNI."""
    with mock.patch.dict(os.environ, FERRY_ISA="avx2"):
        before, after = median_times(
            [partial(ours(path), inputs) for path in (original, quantized)]
        )
    return f"{before / after:.2f}x"


def sentences() -> list[dict[str, NDArray[np.int64]]]:
    """200 sentences of Python's language reference, as MiniLM and BERT take them."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    tokenizer.no_padding()
    text = " ".join(" ".join(topics.values()).split())
    found = list(dict.fromkeys(re.findall(r"(?<=\. )[A-Z][a-z, -]{30,200}\.", text)))
    return [
        {
            "input_ids": np.array([tokens.ids]),
            "attention_mask": np.array([tokens.attention_mask]),
            "token_type_ids": np.array([tokens.type_ids]),
        }
        for tokens in tokenizer.encode_batch(found[:200])
    ]


def measure_encoder(cache: Path, name: str) -> list[str]:
    original, quantized = raw_model(cache, name), cache / "quantize" / f"{name}.onnx"
    report = ferry.quantize(original, quantized, force=True)
    names = [each.name for each in ferry.Model(quantized).inputs]
    samples = [{name: each[name] for name in names} for each in sentences()]

    def embeddings(run: Callable[[Any], Any]) -> NDArray[np.float32]:
        means = np.concatenate([run(sample)[0].mean(1) for sample in samples])
        return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True))

    before, *afters = map(embeddings, (stock(original), ours(quantized), stock(quantized)))
    long = {name: np.resize(array, (1, 128)) for name, array in samples[0].items()}
    return [
        f"{report.bytes_before / 1e6:.0f} to {report.bytes_after / 1e6:.0f}",
        *(f"{np.sum(before * after, axis=1).mean():.4f}" for after in afters),
        avx2_speed(original, quantized, long),
    ]


def measure(cache: Path, photos: Path | None) -> dict[str, str]:
    """`photos` holds calibration/, test/ and labels.csv."""
    (cache / "quantize").mkdir(exist_ok=True)
    speed = "Over fp32, with AVX2"
    rows = [[title, *measure_encoder(cache, name)] for title, name in ENCODERS.items()]
    tables = {"int8-embeddings": table(["Mean cosine", "MB", "On ferry", "On ORT", speed], rows)}
    if not photos or not is_labelled(photos):
        print("the classifiers need --photos; see docs/performance.md", file=sys.stderr)
        return tables
    rows = [
        [title, *measure_classifier(cache, each, photos)] for title, each in CLASSIFIERS.items()
    ]
    header = ["dB, and same top-1", "On ferry", "On ORT", "NNCF's, on ORT", speed]
    return tables | {"int8-accuracy": table(header, rows)}
