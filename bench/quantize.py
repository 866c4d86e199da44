"""What int8 costs in accuracy and gains in speed. Stock ONNX Runtime takes the accuracy figures."""

import re
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

import ferry
from bench.labelled import held_out, is_labelled
from bench.networks import RESNET18, exported
from bench.simplify_models import raw_model
from bench.support import table

NETWORKS = {"ResNet-18": RESNET18, "ResNet-50": "timm:resnet50.a1_in1k"}


def stock(path: Path, threads: int = 0) -> Callable[[Any], Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return partial(onnxruntime.InferenceSession(path, options).run, None)


def size_and_layers(report: ferry.QuantizeReport) -> list[str]:
    return [
        f"{report.int8_layers} of {report.int8_layers + len(report.float_layers)}",
        f"{report.bytes_after / 1e6:.1f}",
        f"{report.bytes_before / report.bytes_after:.2f}x",
    ]


def compare_classifiers(original: Path, quantized: Path, photos: Path) -> list[str]:
    batches, labels = held_out(photos, original)
    inputs = [{"input": batch} for batch in batches]
    before, after = (
        np.concatenate([run(each)[0] for each in inputs])
        for run in map(stock, (original, quantized))
    )
    snr = 10 * np.log10(np.sum(before**2) / np.sum((after - before) ** 2))
    return [
        f"{snr:.1f}",
        f"{np.mean(before.argmax(1) == after.argmax(1)):.1%}",
        *(f"{np.mean(logits.argmax(1) == labels):.1%}" for logits in (before, after)),
    ]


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


def compare_speeds(original: Path, quantized: Path, threads: int) -> list[str]:
    inputs = {"input": np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)}
    runs = [
        ferry.Model(quantized, provider="ferry", threads=threads).run,
        stock(quantized, threads=threads),
        ferry.Model(original, provider="ferry", threads=threads).run,
        stock(original, threads=threads),
    ]
    ours, *others = median_times([partial(run, inputs) for run in runs])
    return [f"{ours:.1f}", *(f"{other:.1f} ({other / ours:.2f}x)" for other in others)]


def sentences() -> list[dict[str, NDArray[np.int64]]]:
    """400 sentences of Python's language reference, as MiniLM takes them."""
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
        for tokens in tokenizer.encode_batch(found[:400])
    ]


def measure_embeddings(cache: Path) -> str:
    original, quantized = raw_model(cache, "minilm"), cache / "quantize" / "minilm.onnx"
    samples = sentences()

    def embeddings(run: Callable[[Any], Any]) -> NDArray[np.float32]:
        means = np.concatenate([run(sample)[0].mean(1) for sample in samples[1::2]])
        return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True))

    before = embeddings(stock(original))
    rows = []
    for title, data in {"None": [], f"{len(samples[::2])} other sentences": samples[::2]}.items():
        report = ferry.quantize(original, quantized, data=data, force=True)
        each = np.sum(before * embeddings(stock(quantized)), axis=1)
        cosines = [f"{value:.4f}" for value in (each.mean(), each.min())]
        assert report.timing
        speed = report.timing["before_ms"] / report.timing["after_ms"]
        rows.append([title, *size_and_layers(report), *cosines, f"{speed:.2f}x"])
    header = ["Mean cosine", "Least", "Speed"]
    return table(["MiniLM's data", "int8 layers", "MB", "Smaller", *header], rows)


def measure(cache: Path, photos: Path | None) -> dict[str, str]:
    """`photos` holds calibration/, test/ and labels.csv. Without those, only speed is measured."""
    if photos and not is_labelled(photos):
        photos = None
    if not photos:
        print("the ResNets' accuracy needs --photos; see docs/performance.md", file=sys.stderr)
    noise = [{"input": np.random.default_rng(0).standard_normal((8, 3, 224, 224), np.float32)}]
    (cache / "quantize").mkdir(exist_ok=True)
    accuracies, speeds = [], []
    for title, source in NETWORKS.items():
        print(f"quantizing {title}", file=sys.stderr)
        original = exported(cache, source)
        quantized = cache / "quantize" / original.name
        if photos:
            start = time.perf_counter()
            report = ferry.quantize(original, quantized, data=photos / "calibration", force=True)
            seconds = f"{time.perf_counter() - start:.0f}"
            figures = compare_classifiers(original, quantized, photos)
            accuracies.append([title, seconds, *size_and_layers(report), *figures])
        else:
            ferry.quantize(original, quantized, data=noise, max_drop=100, force=True)
        speeds += [[title, str(n), *compare_speeds(original, quantized, n)] for n in (1, 2)]

    rivals = ["ORT int8", "ferry fp32", "ORT fp32"]
    tables = {
        "int8-speed": table(["Model", "Threads", "ferry int8, ms", *rivals], speeds),
        "int8-embeddings": measure_embeddings(cache),
    }
    if accuracies:
        header = ["dB", "Same top-1", "Top-1: float", "int8"]
        tables["int8-accuracy"] = table(
            ["Model", "Seconds", "int8 layers", "MB", "Smaller", *header], accuracies
        )
    return tables
