"""Fused transformers, and float16."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ferry import _core
from ferry._arguments import Data, Shapes, accuracy_options, shape_arguments, words
from ferry._pictures import FilePath, RecipeSource, Task, meaning_of
from ferry._report import CheckedReport, unless_declined


@dataclass(frozen=True)
class OptimizeReport(CheckedReport):
    """The fields are those of `ferry optimize --json`."""

    written: bool
    objections: list[str]
    target: str
    level: str | None
    attention_blocks: int
    fused: dict[str, int]
    left_alone: list[dict[str, str]]
    nothing_to_fuse: str | None
    nodes_before: int
    nodes_after: int
    bytes_before: int
    bytes_after: int
    fp16: dict[str, Any] | None
    timing: dict[str, Any] | None
    warnings: list[str]


def optimize(
    model: FilePath,
    output: FilePath,
    *,
    target: Literal["cpu", "cuda", "tensorrt"] = "cpu",
    skip: Sequence[str] = (),
    level: Literal["basic", "extended", "all"] | None = None,
    fp16: bool = False,
    keep_float: Sequence[str] = (),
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
    force: bool = False,
    provider: str = "auto",
    threads: int = 0,
) -> OptimizeReport:
    """Writes a simplified model whose attention, layer normalizations and GELUs are ONNX Runtime's
    fused operators. `data` holds paths, or dicts of arrays by input.

    Raises DeclinedError if the result is slower here or past the budget, unless `force`.
    """
    options = _core.OptimizeOptions()
    options.target = target
    options.skip = words(skip)
    options.level = level or ""
    options.fp16 = bool(fp16)
    options.keep_float = words(keep_float)
    options.accuracy = accuracy_options(
        data, test_data, labels, recipe, max_drop, meaning_of(task, head, answer, scores), max_error
    )
    options.shapes = shape_arguments(shapes)
    options.force = bool(force)
    options.provider = provider
    options.threads = threads
    return unless_declined(OptimizeReport, *_core.optimize_file(model, output, options))
