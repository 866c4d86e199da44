"""The steps that take one file and need no more than a call."""

from typing import Unpack

from ferry import _core, _declared
from ferry._arguments import core_options, takes
from ferry._declared import (
    BundleOptions,
    BundleReport,
    ConvertOptions,
    ConvertReport,
    EvaluateOptions,
    EvaluateReport,
    InspectOptions,
    InspectReport,
    OptimizeOptions,
    OptimizeReport,
    PruneOptions,
    PruneReport,
    QuantizeOptions,
    QuantizeReport,
    VerifyOptions,
)
from ferry._images import FilePath


class VerifyReport(_declared.VerifyReport):
    """The fields are those of `ferry verify --json`. It is true only if the models agree."""

    def __bool__(self) -> bool:
        return self.verdict == "agrees"


@takes("VerifyOptions")
def verify(
    first: FilePath, second: FilePath | None = None, **options: Unpack[VerifyOptions]
) -> VerifyReport:
    """Runs two models on the same inputs, or one model on two providers, and compares them."""
    return VerifyReport.parse(*_core.verify(first, second, core_options("VerifyOptions", options)))


@takes("EvaluateOptions")
def evaluate(
    first: FilePath, second: FilePath | None = None, **options: Unpack[EvaluateOptions]
) -> EvaluateReport:
    """Says how good a model is on all of the labelled `data`, or compares two."""
    chosen = core_options("EvaluateOptions", options)
    return EvaluateReport.parse(*_core.evaluate(first, second, chosen))


@takes("InspectOptions")
def inspect(model: FilePath, **options: Unpack[InspectOptions]) -> InspectReport:
    """Describes a model, even one that cannot be run."""
    return InspectReport.parse(*_core.inspect(model, None, core_options("InspectOptions", options)))


@takes("OptimizeOptions")
def optimize(
    model: FilePath, output: FilePath, **options: Unpack[OptimizeOptions]
) -> OptimizeReport:
    """Writes a simplified model with its attention, layer normalizations and GELUs fused.

    Raises DeclinedError if the result is slower here or past the budget, unless `force`.
    """
    chosen = core_options("OptimizeOptions", options)
    return OptimizeReport.parse(*_core.optimize(model, output, chosen))


@takes("QuantizeOptions")
def quantize(
    model: FilePath, output: FilePath, **options: Unpack[QuantizeOptions]
) -> QuantizeReport:
    """Writes an int8 model that is within the accuracy budget.

    Raises DeclinedError if the result is slower here or past the budget, unless `force`.
    """
    chosen = core_options("QuantizeOptions", options)
    return QuantizeReport.parse(*_core.quantize(model, output, chosen))


@takes("PruneOptions")
def prune(model: FilePath, output: FilePath, **options: Unpack[PruneOptions]) -> PruneReport:
    """Writes a model with fewer channels that is `speedup` times as fast. It needs `data`.

    Unless `force`, raises DeclinedError if the result is past the budget, and Error if the speed-up
    is out of reach.
    """
    return PruneReport.parse(*_core.prune(model, output, core_options("PruneOptions", options)))


@takes("ConvertOptions")
def convert(model: FilePath, prefix: FilePath, **options: Unpack[ConvertOptions]) -> ConvertReport:
    """Writes PREFIX.param, .bin and .h for ncnn, or PREFIX.rknn, once the result is checked."""
    chosen = core_options("ConvertOptions", options)
    return ConvertReport.parse(*_core.convert(model, prefix, chosen))


@takes("BundleOptions")
def bundle(model: FilePath, folder: FilePath, **options: Unpack[BundleOptions]) -> BundleReport:
    """Writes a folder that runs the model on a machine with nothing installed but glibc."""
    return BundleReport.parse(*_core.bundle(model, folder, core_options("BundleOptions", options)))
