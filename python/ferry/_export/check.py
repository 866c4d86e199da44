"""Runs the exported file on ONNX Runtime, with its optimizer off, and compares with PyTorch."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ferry._core import Error
from ferry._model import Model

from .cases import Case, Plan
from .network import Array, Network
from .report import CheckReport, format_shape
from .signature import batch_axis

# Relative to each value, and to the output's largest.
_TOLERANCE = (1e-3, 1e-5)
_FLOAT16_TOLERANCE = (1e-2, 1e-2)
# Rounding decides an argmax between near-equal values either way.
_INTEGER_TIES = 1e-4
_NO_KERNEL = ("Could not find an implementation", "is not a registered function/op")


class MismatchError(Exception):
    """The file does not compute what PyTorch does."""


def check(
    path: Path, fed: Sequence[str], network: Network, plan: Plan, more: Iterable[Case]
) -> CheckReport:
    """`fed` names the inputs that the file has, since an exporter drops those that are unused."""
    try:
        model = Model(path, provider="cpu", optimization="none")
    except Error as error:
        reason = _without_path(error, path)
        if any(text in reason for text in _NO_KERNEL):
            return CheckReport(reasons=[f"ONNX Runtime's CPU provider cannot run it: {reason}"])
        raise MismatchError(f"its file does not load: {reason}") from None

    report = CheckReport()
    extremes: dict[str, set[float]] = {}  # Of each output that had values to compare.
    random: set[str] = set()
    for cases in (plan.cases, more):
        for case in cases:
            named = zip((each.name for each in plan.inputs), case.arrays, strict=True)
            try:
                results = model.run({name: array for name, array in named if name in fed})
            except Error as error:
                reason = _without_path(error, path)
                raise MismatchError(f"its file fails on {case.title}: {reason}") from None
            if not len(results) == len(case.expected) == len(plan.output_names):
                raise MismatchError(
                    f"its file has {len(results)} outputs, "
                    f"but PyTorch gives {len(case.expected)} on {case.title}"
                )
            for index, name in enumerate(plan.output_names):
                expected, got = case.expected[index], np.asarray(results[name])
                fault = difference(got, expected)
                if fault and got.shape == expected.shape and _is_random(network, case, index):
                    random.add(name)
                elif fault:
                    raise MismatchError(f'output "{name}" {fault}, on {case.title}')
                elif (finite := np.isfinite(expected)).any():
                    errors = np.abs(got[finite].astype(float) - expected[finite])
                    report.largest_error = max(report.largest_error, float(errors.max()))
                    values = expected[finite]
                    extremes.setdefault(name, set()).update([values.min(), values.max()])

    report.reasons = _gaps(plan, extremes, random)
    report.checked = not report.reasons
    report.outputs_compared = len(extremes.keys() - random)
    if batch := batch_axis(plan.inputs):
        report.batch_sizes = sorted({case.sizes[batch] for case in plan.cases})
    return report


def difference(got: Array, expected: Array) -> str | None:
    """Says how the two differ, or gives None if they agree."""
    if got.shape != expected.shape or got.dtype != expected.dtype:
        return (
            f"is {got.dtype} {format_shape(got.shape)}, "
            f"but PyTorch's is {expected.dtype} {format_shape(expected.shape)}"
        )
    if expected.dtype.kind == "f":
        relative, absolute = _FLOAT16_TOLERANCE if expected.dtype == np.float16 else _TOLERANCE
        largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        wrong = ~np.isclose(got, expected, relative, absolute * largest, equal_nan=True)
        allowed = 0.0
    else:
        wrong, allowed = got != expected, _INTEGER_TIES * expected.size
    if wrong.sum() <= allowed:
        return None
    with np.errstate(invalid="ignore"):
        worst = np.argmax(np.where(wrong, np.abs(got.astype(float) - expected), -1))
    return (
        f"differs in {wrong.sum()} of {expected.size} values, "
        f"at worst {got.flat[worst]:.6g} for PyTorch's {expected.flat[worst]:.6g}"
    )


def _is_random(network: Network, case: Case, index: int) -> bool:
    _, again = network.run(case.arrays)[index]
    return difference(again, case.expected[index]) is not None


def _gaps(plan: Plan, extremes: dict[str, set[float]], random: set[str]) -> list[str]:
    """What a pass of the comparison does not show."""
    gaps = [f'PyTorch took no second size of the axis "{axis}"' for axis in plan.untried_axes]
    for name in plan.output_names:
        if name in random:
            gaps.append(f'output "{name}" changes from run to run in PyTorch')
        elif name not in extremes:
            gaps.append(f'output "{name}" was empty, infinite or NaN on every input (try --data)')
    if extremes and all(len(values) == 1 for values in extremes.values()):
        gaps.append("the outputs had one and the same value on every input (try --data)")
    return gaps


def _without_path(error: Error, path: Path) -> str:
    return str(error).replace(f"{path}: ", "").replace(str(path), path.name).splitlines()[0]
