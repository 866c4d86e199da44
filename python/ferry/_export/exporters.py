"""PyTorch's two exporters, the faster one first."""

import re
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import version_converter

from .adaptive_pools import general_adaptive_pools
from .attention import FIRST_OPSET_WITH_ATTENTION, plain_attention
from .cases import Case, Plan
from .errors import raise_if_ours, require, summary
from .journal import Journal
from .network import Network
from .onnx_file import nodes_of, opset_of
from .place import Place
from .quantizers import has_quantizers
from .size_branches import SizeBranches
from .size_watch import SizeWatch
from .squeezes import KeptBatch
from .value_watch import ValueWatch

USUAL_OPSET = 17
NEWEST_TORCHSCRIPT_OPSET = 20
OLDEST_DYNAMO_OPSET = 18


@dataclass(frozen=True)
class Candidate:
    exporter: str
    model: onnx.ModelProto
    follows_branches: bool = True
    is_script: bool = False
    """It has every path of the model's code, and not only the example's."""


@dataclass
class Exporters:
    network: Network
    plan: Plan
    opset: int | None
    folder: Path
    journal: Journal

    faults: dict[str, str] = field(default_factory=dict)
    """What went wrong, by exporter."""
    branches: list[str] = field(default_factory=list)
    """Where the model looks at its input's values in Python."""
    needed_opset: int | None = None
    spells_out_pools: bool = False
    size_branches: SizeBranches = field(init=False)
    other_path: Case | None = None
    """A case on which the trace was wrong, since the decision at `culprit` went another way."""
    culprit: Place | None = None

    def __post_init__(self) -> None:
        self.size_branches = SizeBranches(self.network, self.plan)

    def candidates(self) -> Iterator[Candidate]:
        """Each is made only if the one before it is turned down."""
        module = self.network.wrapped
        is_script = isinstance(module, torch.jit.ScriptModule)
        first = self._traced(module if is_script else None)
        if self.branches:
            yield from self._scripted()
        if first:
            yield Candidate("torchscript", first, follows_branches=not self.branches)
        if not self.branches and (self.other_path or self.size_branches.out_of_reach):
            yield from self._scripted()
        # The other path may be right for all sizes, as a padding of 0 is.
        if self.other_path:
            self.size_branches = self.size_branches.for_trace_of(self.other_path)
            if again := self._traced(None):
                yield Candidate("torchscript", again, follows_branches=not self.branches)
        if not is_script and (second := self._try("dynamo", self._dynamo)):
            yield Candidate("dynamo", second)

    def turn_down(self, candidate: Candidate, fault: str, case: Case | None) -> None:
        self.journal.detail(f"{candidate.exporter}: {fault}")
        if not (self.culprit and candidate.exporter in self.faults):
            self.faults[candidate.exporter] = fault.splitlines()[0]
        if case and not self.culprit:
            with self.journal.silenced():
                self.culprit = self.size_branches.culprit(case)
            self.other_path = case if self.culprit else None

    def _traced(self, script: Any) -> onnx.ModelProto | None:
        model = self._try("torchscript", lambda: self._torchscript(script))
        with self.journal.silenced():
            self.size_branches.search()
        return model

    def _scripted(self) -> Iterator[Candidate]:
        module = self.network.wrapped
        scripted = self._try("script", lambda: self._torchscript(torch.jit.script(module)))
        self.faults.pop("script", None)
        if scripted:
            yield Candidate("torchscript", scripted, is_script=True)

    def _try(self, name: str, export: Callable[[], onnx.ModelProto]) -> onnx.ModelProto | None:
        self.journal.step(f"exporting with {name}")
        try:
            with self.journal.silenced():
                return self._at_opset(export())
        except Exception as error:
            raise_if_ours(error)
            self.faults[name] = _explain(error)
            self.journal.detail(f"{name} failed: {error}")
            return None

    def _tensors(self, case: Case) -> tuple[torch.Tensor, ...]:
        return tuple(torch.tensor(array) for array in case.arrays)

    def _names(self) -> dict[str, list[str]]:
        inputs = [each.name for each in self.plan.inputs]
        return {"input_names": inputs, "output_names": self.plan.output_names}

    def _torchscript(self, script: Any, opset: int | None = None) -> onnx.ModelProto:
        """Converts a ScriptModule if given one, and otherwise traces the network."""
        opset = opset or min(self.opset or USUAL_OPSET, NEWEST_TORCHSCRIPT_OPSET)
        arguments: tuple[Any, ...] = self._tensors(self.size_branches.plan.traced)
        keywords = None
        if script is not None:
            call = self.network.call_with(arguments)
            arguments, keywords = call.args, call.kwargs
        free_axes = {
            each.name: {n: axis for n, axis in enumerate(each.shape) if isinstance(axis, str)}
            for each in self.plan.inputs
        }
        path = self.folder / "exported.onnx"
        decisions = self.size_branches.decisions if script is None else []
        decisions.clear()
        watched = self.network.watched(
            lambda inputs: [SizeWatch(decisions), ValueWatch(inputs, self.branches), KeptBatch()]
        )
        try:
            with (
                watched,
                plain_attention() if opset < FIRST_OPSET_WITH_ATTENTION else nullcontext(),
                general_adaptive_pools() if self.spells_out_pools else nullcontext(),
            ):
                torch.onnx.export(
                    self.network if script is None else script,
                    arguments,
                    str(path),
                    kwargs=keywords,
                    dynamo=False,
                    opset_version=opset,
                    dynamic_axes=free_axes,
                    autograd_inlining=not has_quantizers(self.network),
                    **self._names(),
                )
        except Exception as error:
            if (
                re.search(r"adaptive[ _](avg|max|pool)", str(error)[:300])
                and not self.spells_out_pools
            ):
                self.spells_out_pools = True
                return self._torchscript(script, opset)
            needed = _needed_opset(error)
            if needed is None or not opset < needed <= NEWEST_TORCHSCRIPT_OPSET:
                raise
            if self.opset is not None:
                self.needed_opset = needed
                raise
            return self._torchscript(script, needed)
        return onnx.load(path)

    def _dynamo(self) -> onnx.ModelProto:
        require("onnxscript")
        free_axes = tuple(
            {n: torch.export.Dim.DYNAMIC for n, axis in enumerate(each.shape) if type(axis) is str}
            for each in self.plan.inputs
        )
        program = torch.onnx.export(
            self.network.eval(),
            self._tensors(self.plan.traced),
            dynamo=True,
            opset_version=max(self.opset or 0, OLDEST_DYNAMO_OPSET),
            dynamic_shapes={"tensors": free_axes} if any(free_axes) else None,
            verbose=self.journal.verbose,
            **self._names(),
        )
        model: onnx.ModelProto = program.model_proto
        return model

    def _at_opset(self, model: onnx.ModelProto) -> onnx.ModelProto:
        written = opset_of(model)
        if self.opset is None or written == self.opset:
            return model
        for node in nodes_of(model):
            # The converter would carry this attribute into opsets that lack it.
            for attribute in list(node.attribute):
                if attribute.name == "noop_with_empty_axes" and attribute.i == 0:
                    node.attribute.remove(attribute)
        try:
            return version_converter.convert_version(model, self.opset)
        except Exception as error:
            self.needed_opset = self.needed_opset or written
            reason = str(error).rpartition("failed: ")[2].strip()
            raise _NoConversionError(
                f"it writes opset {written}, which cannot be converted to {self.opset}: {reason}"
            ) from None


class _NoConversionError(Exception):
    pass


def _needed_opset(error: BaseException) -> int | None:
    match = re.search(r"(?:added in version|try opset version) (\d+)", str(error))
    return int(match[1]) if match else None


def _explain(error: BaseException) -> str:
    """Names the operator, if there is one to name."""
    if isinstance(error, _NoConversionError):
        return str(error)
    while error.__cause__ is not None:
        error = error.__cause__
    match = re.search(
        r"the operator '?([\w:.]+)|No ONNX function found .*?op='([\w.]+)", str(error)
    )
    if not match:
        return summary(error)
    needed = _needed_opset(error)
    state = f"needs opset {needed}" if needed else "has no ONNX form"
    return f"the operator {match[1] or match[2]} {state}"
