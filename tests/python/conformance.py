"""Holds simplify to ONNX Runtime's own Python package, with its optimizer off."""

import numpy as np
import onnx
import onnxruntime as ort

import ferry


def open_session(model):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return ort.InferenceSession(model.SerializeToString(), options)


def assert_same(actual, expected, rtol=1e-3, atol=1e-7):
    """The default tolerances are those of ONNX's own test runner."""
    if expected is None:
        assert actual is None
    elif isinstance(expected, list):
        for got, wanted in zip(actual, expected, strict=True):
            assert_same(got, wanted, rtol, atol)
    elif expected.dtype.kind in "fc":
        np.testing.assert_allclose(actual, expected, rtol, atol, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def simplified(model, folder, data=()):
    """The result, which must have needed no rescue by simplify's own check."""
    report = ferry.simplify(model, folder / "simple.onnx", data=data, threads=1)
    assert report.left_out == []
    result = onnx.load(folder / "simple.onnx")
    assert [each.name for each in result.graph.output] == [each.name for each in model.graph.output]
    return result, report
