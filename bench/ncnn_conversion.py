"""ferry's conversions beside pnnx's, both run in ncnn, and what int8 costs there."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import ncnn
import numpy as np
from numpy.typing import NDArray

import ferry
from bench.labelled import held_out
from bench.ncnn_networks import NETWORKS, SHAPE, write_network
from bench.networks import RESNET18, exported
from bench.support import table

Run = Callable[[NDArray[Any]], NDArray[Any]]


def _pnnx(cache: Path) -> tuple[Path, str]:
    """Its program, which needs none of its Python dependencies, and its version."""
    folder = cache / "pnnx"
    if not (folder / "pnnx" / "pnnx").exists():
        install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target"]
        subprocess.run([*install, str(folder), "pnnx"], check=True)
    return folder / "pnnx" / "pnnx", next(folder.glob("pnnx-*")).stem.removeprefix("pnnx-")


def _load(param: Path) -> Run:
    net = ncnn.Net()
    net.opt.num_threads = 1
    if net.load_param(str(param)) or net.load_model(str(param.with_suffix(".bin"))):
        raise SystemExit(f"ncnn cannot load {param}")

    def run(batch: NDArray[Any]) -> NDArray[Any]:
        with net.create_extractor() as extractor:
            extractor.input(net.input_names()[0], ncnn.Mat(batch[0]).clone())
            return np.array(extractor.extract(net.output_names()[0])[1])

    return run


def _times(rivals: list[Run], seconds: float = 4) -> list[list[float]]:
    """In milliseconds of CPU time, by turns, so that a change in the machine falls on all."""
    batch = np.random.default_rng(0).standard_normal(SHAPE, np.float32)
    times: list[list[float]] = [[] for _ in rivals]
    end = time.process_time() + seconds
    while time.process_time() < end or len(times[0]) < 10:
        for rival, taken in zip(rivals, times, strict=True):
            start = time.process_time()
            rival(batch)
            taken.append(1000 * (time.process_time() - start))
    return [taken[1:] for taken in times]


def _compare(title: str, model: Path, pnnx: Path) -> list[str]:
    report = ferry.convert(model, model.with_suffix(""))
    ours, theirs = model.with_suffix(".param"), model.with_suffix(".ncnn.param")
    if not theirs.exists():
        command = [str(pnnx), model.name, f"inputshape={list(SHAPE)}".replace(" ", ""), "fp16=0"]
        subprocess.run(command, cwd=model.parent, capture_output=True, check=False)
    try:
        fault = "" if ferry.verify(model, theirs, min_snr_db=50) else "wrong answers"
    except ferry.Error:
        fault = "does not load"

    times = _times([_load(param) for param in ([ours] if fault else [ours, theirs])])
    row = [title, f"{report.check['snr_db']:.0f}", f"{statistics.median(times[0]):.1f}"]
    if fault:
        return [*row, fault, ""]
    speed = statistics.median(b / a for a, b in zip(*times, strict=True))
    return [*row, f"{statistics.median(times[1]):.1f}", f"**{speed:.2f}x**"]


def _measure_int8(cache: Path, photos: Path) -> str:
    original, folder = exported(cache, RESNET18), cache / "ncnn"
    batches, labels = held_out(photos, original)

    models = {"float32": original}
    for title, target in {"int8, for ncnn": "ncnn", "int8, asymmetric": "x86_64"}.items():
        models[title] = folder / f"int8-{target}.onnx"
        options: dict[str, Any] = {"data": photos / "calibration", "target": target, "force": True}
        ferry.quantize(original, models[title], **options)
    rows, answers = [], []
    for title, model in models.items():
        report = ferry.convert(model, folder / "accuracy")
        run = _load(Path(report.files[0]))
        answers.append(np.array([run(batch).argmax() for batch in batches]))
        rows.append(
            [
                title,
                f"{report.int8_layers - report.changed_scales} of {report.int8_layers}",
                f"{report.bytes / 1e6:.1f}",
                f"{np.mean(answers[-1] == labels):.1%}",
                f"{np.mean(answers[-1] == answers[0]):.1%}",
            ]
        )
    return table(["ResNet-18 in ncnn", "Scales kept", "MB", "Top-1", "Same as float32"], rows)


def measure(cache: Path, photos: Path | None) -> dict[str, str]:
    """`photos` holds calibration/, test/ and labels.csv. Without those, only speed is measured."""
    pnnx, pnnx_version = _pnnx(cache)
    (cache / "ncnn").mkdir(exist_ok=True)
    rows = []
    for title, name in NETWORKS.items():
        print(f"converting {title}", file=sys.stderr)
        model = cache / "ncnn" / f"{name}.onnx"
        if not model.exists():
            write_network(name, model)
        rows.append(_compare(title, model, pnnx))
    speeds = table(["Model", "dB", "ferry's, ms", "pnnx's, ms", "Speed"], rows)
    tables = {"ncnn": f"{speeds}\n\nIn ncnn {version('ncnn')}, against pnnx {pnnx_version}."}
    if photos and (photos / "labels.csv").exists():
        tables["ncnn-int8"] = _measure_int8(cache, photos)
    return tables
