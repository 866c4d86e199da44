"""Equalized channels, the places where activations are rounded, and bounded pairs of weights."""

import numpy as np
import pytest

from provider_support import use_isa
from quantize_helpers import quantized, run_natively, samples_of, weights
from simplify_helpers import model_of, normal

PICTURES = samples_of(2, 8, 12, 12, count=16)
OTHER_PICTURES = samples_of(2, 8, 12, 12, seed=200)
SIZES = np.logspace(0, 2.5, 32, dtype=np.float32)[:, None, None, None]

ACTIVATIONS = {
    "relu": "a = Relu(c)",
    "relu6": "a = Clip(c, zero, high)",
    "hard swish": "a = HardSwish(c)",
    "silu": "g = Sigmoid(c); a = Mul(c, g)",
}


@pytest.mark.parametrize("reader", ["depthwise", "pointwise"])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_quiet_channels_survive_beside_loud_ones(tmp_path, name, reader):
    is_depthwise = reader == "depthwise"
    model = model_of(
        "float[N,8,12,12] x",
        f"c = Conv(x, w); {ACTIVATIONS[name]}; y = Conv<group={32 if is_depthwise else 1}>(a, v)",
        w=weights(32, 8, 3, 3) * SIZES,
        v=weights(32, 1, 3, 3) / SIZES if is_depthwise else weights(32, 32, 1, 1) / SIZES[:, 0],
        zero=0.0,
        high=5000.0,
    )
    result = quantized(tmp_path, model, PICTURES)
    assert result.report.int8_layers == 2
    assert result.snr(OTHER_PICTURES) > 30  # One grid for all leaves under 10 dB.
    assert len(result.nodes("QuantizeLinear")) == 2
    kernels = result.kernels(OTHER_PICTURES[0])
    assert kernels[-3:-1] == ["int8 direct", "int8 depthwise" if is_depthwise else "int8 direct"]


def test_a_layer_normalization_takes_the_factors(tmp_path):
    model = model_of(
        "float[2,9,32] x",
        "n = LayerNormalization(x, scale, shift); y = MatMul(n, w)",
        scale=SIZES.ravel(),
        shift=SIZES.ravel() * normal(32) / 4,
        w=weights(32, 32) / SIZES[:, 0, 0],
    )
    result = quantized(tmp_path, model, samples_of(2, 9, 32), mode="dynamic")
    assert result.snr(samples_of(2, 9, 32, seed=7)) > 35
    assert result.producer(result.nodes("ReduceMin")[0].input[0]).op_type == "LayerNormalization"
    assert "normalize, quantize rows" in result.kernels({"x": normal(2, 9, 32)})


def mobile_block():
    return model_of(
        "float[N,8,h,w] x",
        """e = Conv(x, w0); a = HardSwish(e); d = Conv<group=96, pads=[1,1,1,1]>(a, w1)
        g = Sigmoid(d); b = Mul(d, g); p = Conv(b, w2); m = Conv(p, w3); r = HardSwish(m)
        mean = GlobalAveragePool(r); s = Conv(mean, w4); t = Relu(s); u = Conv(t, w5)
        gate = HardSigmoid(u); excited = Mul(r, gate); y = Conv(excited, w6)""",
        w0=weights(96, 8, 1, 1),
        w1=weights(96, 1, 3, 3),
        w2=weights(16, 96, 1, 1),
        w3=weights(64, 16, 1, 1) * 3,
        w4=weights(32, 64, 1, 1),
        w5=weights(64, 32, 1, 1),
        w6=weights(16, 64, 1, 1),
    )


@pytest.mark.parametrize("isa", ["avx512_vnni", "avx2", "sse2"])
def test_a_mobile_block_runs_in_bands_of_bytes(tmp_path, isa, monkeypatch):
    use_isa(monkeypatch, isa)
    result = quantized(tmp_path, mobile_block(), PICTURES)
    assert result.snr(OTHER_PICTURES) > 27
    large = {"x": normal(2, 8, 131, 150)}
    assert "bands" in result.kernels(large)
    alone, shared = (run_natively(result.path, large, threads) for threads in (1, 3))
    np.testing.assert_array_equal(alone, shared)


def test_for_onnx_runtime_a_convolution_is_rounded_before_its_activation_too(tmp_path):
    assert quantized(tmp_path, mobile_block(), PICTURES).fused_ops()["QLinearConv"] < 3
    ops = quantized(tmp_path, mobile_block(), PICTURES, provider="cpu").fused_ops()
    assert ops["QLinearConv"] >= 6


@pytest.mark.parametrize("rounding", ["compensated", "nearest"])
@pytest.mark.parametrize(
    ("op", "shape"), [("Conv", (32, 8, 3, 3)), ("Conv<group=2>", (32, 4, 3, 3))]
)
def test_weights_have_8_bits_and_no_pair_can_saturate(tmp_path, op, shape, rounding):
    model = model_of("float[N,8,12,12] x", f"y = {op}(x, w)", w=weights(*shape))
    result = quantized(tmp_path, model, PICTURES, rounding=rounding)
    steps = result.constant(result.producer(result.producer("y").input[1]).input[0]).astype(int)
    pairs = steps.reshape(32, -1, 2, 9)
    for side in (pairs, -pairs):
        assert side.clip(0).sum(axis=2).max() * 255 <= 32767
    assert np.abs(steps).max() > 110
    assert result.report.saturation == {"possible": 0, "seen": 0}
