"""int8 that keeps its accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ferry import _core
from ferry._arguments import Data, Shapes, accuracy_options, shape_arguments, words
from ferry._pictures import FilePath, RecipeSource, Task, meaning_of
from ferry._report import Report, unless_declined


@dataclass(frozen=True)
class QuantizeReport(Report):
    """The fields are those of `ferry quantize --json`."""

    written: bool
    objections: list[str]
    mode: str
    target: str | None
    ranges: str | None
    rounding: str
    weight_bits: int
    calibration_samples: int
    int8_layers: int
    float_layers: list[dict[str, str]]
    mixed_tensors: list[str]
    bytes_before: int
    bytes_after: int
    accuracy: dict[str, Any]
    saturation: dict[str, int]
    timing: dict[str, Any]
    warnings: list[str]


def quantize(
    model: FilePath,
    output: FilePath,
    *,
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
    mode: Literal["auto", "static", "dynamic"] = "auto",
    target: Literal["x86_64", "aarch64", "openvino", "tensorrt", "ncnn"] | None = None,
    ranges: Literal["least-error", "min-max", "percentile", "entropy"] = "least-error",
    percentile: float = 99.999,
    rounding: Literal["compensated", "nearest"] = "compensated",
    reduce_range: bool = False,
    keep_float: Sequence[str] = (),
    shapes: Shapes | None = None,
    force: bool = False,
    provider: str = "auto",
    threads: int = 0,
) -> QuantizeReport:
    """Writes an int8 model that is within the accuracy budget. `data` holds paths, or dicts of
    arrays by input.

    Raises DeclinedError if the result is slower here or past the budget, unless `force`.
    """
    options = _core.QuantizeOptions()
    options.accuracy = accuracy_options(
        data, test_data, labels, recipe, max_drop, meaning_of(task, head, answer, scores), max_error
    )
    options.mode = mode
    options.target = target or ""
    options.ranges = ranges
    options.percentile = percentile
    options.rounding = rounding
    options.reduce_range = bool(reduce_range)
    options.keep_float = words(keep_float)
    options.shapes = shape_arguments(shapes)
    options.force = bool(force)
    options.provider = provider
    options.threads = threads
    return unless_declined(QuantizeReport, *_core.quantize_file(model, output, options))
