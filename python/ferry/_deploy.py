"""The whole trip in one call."""

import dataclasses
import json
import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from ferry import _core
from ferry._arguments import Data, Shapes, accuracy_options, shape_arguments, split_data, words
from ferry._export import run as run_export
from ferry._export.request import Request
from ferry._pictures import FilePath, RecipeSource, Task, meaning_of
from ferry._report import Report


@dataclass(frozen=True)
class DeployReport(Report):
    """The fields are those of report.json."""

    version: int
    source: str
    folder: str
    target: str | None
    precision: str
    provider: str
    provider_options: dict[str, str]
    reason: str
    source_bytes: int
    bytes: int
    max_drop: float
    steps: list[dict[str, Any]] = field(repr=False)
    candidates: list[dict[str, Any]] = field(repr=False)
    slowest_layers: list[dict[str, Any]] = field(repr=False)
    timed_shapes: dict[str, list[int]]
    threads: int
    instruction_set: str
    onnxruntime: str
    files: list[str]
    warnings: list[str]
    model: Path
    """The model.onnx that was written."""


def deploy(
    model: Any,
    folder: FilePath,
    *,
    example: Any = None,
    checkpoint: FilePath | None = None,
    weights: str | None = None,
    transform: Any = None,
    depth: int | None = None,
    data: Data | Sequence[Data] = (),
    test_data: FilePath | Sequence[FilePath] = (),
    labels: FilePath | Sequence[FilePath] = (),
    recipe: RecipeSource | None = None,
    task: Task | None = None,
    answer: str | None = None,
    scores: str | None = None,
    head: str | None = None,
    max_drop: float = 1,
    max_error: float | None = None,
    shapes: Shapes | None = None,
    opset: int | None = None,
    target: Literal["aarch64", "x86_64", "ncnn", "tensorrt", "openvino"] | None = None,
    runtime: FilePath | None = None,
    precisions: Sequence[Literal["fp32", "fp16", "bf16", "int8"]] = (),
    speedup: float | None = None,
    force: bool = False,
    include_samples: bool = False,
    providers: Sequence[str] = (),
    threads: int = 0,
    seconds: float = 2,
) -> DeployReport:
    """Writes the fastest form of a model that is within the accuracy budget, a C++ example and a
    report. The options are those of `ferry deploy`.

    Args:
        model: An ONNX file, or anything that `ferry.export` takes, with its `example`,
            `checkpoint`, `weights`, `transform` and `depth`.
        folder: Where to write. Files in it that deploy did not write are never touched.
        data: Paths, or dicts of arrays by input, to calibrate and judge on.
        labels: The class names in class order; or a file of them, a CSV file of each picture's
            class, or a list of both files.
        include_samples: Put some of the data in the folder, which is otherwise free of it.

    Raises:
        ferry.Error: Bad input, or a check that failed. The folder is as it was.
    """
    options = _core.DeployOptions()
    options.shapes = shape_arguments(shapes)
    options.opset = opset or 0
    options.target = target or ""
    if runtime is not None:
        options.runtime = Path(runtime)
    options.precisions = words(precisions)
    options.speedup = speedup or 0
    options.force = bool(force)
    options.include_samples = bool(include_samples)
    options.providers = words(providers)
    options.threads = threads
    options.seconds = seconds
    is_named = isinstance(model, str | PathLike)
    with tempfile.TemporaryDirectory(prefix="ferry-") as scratch:
        files = _label_files(labels, Path(scratch))
        options.accuracy = accuracy_options(
            data,
            test_data,
            files,
            recipe,
            max_drop,
            meaning_of(task, head, answer, scores),
            max_error,
        )
        if is_named and _core.is_onnx_file(model):
            if any(each is not None for each in (example, checkpoint, weights, transform, depth)):
                raise _core.Error(
                    f"{model}: is an ONNX file, and example, checkpoint, weights, transform and "
                    "depth are for PyTorch models; give its preprocessing as the recipe"
                )
            encoded, text = _core.deploy_file(model, folder, options)
        else:
            _core.check_deploy(folder, options)
            request = Request(
                model=model,
                output=Path(scratch, "exported.onnx"),
                example=example,
                checkpoint=checkpoint,
                weights=weights,
                transform=transform,
                depth=depth,
                task=task,
                answer=answer,
                scores=scores,
                head=head,
                label_tables=[file for file in files if _core.is_label_table(file)],
                labels=next((file for file in files if not _core.is_label_table(file)), None),
                recipe=dict(recipe) if isinstance(recipe, Mapping) else recipe,
                opset=opset,
                shapes=shape_arguments(shapes),
                data=split_data(data)[0],
            )
            name = os.fspath(model) if is_named else type(model).__name__
            encoded, text = _core.deploy_exported(
                name, request.output, *_export(request), folder, options
            )
    return DeployReport(
        **json.loads(encoded),
        model=Path(folder, "model.onnx"),
        _text=text,
    )


def _export(request: Request) -> tuple[str, float]:
    """The report as JSON, and the seconds that it took."""
    start = time.perf_counter()
    text = json.dumps(dataclasses.asdict(run_export(request)), ensure_ascii=False)
    return text.encode(errors="replace").decode(), time.perf_counter() - start


def _label_files(labels: FilePath | Sequence[FilePath], scratch: Path) -> list[FilePath]:
    if isinstance(labels, str | PathLike):
        return [labels]
    if len(labels) <= 2 and all(isinstance(x, PathLike) or Path(x).is_file() for x in labels):
        return list(labels)
    names = scratch / "labels.json"
    names.write_text(json.dumps([str(name) for name in labels]))
    return [names]
