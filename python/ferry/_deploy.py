"""Export, optimize, quantize and time a model, in one call."""

import dataclasses
import json
import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from ferry import _core, _declared
from ferry._arguments import core_options, takes
from ferry._declared import DeployOptions
from ferry._export import run as run_export
from ferry._export.request import Request
from ferry._images import FilePath


@dataclasses.dataclass(frozen=True)
class DeployReport(_declared.DeployReport):
    """The fields are those of report.json."""

    model: Path
    """The model.onnx that was written."""


@takes("DeployOptions")
def deploy(
    model: Any,
    folder: FilePath,
    *,
    example: Any = None,
    checkpoint: FilePath | None = None,
    weights: str | None = None,
    transform: Any = None,
    depth: int | None = None,
    **options: Unpack[DeployOptions],
) -> DeployReport:
    """Writes the fastest form of a model that is within the accuracy budget, a C++ example and a
    report.

    Args:
        model: An ONNX file, or anything that `ferry.export` takes, with its `example`,
            `checkpoint`, `weights`, `transform` and `depth`.
        folder: Where to write. Files in it that deploy did not write are never touched.
        labels: The class names in class order; or a file of them, a CSV file of each image's
            class, or a list of both files.

    Raises:
        ferry.Error: Bad input, or a check that failed. The folder is as it was.
    """
    is_named = isinstance(model, str | PathLike)
    with tempfile.TemporaryDirectory(prefix="ferry-") as scratch:
        labels = options.get("labels")
        files = [] if labels is None else _label_files(labels, Path(scratch))
        chosen = core_options("DeployOptions", {**options, "labels": files})
        recipe = options.get("recipe")
        if is_named and _core.is_onnx_file(model):
            if any(each is not None for each in (example, checkpoint, weights, transform, depth)):
                raise _core.Error(
                    f"{model}: is an ONNX file, and example, checkpoint, weights, transform and "
                    "depth are for PyTorch models; give its preprocessing as the recipe"
                )
            encoded, text = _core.deploy(model, folder, chosen)
        else:
            _core.check_deploy(folder, chosen)
            request = Request(
                model=model,
                output=Path(scratch, "exported.onnx"),
                example=example,
                checkpoint=checkpoint,
                weights=weights,
                transform=transform,
                depth=depth,
                task=options.get("task"),
                answer=options.get("answer"),
                scores=options.get("scores"),
                head=options.get("head"),
                label_tables=[file for file in files if _core.is_label_table(file)],
                labels=next((file for file in files if not _core.is_label_table(file)), None),
                recipe=dict(recipe) if isinstance(recipe, Mapping) else recipe,
                opset=options.get("opset"),
                shapes=chosen.get("shapes", []),
                data=chosen.get("data", []),
            )
            name = os.fspath(model) if is_named else type(model).__name__
            encoded, text = _core.deploy_exported(
                name, request.output, *_export(request), folder, chosen
            )
    return DeployReport.parse(encoded, text, model=Path(folder, "model.onnx"))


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
