"""Fewer nodes, the same answers."""

from __future__ import annotations

import copy
import os
import tempfile
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from ferry import _core, _declared
from ferry._arguments import core_options, takes
from ferry._declared import SimplifyOptions
from ferry._images import FilePath

if TYPE_CHECKING:
    from onnx import ModelProto

_PROTOBUF_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class SimplifyReport(_declared.SimplifyReport):
    """The fields are those of `ferry simplify --json`."""

    model: ModelProto | None = field(repr=False)
    """The result, if it was not written to a file."""


@takes("SimplifyOptions")
def simplify(
    model: FilePath | ModelProto, output: FilePath | None = None, **options: Unpack[SimplifyOptions]
) -> SimplifyReport:
    """Simplifies a model, and checks the result against it. A ModelProto is not altered.

    The result is written to `output`, or else is the report's `model`. `shapes` is as in
    `{"image": ["batch", 3, 224, 224]}`, and `data` holds paths, or dicts of arrays by input.
    """
    chosen = core_options("SimplifyOptions", options)
    with tempfile.TemporaryDirectory() as folder:
        destination = Path(folder, "result.onnx") if output is None else output
        encoded, text = _run(model, destination, chosen, Path(folder))
        result = _load(destination) if output is None else None
    return SimplifyReport.parse(encoded, text, model=result)


def _run(model: Any, output: FilePath, options: dict[str, Any], scratch: Path) -> tuple[str, bytes]:
    if isinstance(model, str | PathLike):
        return _core.simplify(model, output, options)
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
    return _core.simplify(scratch / "model.onnx", output, options)


def _load(path: FilePath) -> ModelProto:
    try:
        import onnx
    except ImportError:
        raise _core.Error(
            "returning a model needs the onnx package; install it, or name an output file"
        ) from None
    return onnx.load(os.fspath(path))
