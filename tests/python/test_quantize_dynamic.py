"""Dynamic quantization, and the exactness of the integer products that it writes."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import ferry
from quantize_helpers import (
    decibels,
    quantized,
    residual_net,
    run_natively,
    samples_of,
    stock_session,
    weights,
)
from simplify_helpers import model_of, normal, run
from tiny_transformers import tiny_transformer, tokens

CASE = Path(__file__).resolve().parents[1] / "data" / "quantize" / "dynamic-conv"


def encoder(opset=17):
    return model_of(
        "int64[batch,tokens] ids",
        """e = Gather(table, ids); q = MatMul(e, wq); k = MatMul(e, wk)
        t = Transpose<perm=[0,2,1]>(k); s = MatMul(q, t); l = Mul(s, eighth)
        p = Softmax<axis=2>(l); a = MatMul(p, e); h = MatMul(a, wo); y = Add(h, bias)""",
        opset=opset,
        table=normal(2000, 64),
        wq=weights(64, 64, seed=1),
        wk=weights(64, 64, seed=2),
        wo=weights(64, 64, seed=3),
        bias=normal(64) / 10,
        eighth=0.125,
    )


@pytest.mark.parametrize("opset", [9, 11, 17, 21])
def test_an_encoder_needs_no_data(tmp_path, opset):
    result = quantized(tmp_path, encoder(opset), mode="auto")
    report = result.report
    assert (report.mode, report.int8_layers, report.accuracy["generated"]) == ("dynamic", 4, True)
    assert report.bytes_after < report.bytes_before / 3.5
    inputs = {"ids": np.random.default_rng(0).integers(-2000, 2000, (3, 20))}
    assert result.snr([inputs]) > 30
    assert result.kernels(inputs).count("int8 direct") == 3


def test_an_answer_does_not_depend_on_its_batch(tmp_path):
    model = model_of(
        "float[N,T,64] x",
        "h = MatMul(x, w); g = Gelu(h); o = MatMul(g, v); y = Add(o, x)",
        opset=20,
        w=weights(64, 100),
        v=weights(100, 64),
    )
    result = quantized(tmp_path, model, mode="dynamic")
    batch = normal(4, 5, 64) * np.float32([1, 1000, 0, 1e-6])[:, None, None]
    batch[3] = -np.abs(batch[3])
    engines = [
        lambda x: stock_session(result.model).run(None, {"x": x})[0],
        lambda x: run_natively(result.path, {"x": x})[0],
    ]
    for engine in engines:
        together = engine(batch)
        for i, expected in enumerate(run(model, {"x": batch})[0]):
            np.testing.assert_array_equal(together[i], engine(batch[i : i + 1])[0])
            assert decibels(expected, together[i]) > 35 or not (expected.any() or together[i].any())


@pytest.mark.parametrize("mode", ["static", "dynamic"])
@pytest.mark.parametrize(("op", "gates"), [("LSTM", 4), ("GRU", 3), ("RNN", 1)])
def test_recurrent_layers_store_bytes(tmp_path, op, gates, mode):
    model = model_of(
        "float[7,2,64] x",
        f'y = {op}<hidden_size=64, direction="bidirectional">(x, w, r)',
        w=normal(2, gates * 64, 64) / 8,
        r=normal(2, gates * 64, 64, seed=1) / 8,
    )
    result = quantized(tmp_path, model, samples_of(7, 2, 64), mode=mode)
    assert result.report.bytes_after < result.report.bytes_before / 3
    assert result.snr(samples_of(7, 2, 64, seed=7)) > 35


def test_the_table_of_a_fused_model_is_quantized(tmp_path):
    tiny_transformer(tmp_path / "bert.onnx", "bert", "old", "eager")
    ferry.optimize(tmp_path / "bert.onnx", tmp_path / "fused.onnx", force=True)
    fused = onnx.load(tmp_path / "fused.onnx")
    [embed] = [node for node in fused.graph.node if node.op_type == "EmbedLayerNormalization"]
    [table] = [each for each in fused.graph.initializer if each.name == embed.input[2]]
    rows = np.tile(numpy_helper.to_array(table), (400, 1))
    table.CopyFrom(numpy_helper.from_array(rows, table.name))
    del fused.graph.value_info[:]
    result = quantized(tmp_path, fused, mode="dynamic")
    assert result.report.bytes_after < result.report.bytes_before / 3
    inputs = tokens(2, 9, [each.name for each in fused.graph.input])
    assert result.snr([inputs]) > 30
    assert "int8 direct" in result.kernels(inputs)


def test_convolutions_are_static_unless_asked(tmp_path):
    report = quantized(tmp_path, residual_net(), samples_of(1, 3, 16, 16), mode="auto").report
    assert report.mode == "static"


def test_the_dynamic_conv_case(cli, tmp_path):
    cli("quantize", CASE / "model.onnx", "-o", tmp_path / "q.onnx", "--dynamic", "--target=x86_64")
    x, y = (
        numpy_helper.to_array(onnx.load_tensor(CASE / "test_data_set_0" / name))
        for name in ("input_0.pb", "output_0.pb")
    )
    actual = stock_session(onnx.load(tmp_path / "q.onnx")).run(None, {"x": x})[0]
    assert np.abs(actual - y).max() < 0.05 * np.abs(y).max()


@pytest.mark.parametrize(
    ("body", "input_shape", "weight_shape"),
    [
        ("Conv(x, w, b)", (1, 8, 30), (8, 8, 3)),
        ("Conv<group=8>(x, w)", (1, 8, 9, 9), (8, 1, 3, 3)),
        ("Conv<group=2, strides=[2,1,1]>(x, w, b)", (1, 8, 5, 5, 5), (8, 4, 2, 2, 2)),
        ("Gemm<transB=1>(x, w, b)", (5, 32), (8, 32)),
        ("Gemm(x, w, x)", (5, 32), (32, 32)),
        ("MatMul(x, w)", (32,), (32, 8)),
        ("MatMul(x, w)", (2, 3, 4, 32), (32, 8)),
    ],
)
def test_each_kind_of_layer_loads_and_is_close(tmp_path, body, input_shape, weight_shape):
    header = f"float[{','.join(map(str, input_shape))}] x"
    model = model_of(header, f"y = {body}", w=normal(*weight_shape), b=normal(8))
    result = quantized(tmp_path, model, samples_of(*input_shape), mode="dynamic")
    expected, actual = result.answers(samples_of(*input_shape, seed=7))
    assert np.abs(actual - expected).max() < 0.03 * np.abs(expected).max()
    assert not result.nodes("ConvInteger")
    result.kernels(samples_of(*input_shape, seed=7)[0])


def test_layers_inside_branches(tmp_path):
    model = model_of(
        "float[4,64] x, bool flag",
        """y = If<then_branch = a () => (float[4,64] t) { t = MatMul(x, w) },
        else_branch = b () => (float[4,64] e) { n = Tanh(x)  e = MatMul(n, w) }>(flag)""",
        w=weights(64, 64),
    )
    result = quantized(tmp_path, model, mode="dynamic")
    assert result.report.int8_layers == 2
    assert result.report.bytes_after < result.report.bytes_before / 2
    assert result.snr([{"x": normal(4, 64), "flag": np.array(flag)} for flag in (True, False)]) > 35


INTEGER_PRODUCTS = {
    "MatMulInteger": "i = MatMulInteger(q, w); y = Cast<to=1>(i)",
    "with zero points": "i = MatMulInteger(q, w, z, wz); y = Cast<to=1>(i)",
    "QLinearMatMul": """r = QLinearMatMul(q, one, z, w, one, wz, step, z)
        y = DequantizeLinear(r, step, z)""",
}


@pytest.mark.parametrize("name", INTEGER_PRODUCTS)
def test_the_reference_engine_does_not_saturate(tmp_path, name):
    constants = {"one": 1.0, "step": 255.0 * 127, "z": np.uint8(0), "wz": np.int8(0)}
    w = np.full((32, 16), 127, np.int8)
    body = "q = QuantizeLinear(x, one, z); " + INTEGER_PRODUCTS[name]
    onnx.save(model_of("float[4,32] x", body, w=w, **constants), tmp_path / "int8.onnx")
    exact = model_of("float[4,32] x", "y = MatMul(x, w)", w=w.astype(np.float32))
    onnx.save(exact, tmp_path / "float.onnx")
    data = [{"x": np.full((4, 32), value, np.float32)} for value in (255, 0)]
    report = ferry.verify(tmp_path / "float.onnx", tmp_path / "int8.onnx", data=data)
    assert report.largest_error == 0


def test_a_result_still_loads_in_exact_mode_once_simplified(tmp_path):
    samples = samples_of(1, 3, 16, 16)
    result = quantized(tmp_path, residual_net(), samples)
    session = stock_session(ferry.simplify(result.model, threads=1).model)
    assert decibels(run(result.original, samples[0]), session.run(None, samples[0])) > 35
