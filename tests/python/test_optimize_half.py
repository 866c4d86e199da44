"""--fp16: what is converted, and what must stay float32."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

import ferry
from optimize_helpers import optimized
from quantize_helpers import quantized, residual_net, samples_of, weights
from simplify_helpers import model_of, normal, run
from test_simplify_conformance import SUITE

CASES = Path(__file__).parents[1] / "data" / "quantize"


def halved(folder, model, data=(), **options):
    result = optimized(folder, model, fp16=True, data=data, **options)
    assert not result.report.objections and result.report.timing is None
    return result


def in_float(result):
    return {each["node"]: each["reason"] for each in result.report.fp16["float_nodes"]}


def input_types(result, op):
    graph = onnx.shape_inference.infer_shapes(result.model).graph
    types = {v.name: v.type.tensor_type.elem_type for v in [*graph.value_info, *graph.input]}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    [node] = [node for node in graph.node if node.op_type == op]
    return [types[name] for name in node.input if name]


@pytest.mark.parametrize("name", sorted(case.name for case in CASES.iterdir()))
def test_the_cases(tmp_path, name):
    result = halved(tmp_path, CASES / name / "model.onnx", CASES / name)
    given, expected = (
        numpy_helper.to_array(onnx.load_tensor(CASES / name / "test_data_set_0" / f"{end}_0.pb"))
        for end in ("input", "output")
    )
    inputs = {result.model.graph.input[0].name: given}
    assert result.snr(inputs) > 50
    if name == "fp16-resize-scales":
        np.testing.assert_allclose(run(result.model, inputs)[0], expected, rtol=0, atol=0.02)
        assert input_types(result, "Resize") == [TensorProto.FLOAT16, TensorProto.FLOAT]
        assert input_types(result, "Mul") == [TensorProto.FLOAT16] * 2


def test_weights_are_halved_and_the_ends_stay_float32(tmp_path):
    result = halved(tmp_path, residual_net(), samples_of(1, 3, 16, 16))
    assert {tensor.data_type for tensor in result.model.graph.initializer} == {TensorProto.FLOAT16}
    assert result.ops["Cast"] == 2 and result.report.bytes_after < 0.55 * result.report.bytes_before
    # On a CPU only the weights are rounded, and the report must not flatter a GPU so.
    assert 50 < result.report.fp16["accuracy"]["snr_db"] < result.snr(samples_of(1, 3, 16, 16)[0])


@pytest.mark.parametrize(
    ("opset", "resize"),
    [
        (9, "Upsample(r, scales)"),
        (10, "Resize(r, scales)"),
        (11, "Resize(r, roi, scales)"),
        (19, 'Resize<mode="linear">(r, , scales)'),
    ],
)
@pytest.mark.parametrize("scales", ["Identity(s)", "Mul(given, s)"])
def test_scales_stay_float32(tmp_path, opset, resize, scales):
    """In float16, 1.3334 is 1.333, and 3 rows become 3 and not 4."""
    body = f"scales = {scales}; r = Relu(x); u = {resize}; y = Mul(u, s)"
    constants = {"s": [1.0, 1.0, 1.3334, 2.0], "roi": np.zeros(0, "f")}
    inputs = {"x": normal(1, 2, 3, 2), "given": np.ones(4, "f")}
    model = model_of(
        "float[1,2,3,2] x, float[4] given", body, "float[1,2,h,w] y", opset, **constants
    )
    result = halved(tmp_path, model, inputs)
    types = input_types(result, "Upsample" if opset == 9 else "Resize")
    assert (types[0], types[-1]) == (TensorProto.FLOAT16, TensorProto.FLOAT)
    assert result.snr(inputs) > 50


def test_sizes_that_pass_through_floats_stay_exact(tmp_path):
    body = """s = Shape(x); f = Cast<to=1>(s); h = Mul(f, half); g = Floor(h); end = Cast<to=7>(g)
        r = Relu(x); y = Slice(r, zero, end)"""
    result = halved(tmp_path, model_of("float[N] x", body, half=0.5, zero=[0]))
    assert result.snr({"x": normal(8199)}) > 50


def test_operators_with_float32_inputs_only(tmp_path):
    body = """b = Abs(x); s = Sigmoid(z); kept = NonMaxSuppression(b, s, most, iou)
        c = ConstantOfShape<value=float[1] {2}>(size); y = Mul(s, c)"""
    inputs = "float[1,5,4] x, float[1,1,5] z, int64[1] size"
    model = model_of(inputs, body, "int64[n,3] kept, float[1,1,5] y", most=[5], iou=[0.5])
    data = {"x": normal(1, 5, 4), "z": normal(1, 1, 5), "size": np.array([5])}
    result = halved(tmp_path, model, data)
    assert input_types(result, "NonMaxSuppression")[:2] == [TensorProto.FLOAT] * 2
    assert result.snr(data) > 50


def test_what_overflows_on_the_data_stays_float32(tmp_path):
    body = "a = MatMul(x, w); q = Mul(a, a); m = ReduceMean(q); d = Sqrt(m); y = Div(a, d)"
    model = model_of("float[4,8] x", body, w=weights(8, 8))
    assert not in_float(halved(tmp_path, model, samples_of(4, 8)))
    data = [*samples_of(4, 8), {"x": 400 * normal(4, 8)}]
    result = halved(tmp_path, model, data)
    assert in_float(result).keys() == {"q", "m", "d"} and "65504" in in_float(result)["q"]
    assert result.snr(data[-1]) > 50


@pytest.mark.parametrize("scale", [1e6, 1e-7])
def test_weights_out_of_range_stay_float32(tmp_path, scale):
    body = "a = MatMul(x, w); r = Relu(a); b = MatMul(r, v); y = Sigmoid(b)"
    w, v = weights(8, 8) * np.float32(scale), weights(8, 8, seed=1) / np.float32(scale)
    result = halved(tmp_path, model_of("float[4,8] x", body, w=w, v=v), samples_of(4, 8))
    assert in_float(result).keys() == {"a", "r", "b"}
    assert result.snr({"x": normal(4, 8)}) > 50


@pytest.mark.parametrize("guard", ["Max(n, epsilon)", "Add(n, epsilon)", "Clip(n, epsilon)"])
def test_an_epsilon_still_guards_its_division(tmp_path, guard):
    body = f"r = Relu(x); n = ReduceSumSquare<axes=[2]>(r); g = {guard}; d = Sqrt(g); y = Div(r, d)"
    result = halved(tmp_path, model_of("float[1,2,8] x", body, epsilon=1e-12), samples_of(1, 2, 8))
    assert in_float(result).keys() == {"g", "d", "y"}
    assert result.snr({"x": np.stack([normal(8), np.zeros(8, "f")])[None]}) > 50


def test_nested_graphs_and_sequences_read_float32(tmp_path):
    body = """r = Relu(x); list = SplitToSequence(r); all = ConcatFromSequence<axis=1>(list)
        i = If(c) <then_branch = a () => (float[2,3] t) { t = Sin(r) },
                   else_branch = b () => (float[2,3] e) { e = Exp(r) }>
        y = Add(i, r)"""
    outputs = "float[2,3] y, float[2,3] r, float[1,6] all"
    result = halved(tmp_path, model_of("float[2,3] x, bool c", body, outputs))
    assert input_types(result, "Add") == [TensorProto.FLOAT16] * 2
    assert "generated inputs" in result.report.warnings[0]
    for choice in (True, False):
        assert result.snr({"x": normal(2, 3), "c": np.array(choice)}) > 50


def test_the_budget_declines_and_keep_float_mends(cli, tmp_path):
    source, output = tmp_path / "m.onnx", tmp_path / "o.onnx"
    body = "r = Relu(x); a = Add(r, large); y = Sin(a)"
    onnx.save(model_of("float[4,8] x", body, large=9000.0), source)
    output.write_text("earlier")
    text = cli("optimize", source, "-o", output, "--fp16", "--threads", 1, status=1).stdout
    assert "past the budget" in text and "--keep-float" in text and output.read_text() == "earlier"
    with pytest.raises(ferry.DeclinedError):
        ferry.optimize(source, output, fp16=True, threads=1)
    assert ferry.optimize(source, output, fp16=True, keep_float=["a", "Sin"], threads=1).written


def test_models_with_nothing_to_convert(tmp_path):
    int8 = quantized(tmp_path, residual_net(), samples_of(1, 3, 16, 16)).path
    with pytest.raises(ferry.Error, match="is quantized"):
        ferry.optimize(int8, tmp_path / "o.onnx", fp16=True, threads=1)
    with pytest.raises(ferry.Error, match="no float32 arithmetic"):
        halved(tmp_path, model_of("int32[3] x", "y = Neg(x)"))


@pytest.mark.full
def test_every_operator_still_loads(tmp_path):
    """On the first of ONNX's own tests of each operator that takes float32, and that runs here."""
    done, faults = set(), []
    for case in sorted(SUITE.iterdir()):
        model = onnx.load(case / "model.onnx")
        [first, *more] = model.graph.node
        types = [value.type.tensor_type.elem_type for value in model.graph.input]
        if more or first.op_type in done or TensorProto.FLOAT not in types or 0 in types:
            continue
        try:
            ferry.Model(case / "model.onnx", provider="cpu", threads=1)
        except ferry.Error:
            continue
        done.add(first.op_type)
        try:
            options = {"data": case, "fp16": True, "force": True, "threads": 1}
            report = ferry.optimize(case / "model.onnx", tmp_path / "o.onnx", **options)
            if report.fp16["accuracy"]["snr_db"] == -300:
                faults.append((case.name, report.objections))
        except ferry.Error as error:
            if not re.search(
                "none of its nodes|no float32 arithmetic|quantized|holds NaN", str(error)
            ):
                faults.append((case.name, str(error)))
    assert len(done) > 100
    assert not faults, "\n".join(map(str, faults))
