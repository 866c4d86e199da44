"""What a model holds, and what it costs."""

import json
from dataclasses import dataclass, field
from typing import Any

from ferry import _core
from ferry._arguments import Shapes, shape_arguments
from ferry._pictures import FilePath
from ferry._report import Report


@dataclass(frozen=True)
class InspectReport(Report):
    """The fields are those of `ferry inspect --json`."""

    model: str
    bytes: int
    ir_version: int
    opsets: dict[str, int]
    metadata: dict[str, str]
    inputs: list[dict[str, str]]
    outputs: list[dict[str, str]]
    recipe: dict[str, Any] | None = field(repr=False)
    nodes: int
    parameters: int
    flops: float
    shapes: dict[str, list[int]]
    operators: list[dict[str, Any]]
    onnxruntime: str
    providers: dict[str, dict[str, int]]
    declined: list[dict[str, Any]]
    warnings: list[dict[str, str]]
    layers: list[dict[str, Any]] = field(repr=False)


def inspect(
    model: FilePath,
    *,
    shapes: Shapes | None = None,
    provider: str = "auto",
    html: FilePath | None = None,
) -> InspectReport:
    """Describes a model, even one that cannot be run.

    Args:
        model: The ONNX file.
        shapes: Sizes of free axes for counting FLOPs, as in `{"image": [1, 3, 224, 224]}`.
        provider: The one that the nodes are offered to.
        html: Where to write a page with the graph and the cost of each layer.
    """
    encoded, text = _core.inspect(model, shape_arguments(shapes), provider, html)
    return InspectReport(**json.loads(encoded), _text=text)
