"""ONNX's own operator tests, through ferry.Model on the provider that `--provider` names."""

import numpy as np
import onnx
import pytest

import ferry
from test_provider_operators import DATA, OPERATORS, tensors, with_weights

# Those of convolutional networks, and those that transformers add.
MORE = ["ConvTranspose", "Erf", "Gather", "LayerNormalization", "ReduceMean", "Softmax", "Where"]


def is_close(actual, expected):
    """To a thousandth of the largest element, which TF32 keeps."""
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return False
    if expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.allclose(actual, expected, rtol=1e-3, atol=1e-3 * scale, equal_nan=True)


def agrees(model, feeds, expected):
    return all(map(is_close, model.run(feeds).values(), expected))


@pytest.mark.full
def test_every_case_that_the_cpu_provider_passes(pytestconfig):
    provider = pytestconfig.getoption("--provider")
    options = {"claim": "all"} if provider == "ferry" else {}
    failures, taken = [], 0
    for path in sorted(DATA.glob("node/*/model.onnx")):
        original = onnx.load(path)
        if len(original.graph.node) > 1 or original.graph.node[0].op_type not in [
            *OPERATORS,
            *MORE,
        ]:
            continue
        expected = tensors(path.parent, "output")
        model, feeds = with_weights(original, tensors(path.parent, "input"), free=1)
        model.graph.node[0].name = "tested"  # WebGPU can leave only a named node to the CPU.
        source = model.SerializeToString()
        try:
            if not agrees(ferry.Model(source, provider="cpu", threads=1), feeds, expected):
                continue
        except ferry.Error:  # It lacks some types and opsets.
            continue
        try:
            loaded = ferry.Model(source, provider=provider, provider_options=options, threads=1)
            taken += not loaded.placement.cpu_nodes
            if not agrees(loaded, feeds, expected):
                failures.append(f"{path.parent.name}: wrong answers")
        except ferry.Error as error:
            failures.append(f"{path.parent.name}: {error}")
    assert failures == []
    assert taken >= 100, f"{provider} left all but {taken} cases to the CPU"
