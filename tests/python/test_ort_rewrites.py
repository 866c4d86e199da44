"""Models that ONNX Runtime's optimizer gets wrong, in the newest release or the oldest."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import ferry
from simplify_helpers import model_of, normal, positive, run

OLDEST_ORT = {"FERRY_ORT_LIBRARY": str(Path(sys.prefix) / "lib" / "libonnxruntime.so.1")}
CONSTANTS = {
    "two": 2.0, "four": 4.0, "eps": 1e-5, "gain": normal(6), "bias": normal(6, seed=1),
    "variance": positive(6), "w": normal(6, 6), "one": 1, "ten": 10, "zero": 0, "back": -2,
    "nearly_one": np.float64(1 + 1e-9), "low": np.float64(-3), "high": np.float64(1),
    "coarse": 0.5, "fine": 0.01, "middle": np.uint8(128), "pads": [0, 0, 1, 1, 0, 0, 1, 1],
}  # fmt: skip


def norm(centre="Sub(x, m)", power="two", divide="Div(d, s)"):
    return f"""m = ReduceMean<axes=[-1]>(x); d = {centre}; p = Pow(d, {power})
        v = ReduceMean<axes=[-1]>(p); e = Add(v, eps); s = Sqrt(e); n = {divide}
        t = Mul(n, gain); y = Add(t, bias)"""


# The input, the body, and whether the newest release is still wrong.
CASES = {
    "LayerNormFusion, power": ("float[4,6]", norm(power="four"), True),
    "LayerNormFusion, Sub": ("float[4,6]", norm(centre="Sub(m, x)"), True),
    "LayerNormFusion, Div": ("float[4,6]", norm(divide="Div(s, d)"), True),
    "SimplifiedLayerNormFusion": (
        "float[4,1]",
        """p = Pow(x, two); v = ReduceMean<axes=[-1]>(p); e = Add(v, eps); s = Sqrt(e)
        n = Div(x, s); y = Mul(gain, n)""",
        True,
    ),
    "SkipLayerNormFusion": (
        "float[2,3,6]",
        "q = Exp(x); a = Add(x, q); y = LayerNormalization<axis=1>(a, gain, bias)",
        True,
    ),
    "MatmulTransposeFusion": (
        "float[1,6,9]",
        "t = Transpose<perm=[0,2,1]>(x); y = MatMul(t, gain)",
        True,
    ),
    "DivMulFusion": ("int64[4]", "z = Add(x, ten); a = Div(one, x); y = Mul(a, z)", True),
    "GatherToSliceFusion": (
        "float[n,3]",
        "s = Shape(x); n = Gather(s, zero); r = Range(back, n, one); y = Gather(x, r)",
        True,
    ),
    "NoopElimination": (
        "double[4]",
        "r = Abs(x); a = Mul(r, nearly_one); b = Sub(a, r); y = Neg(b)",
        True,
    ),
    "FuseReluClip": ("double[8]", "r = Relu(x); y = Clip(r, low, high)", True),
    "DoubleQDQPairsRemover": (
        "float[64]",
        """q = QuantizeLinear(x, coarse, middle); d = DequantizeLinear(q, coarse, middle)
        r = QuantizeLinear(d, fine, middle); y = DequantizeLinear(r, fine, middle)""",
        True,
    ),
    "GemmTransposeFusion": (
        "float[6,6]",
        "t = Transpose<perm=[0,1]>(x); y = Gemm(t, w, bias)",
        False,
    ),
    "MatMul_BatchNormalization_Fusion": (
        "float[6,6]",
        "g = MatMul(x, w); t = Transpose(g); y = BatchNormalization(t, gain, bias, bias, variance)",
        False,
    ),
    "Pad_Fusion": (
        "float[1,2,5,5]",
        "a = Abs(x); n = Neg(a); p = Pad(n, pads); y = MaxPool<kernel_shape=[2,2]>(p)",
        False,
    ),
}


def is_same(actual, expected):
    bound = 1e-5 * np.abs(expected).max()
    return actual.shape == expected.shape and np.allclose(actual, expected, 1e-4, bound)


def is_right_in_stock(model, x):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        stock = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return is_same(stock.run(None, {"x": x})[0], run(model, {"x": x})[0])
    except Exception:
        return False


@pytest.mark.parametrize("name", CASES)
def test_ferry_leaves_the_rewrite_out(cli, tmp_path, name):
    declared, body, is_still_wrong = CASES[name]
    model = model_of(f"{declared} x", body, **CONSTANTS)
    tensor = model.graph.input[0].type.tensor_type
    x = normal(*(axis.dim_value or 6 for axis in tensor.shape.dim))
    x = (
        np.int64([2, 3, 1, 5])
        if "int" in declared
        else x.astype(float if "double" in declared else "f")
    )
    # Once this fails, the rewrite has been fixed, and can be let in from that release on.
    assert is_right_in_stock(model, x) != is_still_wrong

    onnx.save(model, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", x)
    for env, provider in (({}, "ferry"), ({}, "cpu"), (OLDEST_ORT, "cpu")):
        cli(
            "run", "m.onnx", "x.npy", "--save", "out", "--provider", provider, env=env, cwd=tmp_path
        )
        assert is_same(np.load(tmp_path / "out" / "x.npy"), run(model, {"x": x})[0]), env


def test_a_step_finds_an_unknown_fault_and_writes_a_file_that_is_right(cli, tmp_path):
    """The optimizer folds this size to 6, and the kernel makes 7."""
    body, x = "t = Resize(x, , scales); y = Shape(t)", {"x": normal(1, 2, 10)}
    model = model_of("float[1,2,10] x", body, "int64[3] y", scales=[1.0, 1.0, 0.7])
    assert ferry.Model(model.SerializeToString(), provider="cpu").run(x)["y"].tolist() == [1, 2, 6]

    report = ferry.simplify(model, tmp_path / "m.onnx")
    assert 'optimizer at "none"' in report.warnings[0]
    (limits,) = onnx.load(tmp_path / "m.onnx").metadata_props
    assert (limits.key, json.loads(limits.value)["version"]) == ("ferry.limits", 1)
    assert ferry.Model(tmp_path / "m.onnx", provider="cpu").run(x)["y"].tolist() == [1, 2, 7]


@pytest.mark.parametrize(
    "limits", ['{"version": 2}', '{"version": 1, "optimization": "more"}', "{"]
)
def test_limits_that_cannot_be_read_are_not_ignored(limits):
    model = model_of("float[2] x", "y = Neg(x)")
    onnx.helper.set_model_props(model, {"ferry.limits": limits})
    with pytest.raises(ferry.Error, match=r"ferry\.limits"):
        ferry.Model(model.SerializeToString())


@pytest.mark.parametrize("body", [norm(), norm(power="four"), norm(centre="Sub(m, x)")])
def test_the_engine_fuses_a_spelled_out_norm_only_if_it_is_one(body):
    model = model_of("float[3,5,6] x", body, opset=13, **CONSTANTS)
    inputs = {"x": normal(3, 5, 6)}
    ours = ferry.Model(model.SerializeToString(), provider_options={"backend": "plugin"})
    assert (ours.placement.cpu_nodes == []) == (body == norm())
    assert is_same(ours.run(inputs)["y"], run(model, inputs)[0])
