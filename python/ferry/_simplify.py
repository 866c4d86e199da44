"""Fewer nodes, the same answers."""

from __future__ import annotations

import copy
import json
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ferry import _core
from ferry._arguments import Data, Shapes, shape_arguments, split_data
from ferry._pictures import FilePath, RecipeSource, recipe_of
from ferry._report import CheckedReport

if TYPE_CHECKING:
    from onnx import ModelProto

_PROTOBUF_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class ModelSummary:
    nodes: int
    bytes: int
    opset: int
    operators: dict[str, int]


@dataclass(frozen=True)
class SimplifyReport(CheckedReport):
    """The fields are those of `ferry simplify --json`."""

    before: ModelSummary
    after: ModelSummary
    rewrites: dict[str, int]
    left_out: list[dict[str, str]]
    warnings: list[str]
    model: ModelProto | None = field(repr=False)
    """The result, if it was not written to a file."""


def simplify(
    model: FilePath | ModelProto,
    output: FilePath | None = None,
    *,
    shapes: Shapes | None = None,
    opset: int | None = None,
    outputs: Sequence[str] = (),
    unused_outputs: Sequence[str] = (),
    skip: Sequence[str] = (),
    fold_constants: bool = True,
    largest_folded_bytes: int | None = None,
    optimize: bool = True,
    infer_shapes: bool = True,
    mutable_initializers: bool = False,
    external_data: bool = False,
    data: Data | Sequence[Data] = (),
    test_shapes: Shapes | None = None,
    recipe: RecipeSource | None = None,
    sample_count: int = 0,
    threads: int = 0,
) -> SimplifyReport:
    """Simplifies a model, and checks the result against it. A ModelProto is not altered.

    The result is written to `output`, or else is the report's `model`. `shapes` is as in
    `{"image": ["batch", 3, 224, 224]}`, and `data` holds paths, or dicts of arrays by input.
    """
    options = _core.SimplifyOptions()
    options.shapes = shape_arguments(shapes)
    options.opset = opset or 0
    options.outputs = _names(outputs)
    options.unused_outputs = _names(unused_outputs)
    options.skip = _names(skip)
    options.fold_constants = bool(fold_constants)
    if largest_folded_bytes is not None:
        options.largest_folded_bytes = largest_folded_bytes
    options.optimize = bool(optimize)
    options.infer_shapes = bool(infer_shapes)
    options.mutable_initializers = bool(mutable_initializers)
    options.external_data = bool(external_data)
    options.test_shapes = shape_arguments(test_shapes)
    options.sample_count = sample_count
    options.threads = threads
    options.recipe = recipe_of(recipe)
    paths, samples = split_data(data)
    options.data = [os.fspath(path) for path in paths]
    for sample in samples:
        options.add_sample(sample)

    with tempfile.TemporaryDirectory() as folder:
        destination = Path(folder, "result.onnx") if output is None else output
        encoded, text = _run(model, destination, options, Path(folder))
        result = _load(destination) if output is None else None
    fields = json.loads(encoded)
    for side in ("before", "after"):
        fields[side] = ModelSummary(**fields[side])
    return SimplifyReport(**fields, model=result, _text=text)


def _run(
    model: Any, output: FilePath, options: _core.SimplifyOptions, scratch: Path
) -> tuple[str, bytes]:
    if isinstance(model, str | PathLike):
        return _core.simplify_file(model, output, options)
    if type(model).__name__ != "ModelProto":
        raise _core.Error(f"expected a path or an onnx.ModelProto, got {type(model).__name__}")
    import onnx
    from google.protobuf.message import EncodeError

    try:
        encoded = model.SerializeToString()
    except (EncodeError, ValueError):
        encoded = None
    if encoded is not None and len(encoded) <= _PROTOBUF_LIMIT:
        return _core.simplify_bytes(encoded, output, options)
    # Saving with external data takes the weights out of the model that is saved.
    onnx.save(copy.deepcopy(model), scratch / "model.onnx", save_as_external_data=True)
    return _core.simplify_file(scratch / "model.onnx", output, options)


def _load(path: FilePath) -> ModelProto:
    try:
        import onnx
    except ImportError:
        raise _core.Error(
            "returning a model needs the onnx package; install it, or name an output file"
        ) from None
    return onnx.load(os.fspath(path))


def _names(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
