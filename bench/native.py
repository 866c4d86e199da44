"""The native backend: whole models against ORT's answers and the plugin's time, and its start."""

import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import onnxruntime

import ferry
from bench import zoo
from bench.support import table

LEAST_DB = 80


@dataclass(frozen=True)
class Result:
    title: str
    snr_db: float = -np.inf  # Of the worst output.
    time_ratio: float = np.nan  # Native over plugin.


def inputs_for(specimen: zoo.Specimen, model: ferry.Model) -> dict[str, Any]:
    from skimage import data, transform

    rng, shape = np.random.default_rng(0), specimen.shape
    floats = rng.standard_normal(shape)
    if specimen.title.startswith("PaddleOCR"):  # On noise, its map of text is all but zero.
        floats = np.broadcast_to(2 * transform.resize(data.page(), shape[2:]) - 1, shape)
    integers = {"input_ids": rng.integers(1000, 9000, shape), "attention_mask": np.ones(shape)}
    return {
        each.name: np.ascontiguousarray(
            floats if each.dtype == "float32" else integers.get(each.name, np.zeros(shape)),
            each.dtype,
        )
        for each in model.inputs
    }


def snr_db(wanted: Any, actual: Any) -> float:
    if wanted.shape != actual.shape:
        return -np.inf
    noise = np.sum((actual.astype(float) - wanted) ** 2)
    return float(10 * np.log10((np.sum(wanted.astype(float) ** 2) + 1e-300) / (noise + 1e-300)))


def examine(specimen: zoo.Specimen, seconds: float = 1) -> Result:
    try:
        rivals = [
            ferry.Model(specimen.path, provider="ferry", provider_options={"backend": name})
            for name in ("native", "plugin")
        ]
        inputs = inputs_for(specimen, rivals[0])
        outputs = rivals[0].run(inputs)
    except ferry.Error as error:
        print(error, file=sys.stderr)
        return Result(specimen.title)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    expected = onnxruntime.InferenceSession(specimen.path, options).run(list(outputs), inputs)

    times: list[list[float]] = [[], []]
    while len(times[0]) < 9 or sum(times[0]) < seconds / 2:
        for model, own in zip(rivals, times, strict=True):
            time.sleep(0.05)  # Until the other's threads have stopped spinning.
            for _ in range(3):
                start = time.perf_counter()
                model.run(inputs)
                own.append(time.perf_counter() - start)
    result = Result(
        specimen.title,
        min(map(snr_db, expected, outputs.values())),
        min(times[0]) / min(times[1]),
    )
    print(result, file=sys.stderr, flush=True)
    return result


def summary(title: str, results: list[Result]) -> list[str]:
    ran = [each for each in results if np.isfinite(each.time_ratio)]
    ratios = [each.time_ratio for each in ran]
    slowest = max(ran, key=lambda each: each.time_ratio)
    return [
        title,
        f"{sum(each.snr_db >= LEAST_DB for each in results)} of {len(results)}",
        f"{min(each.snr_db for each in ran):.0f}",
        f"{geometric_mean(ratios):.2f}",
        f"{slowest.time_ratio:.2f} ({slowest.title})",
    ]


def measure(cache: Path) -> dict[str, str]:
    groups = {"Named": list(zoo.named(cache)), "From timm": list(zoo.drawn_from_timm(cache))}
    rows = [summary(title, list(map(examine, group))) for title, group in groups.items()]
    header = ["Models", f"At {LEAST_DB} dB", "Worst dB", "Time over the plugin's", "At worst"]
    return {"native": table(header, rows)}
