"""Fewer channels, for speed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ferry import _core
from ferry._arguments import Data, Shapes, accuracy_options, shape_arguments
from ferry._pictures import FilePath, RecipeSource, Task, meaning_of
from ferry._report import Report, unless_declined


@dataclass(frozen=True)
class PruneReport(Report):
    """The fields are those of `ferry prune --json`."""

    written: bool
    objections: list[str]
    measure: str
    speedup_wanted: float
    speedup: float
    calibration_samples: int
    layers: list[dict[str, Any]] = field(repr=False)
    parameters_before: int
    parameters_after: int
    bytes_before: int
    bytes_after: int
    accuracy: dict[str, Any]
    timing: dict[str, Any]
    curve: list[dict[str, Any]] = field(repr=False)
    warnings: list[str]


def prune(
    model: FilePath,
    output: FilePath,
    *,
    speedup: float,
    data: Data | Sequence[Data],
    test_data: FilePath | Sequence[FilePath] = (),
    labels: FilePath | Sequence[FilePath] = (),
    recipe: RecipeSource | None = None,
    task: Task | None = None,
    answer: str | None = None,
    scores: str | None = None,
    head: str | None = None,
    max_drop: float = 1,
    max_error: float | None = None,
    measure: Literal["time", "flops"] = "time",
    curve_points: int = 3,
    shapes: Shapes | None = None,
    force: bool = False,
    provider: str = "auto",
    threads: int = 0,
) -> PruneReport:
    """Writes a model with fewer channels that is `speedup` times as fast. `data` holds paths, or
    dicts of arrays by input.

    Unless `force`, raises DeclinedError if the result is past the budget, and Error if the speed-up
    is out of reach.
    """
    options = _core.PruneOptions()
    options.accuracy = accuracy_options(
        data, test_data, labels, recipe, max_drop, meaning_of(task, head, answer, scores), max_error
    )
    options.speedup = speedup
    options.measure = measure
    options.curve_points = curve_points
    options.shapes = shape_arguments(shapes)
    options.force = bool(force)
    options.provider = provider
    options.threads = threads
    return unless_declined(PruneReport, *_core.prune_file(model, output, options))
