"""Small models from text, and ONNX Runtime with its optimizer off as the judge of their answers."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import helper, numpy_helper

import ferry

END = 2**63 - 1


def normal(*shape, dtype=np.float32, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape), dtype)


def positive(*shape, dtype=np.float32):
    return np.abs(normal(*shape, dtype=dtype, seed=1)) + dtype(0.5)


def batch_norm(channels, dtype=np.float32):
    """The constants for `BatchNormalization(t, gamma, beta, mean, variance)`."""
    names = ["gamma", "beta", "mean"]
    constants = {name: normal(channels, dtype=dtype, seed=2 + i) for i, name in enumerate(names)}
    return {**constants, "variance": positive(channels, dtype=dtype)}


def model_of(inputs, body, outputs="y", opset=17, **constants):
    """Python floats become float32, and integers int64. Nodes may be parted by semicolons."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "custom" : 1]>'
    declared = outputs if " " in outputs else "float[] " + outputs.replace(",", ", float[] ")
    lines = body.replace(";", "\n")
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => ({declared}) {{ {lines} }}")
    for name, value in constants.items():
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray | np.generic):
            array = array.astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    if " " not in outputs:
        for output in model.graph.output:
            output.ClearField("type")
        model = onnx.shape_inference.infer_shapes(model)
        del model.graph.value_info[:]
    return model


def run(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def shape_of(value):
    return [axis.dim_param or axis.dim_value for axis in value.type.tensor_type.shape.dim]


def inputs_for(model, free_size):
    random = np.random.default_rng(free_size)
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = {}
    for value in model.graph.input:
        shape = [free_size if isinstance(size, str) else size for size in shape_of(value)]
        dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        if dtype.kind == "b":
            array = random.random(shape) < 0.5 if shape else free_size % 2
        elif dtype.kind in "iu":
            array = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
        else:
            array = random.standard_normal(shape) * 3
        if value.name not in weights:
            inputs[value.name] = np.asarray(array, dtype)
    return inputs


def assert_same(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            tolerance = 20 * np.finfo(wanted.dtype).eps * largest
            np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance)
        else:
            np.testing.assert_array_equal(got, wanted)


def assert_was_compared(report):
    """Some models here are blank on purpose, such as a product with 0."""
    assert report.check["samples"], report.check["reason"]
    assert report.checked or "on every input" in report.check["reason"]


def simplified(model, warnings=0, **options):
    """The result, which the rules must have got right with no help from ferry's check."""
    report = ferry.simplify(model, threads=1, **options)
    assert_was_compared(report)
    assert report.left_out == []
    assert len(report.warnings) <= warnings, report.warnings
    onnx.checker.check_model(report.model, full_check=True)
    assert [o.name for o in report.model.graph.output] == [o.name for o in model.graph.output]
    for size in (7, 10):
        inputs = inputs_for(model, size)
        assert_same(run(report.model, inputs), run(model, inputs))
    return report.model


def ops(model_or_graph):
    graph = getattr(model_or_graph, "graph", model_or_graph)
    return " ".join(node.op_type for node in graph.node)


def ops_after(*arguments, **keywords):
    return ops(simplified(model_of(*arguments, **keywords)))


def is_kept(*arguments, **keywords):
    model = model_of(*arguments, **keywords)
    return ops(simplified(model)) == ops(model)
