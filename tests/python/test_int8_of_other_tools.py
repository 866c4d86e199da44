"""The files of ONNX Runtime's quantizer, without ONNX Runtime."""

import onnx
import pytest
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from provider_support import use_isa
from quantize_helpers import (
    decibels,
    native_kernels,
    run_natively,
    samples_of,
    stock_session,
    weights,
)
from simplify_helpers import model_of, normal


class Samples(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self.samples = iter(samples)

    def get_next(self):
        return next(self.samples, None)


def network():
    return model_of(
        "float[N,3,16,16] x",
        """c = Conv<pads=[1,1,1,1]>(x, w0, b0); r = Relu(c)
        p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r)
        d = Conv<group=16, pads=[1,1,1,1]>(p, w1); s = Sigmoid(d); m = Mul(d, s); a = Add(m, p)
        l = LeakyRelu(a); j = Concat<axis=1>(l, p); v = AveragePool<kernel_shape=[2,2]>(j)
        g = GlobalAveragePool(v); f = Flatten(g)
        h = Gemm<transB=1>(f, w2, b2); y = MatMul(h, w3)""",
        "y,j",
        w0=weights(16, 3, 3, 3),
        b0=normal(16) / 4,
        w1=weights(16, 1, 3, 3),
        w2=weights(24, 32),
        b2=normal(24) / 4,
        w3=weights(24, 10),
    )


def assert_agrees(path, inputs, least_db):
    outputs = run_natively(path, inputs)
    for expected, actual in zip(
        stock_session(onnx.load(path)).run(None, inputs), outputs, strict=True
    ):
        assert actual.shape == expected.shape
        assert decibels(expected, actual) > least_db
    return native_kernels(path, inputs)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("weight_type", [QuantType.QInt8, QuantType.QUInt8])
def test_qlinear_operators(tmp_path, weight_type, per_channel):
    path = tmp_path / "int8.onnx"
    quantization.quantize_static(
        network(),
        path,
        Samples(samples_of(2, 3, 16, 16)),
        quant_format=QuantFormat.QOperator,
        per_channel=per_channel,
        activation_type=QuantType.QUInt8,
        weight_type=weight_type,
    )
    ops = {node.op_type for node in onnx.load(path).graph.node}
    assert {"QLinearConv", "QLinearAdd", "QLinearConcat", "QGemm", "QLinearMatMul"} <= ops
    kernels = assert_agrees(path, {"x": normal(3, 3, 16, 16)}, 45)  # Ties may round apart.
    assert sum(kernel.startswith(("int8 direct", "int8 depthwise")) for kernel in kernels) == 4


def encoder():
    return model_of(
        "float[N,T,48] x",
        """n = LayerNormalization(x, scale); q = MatMul(n, w0); k = MatMul(n, w1); b = Add(q, bias)
        h = Mul(b, k); o = MatMul(h, w2); y = Add(o, x)""",
        scale=1 + normal(48) / 4,
        bias=normal(70),
        w0=weights(48, 70),
        w1=weights(48, 70, seed=1),
        w2=weights(70, 48),
    )


@pytest.mark.parametrize("isa", ["avx512_vnni", "avx2_vnni", "avx2", "sse2"])
@pytest.mark.parametrize("form", ["int8", "per channel", "uint8", "fused"])
def test_dynamic_products_are_one_gemm_each(tmp_path, form, isa, monkeypatch):
    use_isa(monkeypatch, isa)
    path = tmp_path / "int8.onnx"
    weight_type = QuantType.QUInt8 if form == "uint8" else QuantType.QInt8
    quantization.quantize_dynamic(
        encoder(), path, per_channel=form == "per channel", weight_type=weight_type
    )
    if form == "fused":
        stock_session(onnx.load(path), {}, path)
        assert "MatMulIntegerToFloat" in {node.op_type for node in onnx.load(path).graph.node}
    for shape in [(2, 37, 48), (1, 1, 48)]:
        assert assert_agrees(path, {"x": normal(*shape)}, 55).count("int8 direct") == 3


def test_dynamic_convolutions(tmp_path):
    path = tmp_path / "int8.onnx"
    quantization.quantize_dynamic(network(), path, weight_type=QuantType.QUInt8)
    assert "ConvInteger" in {node.op_type for node in onnx.load(path).graph.node}
    assert_agrees(path, {"x": normal(2, 3, 16, 16)}, 50)
