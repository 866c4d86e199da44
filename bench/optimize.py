"""`ferry optimize` on real transformers: the blocks fused, the error, the speed, and float16."""

import json
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from bench.simplify_models import export_raw, raw_model
from bench.support import FERRY, output_of, table

Inputs = dict[str, Any]


def tokens(*more: str) -> Inputs:
    """Two rows of 64, of which the second is padded."""
    ids = np.random.default_rng(0).integers(1000, 20000, (2, 64))
    mask = np.ones_like(ids)
    mask[1, 41:] = 0
    return {"input_ids": ids, "attention_mask": mask} | {name: 0 * ids for name in more}


def floats(name: str, *shape: int) -> Inputs:
    return {name: np.random.default_rng(0).standard_normal(shape, np.float32)}


def with_sdpa(repository: str, dynamo: bool, part: str = "") -> Callable[[Path, Inputs], Path]:
    def make(cache: Path, inputs: Inputs) -> Path:
        path = cache / "optimize" / f"{repository.split('/')[1]}.onnx"
        if path.exists():
            return path
        import torch
        from transformers import AutoModel

        net = AutoModel.from_pretrained(repository, attn_implementation="sdpa")
        net.config.use_cache = False
        # From an example of one, the new exporter would fix the batch.
        example = {name: torch.from_numpy(np.repeat(x, 2, 0)) for name, x in inputs.items()}
        free = ["batch", "sequence"] if "input_ids" in inputs else ["batch"]
        unfinished = path.with_suffix(".part")
        export_raw(
            net.get_submodule(part), example, ["last_hidden_state"], free, unfinished, dynamo
        )
        return unfinished.rename(path)

    return make


def shared(name: str) -> Callable[[Path, Inputs], Path]:
    return lambda cache, _: raw_model(cache, name)


IMAGE = floats("pixel_values", 1, 3, 224, 224)
MODELS = [
    ("BERT", "old, eager", shared("bert"), tokens("token_type_ids")),
    (
        "DistilBERT",
        "new, SDPA",
        with_sdpa("distilbert/distilbert-base-uncased", dynamo=True),
        tokens(),
    ),
    ("MiniLM", "published, opset 11", shared("minilm"), tokens("token_type_ids")),
    ("ViT", "old, eager", shared("vit"), IMAGE),
    ("GPT-2", "old, SDPA", with_sdpa("openai-community/gpt2", dynamo=False), tokens()),
    (
        "Whisper-tiny's encoder",
        "new, SDPA",
        with_sdpa("openai/whisper-tiny", dynamo=True, part="encoder"),
        floats("input_features", 1, 80, 3000),
    ),
    ("DETR", "old, eager", shared("detr"), IMAGE),
]


def session_of(model: Path, optimizes: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options)


def answers(model: Path, inputs: Inputs, optimizes: bool) -> list[Any]:
    outputs = session_of(model, optimizes).run(None, inputs)
    return [np.asarray(output, float) for output in outputs]


def worst_decibels(expected: list[Any], actual: list[Any]) -> str:
    pairs = zip(expected, actual, strict=True)
    return f"{min(10 * np.log10((a**2).sum() / ((a - b) ** 2).sum()) for a, b in pairs):.0f}"


def worst_cosine(expected: list[Any], actual: list[Any]) -> float:
    return min(
        float(((a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)).min())
        for a, b in zip(expected, actual, strict=True)
    )


def optimized(source: Path, output: Path, inputs: Inputs, *flags: str) -> Any:
    data = output.with_name("inputs.npz")
    np.savez(data, **inputs)
    command = [FERRY, "optimize", source, "-o", output, "--data", data, "--json", *flags]
    return json.loads(output_of(*command))


def start_table(cache: Path, output: Path) -> str:
    """The best of five starts of stock ONNX Runtime."""

    def start(model: Path, optimizes: bool) -> str:
        seconds = timeit.repeat(lambda: session_of(model, optimizes), number=1, repeat=5)
        return f"{1000 * min(seconds):.0f}"

    source = raw_model(cache, "minilm")
    optimized(source, output, tokens("token_type_ids"), "--level", "all", "--force")
    header = ["Model", "Start of the original, ms", "With --level all, and the optimizer off"]
    return table(header, [["MiniLM", start(source, True), start(output, False)]])


def measure(cache: Path) -> dict[str, str]:
    output = cache / "optimize" / "result.onnx"
    output.parent.mkdir(exist_ok=True)
    rows, half_rows = [], []
    for title, exporter, make, inputs in MODELS:
        source = make(cache, inputs)
        expected = answers(source, inputs, optimizes=False)
        report = optimized(source, output, inputs)
        timing = report["timing"]
        rows.append(
            [
                title,
                exporter,
                f"{report['fused'].get('attention', 0)} of {report['attention_blocks']}",
                f"{report['nodes_before']} to {report['nodes_after']}",
                worst_decibels(expected, answers(output, inputs, optimizes=True)),
                f"{timing['before_ms']:.0f} to {timing['after_ms']:.0f}",
                f"{timing['before_ms'] / timing['after_ms']:.2f}x",
            ]
        )
        print(*rows[-1], sep=" | ", flush=True)
        if title != "BERT":
            continue
        report = optimized(source, output, inputs, "--fp16")
        rounded = min(each["cosine"] for each in report["fp16"]["accuracy"]["outputs"])
        half_rows.append(
            [
                title,
                f"{report['bytes_before'] / 1e6:.0f} to {report['bytes_after'] / 1e6:.0f}",
                f"{worst_cosine(expected, answers(output, inputs, optimizes=True)):.6f}",
                f"{rounded:.6f}",
            ]
        )
    header = ["Model", "Exporter", "Attention fused", "Nodes", "dB", "Time, ms", "Speed"]
    half_header = [
        "Model",
        "Size, MB",
        "Worst cosine on the CPU",
        "Mean cosine, every node rounded",
    ]
    return {
        "optimize": table(header, rows),
        "optimize-fp16": table(half_header, half_rows),
        "optimize-start": start_table(cache, output),
    }
