"""Runs the exported file on ONNX Runtime, with its optimizer off, and compares with PyTorch."""

import copy
import os
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from ferry._core import Error, ExportedModel

from .cases import Case, Plan, at_other_scales
from .errors import raise_if_ours
from .network import Array, Network
from .ranked_rows import in_the_same_order
from .report import CheckReport
from .signature import batch_axis

# A file is put down to rounding only if it is within this of the output's largest value, and no
# more than this many times as far from the float64 answer as PyTorch's float32 is.
_MOST_ROUNDING, _ROUNDING_RATIO = 1e-2, 4
_NO_KERNEL = ("Could not find an implementation", "is not a registered function/op")


class MismatchError(Exception):
    """The file does not compute what PyTorch does."""

    def __init__(self, message: str, case: Case | None = None) -> None:
        super().__init__(message)
        self.case = case


class Check:
    def __init__(self, path: Path, fed: Sequence[str], network: Network, plan: Plan) -> None:
        """`fed` names the inputs that the file has, since an exporter drops unused ones."""
        self._path, self._fed, self._network, self._plan = path, fed, network, plan
        self._report = CheckReport()
        self._doubts: dict[str, str] = {}
        try:
            self.model = ExportedModel(path)
        except Error as error:
            raise MismatchError(f"its file does not load: {self._reason(error)}") from None

    def run(self, more: Iterable[Case]) -> CheckReport:
        plan, report = self._plan, self._report
        try:
            self.model.open()
        except Error as error:
            reason = self._reason(error)
            if any(text in reason for text in _NO_KERNEL):
                return CheckReport(reasons=[f"ONNX Runtime's CPU provider cannot run it: {reason}"])
            raise MismatchError(f"its file does not load: {reason}") from None

        for case in chain(plan.cases, more):
            self._compare(case, plan.output_names)
        self._wake_blank_outputs()

        report.reasons = [
            *(f'PyTorch took no second size of the axis "{axis}"' for axis in plan.untried_axes),
            *(f'output "{name}" {doubt}' for name, doubt in self._doubts.items()),
        ]
        if (blank := self.model.why_empty()) and not self._doubts:
            report.reasons.append(f"{blank} (try --data)")
        report.checked = not report.reasons
        left_out = self._doubts.keys() | (self.model.blank_outputs() if blank else set())
        report.outputs_compared = len(set(plan.output_names) - left_out)
        if batch := batch_axis(plan.inputs):
            report.batch_sizes = sorted({case.sizes[batch] for case in plan.cases})
        return report

    def _wake_blank_outputs(self) -> None:
        cases = at_other_scales(self._network, self._plan)
        while (blank := self.model.blank_outputs()) and (case := next(cases, None)):
            try:
                self._compare(case, blank)
            except MismatchError:
                # On numbers that it was not made for, a detector's scores are all near ties.
                if not any(map(self.model.is_decided, blank)):
                    raise

    def _compare(self, case: Case, wanted: Collection[str]) -> None:
        names = self._plan.output_names
        named = zip((each.name for each in self._plan.inputs), case.arrays, strict=True)
        inputs = {name: array for name, array in named if name in self._fed}
        ours = self._run(inputs, case)
        theirs = list(map(_with_lost_axes, case.expected, ours, self._plan.traced.expected))
        ours, theirs = in_the_same_order(names, ours, theirs)
        for index, name in enumerate(names):
            if name not in wanted:
                continue
            fault, largest = self.model.compare(name, inputs, theirs[index], ours[index])
            if not fault:
                self._report.largest_error = max(self._report.largest_error, largest)
            elif doubt := self._doubt_about_pytorch(case, inputs, index, ours[index]):
                self._doubts.setdefault(name, doubt)
            else:
                raise MismatchError(f'output "{name}" differs on {case.title}: {fault}', case)
        answers = zip(names, case.expected, strict=True)
        self.model.cover({name: array for name, array in answers if name in wanted}, case.is_real)

    def _run(self, inputs: dict[str, Array], case: Case) -> list[Array]:
        names = self._plan.output_names
        try:
            results = self.model.run(os.fsencode(case.title), inputs)
        except Error as error:
            reason = self._reason(error)
            raise MismatchError(f"its file fails on {case.title}: {reason}", case) from None
        if len(case.expected) != len(names) or results.keys() != set(names):
            raise MismatchError(
                f"its file has {len(results)} outputs, "
                f"but PyTorch gives {len(case.expected)} on {case.title}",
                case,
            )
        return [results[name] for name in names]

    def _doubt_about_pytorch(
        self, case: Case, inputs: dict[str, Array], index: int, got: Array
    ) -> str | None:
        """Why PyTorch's answer is too noisy to compare the file with, if it is."""
        expected = case.expected[index]
        if got.shape != expected.shape or got.dtype != expected.dtype:
            return None
        _, again = self._network.run(case.arrays)[index]
        if self.model.compare(self._plan.output_names[index], inputs, expected, again)[0]:
            return "changes from run to run in PyTorch"
        return _own_rounding(self._network, case, index, got)

    def _reason(self, error: Error) -> str:
        raise_if_ours(error)
        path = self._path
        return str(error).replace(f"{path}: ", "").replace(str(path), path.name).splitlines()[0]


def _with_lost_axes(expected: Array, got: Array, traced: Array) -> Array:
    """At a batch of 1, a bare `.squeeze()` drops the batch axis too. The file may keep it."""
    is_squeezed = expected.ndim < traced.ndim == got.ndim and got.shape[:1] == (1,)
    return expected[None] if is_squeezed else expected


def _own_rounding(network: Network, case: Case, index: int, got: Array) -> str | None:
    expected = case.expected[index]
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
