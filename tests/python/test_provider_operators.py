"""ONNX's own operator tests, on the plugin."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from provider_support import reference, regions, session
from simplify_helpers import model_of, normal

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"

# Operators that the engine has, and how many of their tests at least must reach the engine.
# The rest have types or ranks that it leaves to ONNX Runtime, and must pass all the same.
OPERATORS = {
    "Add": 2,
    "AveragePool": 10,
    "BatchNormalization": 2,
    "Clip": 4,
    "Concat": 4,
    "Conv": 20,
    "Div": 2,
    "Flatten": 6,
    "Gelu": 4,
    "Gemm": 7,
    "GlobalAveragePool": 2,
    "HardSigmoid": 2,
    "HardSwish": 1,
    "LeakyRelu": 2,
    "MatMul": 1,
    "MaxPool": 10,
    "Mul": 2,
    "PRelu": 2,
    "Relu": 1,
    "Reshape": 8,
    "Resize": 3,
    "Shape": 8,
    "Sigmoid": 1,
    "Slice": 6,
    "Split": 10,
    "Squeeze": 2,
    "Sub": 2,
    "Tanh": 1,
    "Transpose": 7,
    "Unsqueeze": 6,
}


@pytest.fixture(scope="module")
def cases():
    by_operator = {}
    for path in sorted([*DATA.glob("node/*/model.onnx"), *DATA.glob("pytorch-*/*/model.onnx")]):
        model = onnx.load(path)
        if len(model.graph.node) == 1:
            by_operator.setdefault(model.graph.node[0].op_type, []).append((path.parent, model))
    return by_operator


def tensors(folder, kind):
    paths = sorted((folder / "test_data_set_0").glob(f"{kind}_*.pb"))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def with_weights(original, arrays, free):
    """The model with all but its first `free` inputs made constant, as a real one has them."""
    model = onnx.ModelProto()
    model.CopyFrom(original)
    constant = {tensor.name for tensor in model.graph.initializer}
    given = [value for value in original.graph.input if value.name not in constant]
    for value, array in list(zip(given, arrays, strict=True))[free:]:
        model.graph.initializer.append(numpy_helper.from_array(array, value.name))
    del model.graph.input[:]
    model.graph.input.extend(given[:free])
    model.ir_version = max(model.ir_version, 4)
    return model, {value.name: array for value, array in zip(given[:free], arrays, strict=False)}


def passes(make_session, model, feeds, expected):
    try:
        actual = make_session(model).run(None, feeds)
    except Exception:  # The reference lacks some types and old opsets.
        return False
    return all(
        a.shape == e.shape and np.allclose(a, e, rtol=1e-3, atol=1e-6, equal_nan=True)
        for a, e in zip(actual, expected, strict=True)
    )


@pytest.mark.parametrize("operator", OPERATORS)
def test_every_case_that_onnx_runtime_passes(cases, operator):
    taken = set()
    for folder, original in cases[operator]:
        inputs, expected = tensors(folder, "input"), tensors(folder, "output")
        for free in {1, len(inputs)}:
            model, feeds = with_weights(original, inputs, free)
            if not passes(reference, model, feeds, expected):
                continue
            ours = session(model, optimize=False, options={"claim": "all"})
            for actual, wanted in zip(ours.run(None, feeds), expected, strict=True):
                np.testing.assert_allclose(
                    actual, wanted, rtol=1e-3, atol=1e-6, err_msg=folder.name, strict=True
                )
            if regions(ours):
                taken.add(folder.name)
    assert len(taken) >= OPERATORS[operator]


@pytest.mark.parametrize(
    "node",
    [
        "ConvTranspose<strides = [2, 2]>(x, filters)",
        "Gather<axis = 1>(x, index)",
        "LayerNormalization(x, row, row)",
        "ReduceMean<axes = [2, 3]>(x)",
    ],
)
def test_forms_that_onnx_has_no_case_for(node):
    constants = {"filters": normal(8, 4, 2, 2), "index": np.int64(3), "row": normal(6)}
    model, feeds = (
        model_of("float[2,8,5,6] x", f"y = {node}", **constants),
        {"x": normal(2, 8, 5, 6)},
    )
    ours = session(model, optimize=False, options={"claim": "all"})
    assert regions(ours)
    np.testing.assert_allclose(ours.run(None, feeds), reference(model).run(None, feeds), atol=1e-5)
