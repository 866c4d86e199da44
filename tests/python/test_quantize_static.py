"""Static quantization: the form that is written, and what it does to the answers."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import ferry
from quantize_helpers import decibels, quantized, residual_net, samples_of, stock_session, weights
from simplify_helpers import model_of, normal, run

CASES = Path(__file__).resolve().parents[1] / "data" / "quantize"
PICTURES = samples_of(2, 3, 16, 16)
OTHER_PICTURES = samples_of(2, 3, 16, 16, seed=200)


@pytest.mark.parametrize("opset", [9, 13, 17, 21])
def test_stock_onnx_runtime_fuses_the_whole_network(tmp_path, opset):
    result = quantized(tmp_path, residual_net(opset), PICTURES, provider="cpu")
    ops = result.fused_ops()
    assert (ops["QLinearConv"], ops["QLinearAdd"], ops["QGemm"]) == (3, 1, 1)
    assert not {"Conv", "Relu", "Add", "Gemm", "GlobalAveragePool"} & set(ops)
    assert result.producer("y").op_type == "Gemm"
    assert result.snr(OTHER_PICTURES) > 35


def test_a_shortcut_is_added_to_the_exact_sums(tmp_path):
    result = quantized(tmp_path, residual_net(), PICTURES)
    addends = [result.producer(x).op_type for x in result.nodes("Add")[0].input]
    assert addends == ["Conv", "DequantizeLinear"]
    assert not {"elementwise", "int8 elementwise"} & set(result.kernels(OTHER_PICTURES[0]))
    assert result.snr(OTHER_PICTURES) > 35


def test_each_channel_has_its_own_scale(tmp_path):
    sizes = np.logspace(-4, 2, 8, dtype=np.float32)
    w = weights(8, 3, 3, 3) * sizes[:, None, None, None]
    model = model_of("float[N,3,16,16] x", "y = Conv(x, w)", w=w)
    expected, actual = quantized(tmp_path, model, PICTURES).answers(OTHER_PICTURES)
    assert min(decibels(expected[:, :, c], actual[:, :, c]) for c in range(8)) > 30


BETWEEN = {
    "relu6": ("t = Clip(c, zero, six)", {}),
    "signed clip": ("t = Clip(c, minus, six)", {}),
    "leaky": ("t = LeakyRelu<alpha=0.1>(c)", {"QLinearLeakyRelu"}),
    "silu": ("g = Sigmoid(c); t = Mul(c, g)", {"QLinearSigmoid", "QLinearMul"}),
    "hard swish": ("t = HardSwish(c)", {}),
    "pool first": ("p = MaxPool<kernel_shape=[2,2]>(c); t = Relu(p)", {}),
    "average": ("t = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(c)", {"QLinearAveragePool"}),
    "uneven pool": ("t = AveragePool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(c)", {}),
    "dilated pool": ("t = AveragePool<kernel_shape=[2,2], dilations=[2,2]>(c)", {}),
    "undilated pool": ("t = AveragePool<kernel_shape=[2,2], dilations=[1,1]>(c)", {}),
    "softmax": ("t = Softmax<axis=1>(c)", {}),
    "linear resize": ('t = Resize<mode="linear">(c, , twice)', {}),
    "transposed convolution": ("t = ConvTranspose(c, w2)", {}),
    "split": (
        "a, b = Split<axis=1, num_outputs=2>(c); t = Concat<axis=1>(b, a)",
        {"QLinearConcat"},
    ),
    "resize": ('t = Resize<mode="nearest">(c, , twice)', {}),
    "squeeze and excite": ("g = GlobalAveragePool(c); s = Sigmoid(g); t = Mul(c, s)", {}),
    "constant": ("t = Mul(c, plane)", {}),
}


@pytest.mark.parametrize("provider", ["auto", "cpu"])
@pytest.mark.parametrize("name", BETWEEN)
def test_operators_between_layers(tmp_path, name, provider):
    body, kernels = BETWEEN[name]
    model = model_of(
        "float[N,3,16,16] x",
        f"c = Conv(x, w0); {body}; y = Conv(t, w1)",
        w0=weights(8, 3, 3, 3) * 3,
        w1=weights(4, 8, 1, 1),
        w2=weights(8, 8, 2, 2),
        opset=19,
        zero=0.0,
        six=6.0,
        minus=-1.0,
        twice=[1.0, 1.0, 2.0, 2.0],
        plane=1 + normal(14, 14) / 10,
    )
    result = quantized(tmp_path, model, PICTURES, provider=provider)
    assert result.snr(OTHER_PICTURES) > 29
    if provider == "cpu":
        assert {"QLinearConv", *kernels} <= set(result.fused_ops())
    else:
        assert result.kernels(OTHER_PICTURES[0]).count("int8 direct") >= 2


@pytest.mark.parametrize("size", [2, 3])
def test_a_transposed_convolution(tmp_path, size):
    model = model_of(
        "float[N,32,16,16] x",
        "c = ConvTranspose<strides=[2,2]>(x, w, b); t = Relu(c); y = Conv(t, v)",
        w=weights(32, 48, size, size),
        b=normal(48) / 4,
        v=weights(16, 48, 1, 1),
    )
    result = quantized(tmp_path, model, samples_of(1, 32, 16, 16))
    assert result.report.bytes_after < result.report.bytes_before / 2.5
    assert result.snr(samples_of(1, 32, 16, 16, seed=7)) > 30
    kernels = result.kernels({"x": normal(2, 32, 16, 16)})
    assert kernels.count("int8 direct") == (2 if size == 2 else 1)


def smooth(*shape, seed):
    """Neighbours along every axis are alike, as in images and their features."""
    values = normal(*shape, seed=seed)
    for axis in range(1, len(shape)):
        values = np.cumsum(values, axis) / np.float32(np.sqrt(shape[axis]))
    return values


LAYERS = [
    ("Conv<pads=[1,1,1,1]>", (2, 8, 12, 12), (8, 8, 3, 3)),
    ("Conv<strides=[2,1], dilations=[1,2], pads=[0,2,1,0]>", (2, 8, 12, 14), (8, 8, 3, 2)),
    ('Conv<auto_pad="SAME_LOWER", strides=[2,2]>', (2, 8, 12, 12), (8, 8, 3, 3)),
    ("Conv<group=2>", (2, 16, 12, 12), (6, 8, 3, 3)),
    ("Conv<group=8>", (2, 8, 24, 24), (16, 1, 5, 5)),
    ("Conv", (2, 16, 100), (8, 16, 3)),
    ("Conv", (2, 4, 6, 7, 8), (8, 4, 2, 3, 2)),
    ("Gemm<transB=1>", (200, 300), (24, 300)),
    ("Gemm", (200, 64), (64, 24)),
    ("MatMul", (2, 100, 64), (64, 24)),
]


@pytest.mark.parametrize(("op", "input_shape", "weight_shape"), LAYERS)
def test_compensation_lowers_the_error_on_other_inputs(tmp_path, op, input_shape, weight_shape):
    header = f"float[{','.join(map(str, input_shape))}] x"
    layer = lambda w: model_of(header, f"y = {op}(x, w)", w=w)  # noqa: E731
    data = [{"x": smooth(*input_shape, seed=seed)} for seed in range(8)]
    other = {"x": smooth(*input_shape, seed=99)}
    w = normal(*weight_shape)

    def snr_of_weights(rounding):
        result = quantized(tmp_path, layer(w), data, rounding=rounding)
        stored = result.producer(result.producer("y").input[1])
        steps, scales = map(result.constant, stored.input[:2])
        scales = np.expand_dims(scales, [i for i in range(w.ndim) if i != stored.attribute[0].i])
        if rounding == "nearest":
            np.testing.assert_array_equal(steps, np.rint(w / scales))
        return decibels(run(layer(w), other)[0], run(layer(steps * scales), other)[0])

    assert snr_of_weights("compensated") > snr_of_weights("nearest") + 3


def input_grid(tmp_path, values, **options):
    model = model_of("float[1,1,T] x", "y = Conv(x, w)", w=weights(2, 1, 3))
    data = [{"x": part.astype(np.float32)[None, None]} for part in np.split(values, 4)]
    np.save(tmp_path / "test.npy", normal(2, 1, 50))
    result = quantized(tmp_path, model, data, test_data=tmp_path / "test.npy", **options)
    scale, zero = map(result.constant, result.nodes("QuantizeLinear")[0].input[1:])
    return float(scale), int(zero)


def error_on(values, scale, zero):
    """Clipping counts six times, since unseen inputs clip more, and in one direction."""
    clipped = np.clip(values, -zero * scale, (255 - zero) * scale)
    return np.mean((np.rint(clipped / scale) * scale - clipped) ** 2 + 6 * (clipped - values) ** 2)


@pytest.mark.parametrize("is_signed", [False, True])
def test_rules_for_ranges(tmp_path, is_signed):
    values = np.random.default_rng(0).laplace(0.5, 1, 400_000)
    values = values if is_signed else np.maximum(values, 0)
    low, high = min(values.min(), 0), values.max()

    scale, zero = input_grid(tmp_path, values, ranges="min-max")
    assert (scale, zero) == (pytest.approx((high - low) / 255), round(-low / scale))

    scale, zero = input_grid(tmp_path, values, ranges="percentile", percentile=99.9)
    ends = np.percentile(values, [0.1, 99.9])
    np.testing.assert_allclose([-zero * scale, (255 - zero) * scale], ends, rtol=0.02)

    shares = np.linspace(0.5, 1, 11)
    steps = [
        ((high * b - low * a) / 255, a) for a in shares[:: 1 if is_signed else 11] for b in shares
    ]
    least = min(error_on(values, step, round(-low * a / step)) for step, a in steps)
    assert error_on(values, *input_grid(tmp_path, values)) < least * 1.03

    values[0] = 100
    scale, zero = input_grid(tmp_path, values, ranges="entropy")
    assert np.percentile(values, 99.9) < (255 - zero) * scale < 30


def test_the_boxes_and_scores_case(cli, tmp_path):
    case = CASES / "boxes-and-scores"
    cli(
        "quantize",
        case / "model.onnx",
        "-o",
        tmp_path / "q.onnx",
        "--data",
        case,
        "--target=x86_64",
    )
    x, y = (
        numpy_helper.to_array(onnx.load_tensor(case / "test_data_set_0" / name))
        for name in ("input_0.pb", "output_0.pb")
    )
    model = onnx.load(tmp_path / "q.onnx")
    assert "QuantizeLinear" in [node.op_type for node in model.graph.node]
    actual = stock_session(model).run(None, {"x": x})[0]
    np.testing.assert_allclose(actual[:, 4:], y[:, 4:], atol=0.05)
    assert decibels(y[:, :4], actual[:, :4]) > 30


HEADS = """c = Conv(x, w0); f = Relu(c); b = Conv(f, w1); u = Sigmoid(b); boxes = Mul(u, big)
    s = Conv(f, w2); scores = Sigmoid(s); """
# Each ends in a tensor whose channels from 4 on are scores.
MIXTURES = {
    "output": "y = Concat<axis=1>(boxes, scores)",
    "moved": "j = Concat<axis=1>(boxes, scores); y = Transpose<perm=[0,1,3,2]>(j)",
    "last axis": """tb = Transpose<perm=[0,2,3,1]>(boxes); ts = Transpose<perm=[0,2,3,1]>(scores)
        j = Concat<axis=-1>(tb, ts); y = Transpose<perm=[0,3,1,2]>(j)""",
    "read by a layer": "j = Concat<axis=1>(boxes, scores); y = Conv(j, eye)",
    "pooled and read": """j = Concat<axis=1>(boxes, scores); p = MaxPool<kernel_shape=[2,2]>(j)
        y = Conv(p, eye)""",
    "scaled": "j = Concat<axis=1>(u, scores); y = Mul(j, sizes)",
    "one layer, then split": """j = Conv(f, w3); left, right = Split<axis=1>(j, parts)
        l = Conv(left, eye4); t = Conv(right, eye3); r = Sigmoid(t); y = Concat<axis=1>(l, r)""",
}


@pytest.mark.parametrize("target", ["x86_64", "tensorrt"])
@pytest.mark.parametrize("name", MIXTURES)
def test_scores_survive_beside_boxes(tmp_path, name, target):
    sizes = np.float32([640] * 4 + [1] * 3)[:, None, None]
    mixing = lambda n: np.triu(np.ones((n, n), np.float32))[..., None, None]  # noqa: E731
    model = model_of(
        "float[N,3,16,16] x",
        HEADS + MIXTURES[name],
        w0=weights(8, 3, 3, 3),
        w1=weights(4, 8, 1, 1),
        w2=weights(3, 8, 1, 1),
        w3=weights(7, 8, 1, 1) * sizes[..., None],
        big=640.0,
        sizes=sizes,
        parts=[4, 3],
        eye=mixing(7),
        eye4=mixing(4),
        eye3=mixing(3),
    )
    expected, actual = quantized(tmp_path, model, PICTURES, target=target).answers(PICTURES)
    np.testing.assert_allclose(actual[:, :, 4:], expected[:, :, 4:], atol=0.05)


def test_an_output_that_a_layer_reads_stays_float(tmp_path):
    model = model_of(
        "float[N,3,16,16] x",
        "c = Conv(x, w0); r = Relu(c); features = Flatten(r); y = Gemm<transB=1>(features, w1)",
        "features,y",
        w0=weights(4, 3, 3, 3),
        w1=weights(5, 4 * 14 * 14),
    )
    result = quantized(tmp_path, model, PICTURES)
    assert result.report.int8_layers == 2
    assert len(np.unique(result.answers(PICTURES[:1])[1])) > 256


def test_dead_channels_keep_their_bias(tmp_path):
    w = weights(4, 3, 3, 3) * np.float32([1, 1e-9, 0, 1e-30])[:, None, None, None]
    model = model_of(
        "float[N,3,16,16] x",
        "c = Conv(x, w, b); t = Relu(c); y = Conv(t, v)",
        w=w,
        b=np.float32([0, 2, 3, 1]),
        v=weights(4, 4, 1, 1),
    )
    for target in ("x86_64", "tensorrt"):
        assert quantized(tmp_path, model, PICTURES, target=target).snr(PICTURES) > 35


def test_a_tensor_that_is_always_zero(tmp_path):
    model = model_of(
        "float[N,3,16,16] x",
        "c = Conv(x, w, low); t = Relu(c); y = Conv(t, v, b)",
        w=weights(4, 3, 3, 3),
        low=np.full(4, -100, np.float32),
        v=weights(4, 4, 1, 1),
        b=normal(4),
    )
    with pytest.raises(ferry.Error, match='output "y" was the same on every input'):
        quantized(tmp_path, model, PICTURES)
    assert quantized(tmp_path, model, PICTURES, force=True).snr(PICTURES) > 60


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_a_shared_weight_is_stored_once(tmp_path, mode):
    body = "a = MatMul(x, w); b = Tanh(a); c = MatMul(b, w); d = Tanh(c); y = MatMul(d, w)"
    model = model_of("float[2,9,128] x", body, w=weights(128, 128))
    result = quantized(tmp_path, model, samples_of(2, 9, 128), mode=mode)
    assert 128 * 128 < result.report.bytes_after < 2 * 128 * 128
    assert result.snr(samples_of(2, 9, 128)) > 30


def test_onnx_runtime_leaves_a_float_layer_in_float(tmp_path):
    result = quantized(tmp_path, residual_net(), PICTURES, keep_float=["c1"], provider="cpu")
    assert result.float_layers() == {"c1": "as asked"}
    ops = result.fused_ops()
    assert (ops["QLinearConv"], ops["Conv"] + ops["FusedConv"]) == (2, 1)
    assert result.snr(OTHER_PICTURES) > 35


@pytest.mark.parametrize("target", ["tensorrt", "ncnn"])
def test_symmetric_targets(tmp_path, target):
    result = quantized(tmp_path, residual_net(), PICTURES, target=target, mode="auto")
    for node in result.nodes("QuantizeLinear") + result.nodes("DequantizeLinear"):
        zero = result.constant(node.input[2])
        assert zero.dtype == np.int8
        assert not zero.any()
    for layer in result.nodes("Conv") + result.nodes("Gemm"):
        assert [result.producer(name).op_type for name in layer.input[:2]] == [
            "DequantizeLinear"
        ] * 2
        assert result.constant(layer.input[2]).dtype == np.float32
    shortcut = "DequantizeLinear" if target == "tensorrt" else "MaxPool"
    assert [result.producer(x).op_type for x in result.nodes("Add")[0].input] == ["Conv", shortcut]
    assert len(result.nodes("Relu")) == 3
    assert result.snr(OTHER_PICTURES) > 30


BRIGHT = [{"x": 1 + sample["x"] / 20} for sample in samples_of(4, 64)]


def all_large_weights():
    return model_of("float[4,64] x", "y = MatMul(x, w)", w=1 + normal(64, 16) / 20)


def largest_weight(result):
    weights = [onnx.numpy_helper.to_array(each) for each in result.model.graph.initializer]
    return max(np.abs(each).max() for each in weights if each.dtype == np.int8)


def test_saturation_is_foretold_for_a_target_that_gets_all_8_bits(tmp_path):
    result = quantized(tmp_path, all_large_weights(), BRIGHT, target="aarch64")
    assert largest_weight(result) == 127
    assert result.report.saturation == {"possible": 1, "seen": 1}
    assert "would saturate in 1 layer" in str(result.report)
    assert result.report.accuracy["snr_db"] > 40

    sparse = [{"x": sample["x"] * (np.arange(64) % 2).astype(np.float32)} for sample in BRIGHT]
    result = quantized(tmp_path, all_large_weights(), sparse, target="aarch64")
    assert result.report.saturation == {"possible": 1, "seen": 0}
    assert result.snr(sparse, config={}) > 40


@pytest.mark.parametrize(
    "options",
    [{}, {"mode": "dynamic"}, {"target": "openvino"}, {"target": "aarch64", "reduce_range": True}],
    ids=str,
)
def test_other_weights_cannot_saturate(tmp_path, options):
    result = quantized(tmp_path, all_large_weights(), BRIGHT, **options)
    assert largest_weight(result) in ([63] if "reduce_range" in options else range(64, 71))
    assert result.report.saturation == {"possible": 0, "seen": 0}
    assert result.snr(BRIGHT, config={}) > 40
