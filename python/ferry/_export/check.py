"""Runs the exported file on ONNX Runtime, with its optimizer off, and compares with PyTorch."""

import copy
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from ferry._core import Error
from ferry._model import Model

from .cases import Case, Plan
from .network import Array, Network
from .ranked_rows import in_the_same_order
from .report import CheckReport, format_shape
from .signature import batch_axis

# Relative to each value, and to the output's largest.
_TOLERANCE = (1e-3, 1e-5)
_FLOAT16_TOLERANCE = (1e-2, 1e-2)
# Rounding decides an argmax between near-equal values either way.
_INTEGER_TIES = 1e-4
# A file is put down to rounding only if it is within this of the output's largest value, and no
# more than this many times as far from the float64 answer as PyTorch's float32 is.
_MOST_ROUNDING, _ROUNDING_RATIO = 1e-2, 4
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
    doubts: dict[str, str] = {}
    for case in chain(plan.cases, more):
        results = _run(model, path, fed, plan, case)
        names = plan.output_names
        ours, theirs = in_the_same_order(names, [results[name] for name in names], case.expected)
        for index, name in enumerate(names):
            expected, got = theirs[index], ours[index]
            if fault := difference(got, expected):
                doubt = _doubt_about_pytorch(network, case, index, got)
                if not doubt:
                    raise MismatchError(f'output "{name}" {fault}, on {case.title}')
                doubts.setdefault(name, doubt)
            elif (finite := np.isfinite(expected)).any():
                values = expected[finite]
                worst = float(np.abs(got[finite].astype(float) - values).max())
                report.largest_error = max(report.largest_error, worst)
                extremes.setdefault(name, set()).update([values.min(), values.max()])

    report.reasons = _gaps(plan, extremes, doubts)
    report.checked = not report.reasons
    report.outputs_compared = len(extremes.keys() - doubts.keys())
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


def _run(model: Model, path: Path, fed: Sequence[str], plan: Plan, case: Case) -> dict[str, Array]:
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
    return results


def _doubt_about_pytorch(network: Network, case: Case, index: int, got: Array) -> str | None:
    """Why PyTorch's answer is too loose to hold the file to, if it is."""
    expected = case.expected[index]
    if got.shape != expected.shape or got.dtype != expected.dtype:
        return None
    if difference(network.run(case.arrays)[index][1], expected):
        return "changes from run to run in PyTorch"

    apart = np.abs(got.astype(float) - expected).max()
    if expected.dtype != np.float32 or not apart <= _MOST_ROUNDING * np.abs(expected).max():
        return None
    try:
        doubles = [a.astype(float) if a.dtype == np.float32 else a for a in case.arrays]
        _, exact = copy.deepcopy(network).double().run(doubles)[index]
        rounding = np.abs(expected - exact).max()
    except Exception:  # Not every model can be copied, or run in float64.
        return None
    if not np.abs(got - exact).max() <= _ROUNDING_RATIO * rounding:
        return None
    return (
        f"is {apart:.1e} from PyTorch's, which is past the tolerance, "
        f"but PyTorch's own rounding moves it by {rounding:.1e}"
    )


def _gaps(plan: Plan, extremes: dict[str, set[float]], doubts: dict[str, str]) -> list[str]:
    """What a pass of the comparison does not show."""
    gaps = [f'PyTorch took no second size of the axis "{axis}"' for axis in plan.untried_axes]
    for name in plan.output_names:
        if name in doubts:
            gaps.append(f'output "{name}" {doubts[name]}')
        elif name not in extremes:
            gaps.append(f'output "{name}" was empty, infinite or NaN on every input (try --data)')
    if extremes and all(len(values) == 1 for values in extremes.values()):
        gaps.append("the outputs had one and the same value on every input (try --data)")
    return gaps


def _without_path(error: Error, path: Path) -> str:
    return str(error).replace(f"{path}: ", "").replace(str(path), path.name).splitlines()[0]
