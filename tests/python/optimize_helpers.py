"""Optimizes small models, and runs the results on stock ONNX Runtime."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnxruntime

import ferry
from quantize_helpers import decibels
from simplify_helpers import inputs_for, run


@dataclass
class Result:
    original: onnx.ModelProto
    model: onnx.ModelProto
    path: Path
    report: ferry.OptimizeReport

    @property
    def ops(self):
        return Counter(node.op_type for node in self.model.graph.node)

    def snr(self, inputs):
        """The worst of ONNX Runtime with its optimizer off and on, and of ferry's provider."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        by_name = ferry.Model(self.path, threads=1).run(inputs)
        answers = [
            run(self.model, inputs),
            onnxruntime.InferenceSession(self.path, options).run(None, inputs),
            [by_name[output.name] for output in self.original.graph.output],
        ]
        expected = run(self.original, inputs)
        pairs = [pair for answer in answers for pair in zip(expected, answer, strict=True)]
        assert all((a.shape, a.dtype) == (b.shape, b.dtype) for a, b in pairs)
        figures = [decibels(a, b) for a, b in pairs]
        assert all(figure == figure for figure in figures), "an answer holds NaN"
        return min(figures)

    def reasons(self):
        return " ".join(each["reason"] for each in self.report.left_alone)


def optimized(folder, model, **options):
    """Forced, so that no timing decides. The fusions must have needed no rescue by the check."""
    if isinstance(model, Path):
        model = onnx.load(model)
    onnx.save(model, folder / "original.onnx")
    path = folder / "optimized.onnx"
    report = ferry.optimize(folder / "original.onnx", path, force=True, threads=1, **options)
    result = Result(model, onnx.load(path), path, report)
    assert report.checked and "changed the answers" not in result.reasons()
    onnx.checker.check_model(result.model, full_check=True)
    for ends in ("input", "output"):
        before, after = (getattr(each.graph, ends) for each in (model, result.model))
        assert [(v.name, v.type.tensor_type.elem_type) for v in before] == [
            (v.name, v.type.tensor_type.elem_type) for v in after
        ]
    return result


def fused(folder, model, **options):
    """The same, and it must keep the answers at sizes that ferry's own check does not try."""
    result = optimized(folder, model, **options)
    assert result.snr(inputs_for(model, 9)) > 90
    return result
