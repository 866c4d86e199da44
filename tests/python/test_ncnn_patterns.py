"""What spans several nodes: fused layers, attention, free sizes, and int8."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnxruntime import quantization

import ferry
from ncnn_helpers import Graph, assert_matches, converted, decibels, layers_of, run_ncnn, run_onnx


def kinds(report):
    return {kind: n for kind, n in report.layers.items() if kind not in ("Input", "Split")}


def conv(g, x, inputs, outputs, kernel=3, **attributes):
    weight = g.floats(outputs, inputs // attributes.get("group", 1), kernel, kernel)
    attributes = (
        {"pads": [kernel // 2] * 4} | attributes if "auto_pad" not in attributes else attributes
    )
    return g.Conv(x, weight / np.float32(np.sqrt(weight[0].size)), g.floats(outputs), **attributes)


def linear(g, x, inputs, outputs):
    return g.Add(
        g.MatMul(x, g.floats(inputs, outputs) / np.float32(inputs**0.5)), g.floats(outputs)
    )


def test_activations_are_fused_into_convolutions(tmp_path):
    g = Graph()
    x = g.Relu(conv(g, g.input([1, 3, 9, 9]), 3, 8))
    x = g.Clip(conv(g, x, 8, 8, group=8), 0.0, 6.0)
    x = g.LeakyRelu(g.ConvTranspose(x, g.floats(8, 4, 2, 2), strides=[2, 2]))
    x = conv(g, x, 4, 4)
    x = g.Mul(x, g.HardSigmoid(x, alpha=1 / 6))
    x = g.Sigmoid(g.Gemm(g.Flatten(g.GlobalAveragePool(x)), g.floats(4, 5)))
    assert kinds(converted(g, tmp_path, x)) == {
        "Convolution": 2,
        "ConvolutionDepthWise": 1,
        "Deconvolution": 1,
        "Pooling": 1,
        "InnerProduct": 1,
    }


def test_an_activation_stays_apart_if_its_input_is_read_elsewhere(tmp_path):
    g = Graph()
    x = conv(g, g.input([1, 3, 9, 9]), 3, 8)
    assert kinds(converted(g, tmp_path, x, g.Relu(x))) == {"Convolution": 1, "ReLU": 1}


def spelled_out(g, off):
    """With `off`, each has one number wrong, or the wrong operand."""

    def fresh():
        return g.input([1, 5, 8])

    def on_one(function):
        x = fresh()
        return function(x, fresh() if off else x)

    def layer_norm(x, same):
        deviation = g.Sub(x, g.ReduceMean(x, [-1]))
        variance = g.ReduceMean(g.Pow(deviation, 2.0), [1 if same != x else -1])
        normal = g.Div(deviation, g.Sqrt(g.Add(variance, 1e-3)))
        return g.Add(g.Mul(normal, g.floats(8)), g.floats(8))

    def tanh_gelu(x, _):
        inner = g.Mul(g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715 + off)), 0.7978845608)
        return g.Mul(g.Mul(x, 0.5), g.Add(g.Tanh(inner), 1.0))

    patterns = [
        lambda x, y: g.Mul(g.Sigmoid(y), x),
        lambda x, y: g.Mul(x, g.Tanh(g.Softplus(y))),
        lambda x, _: g.Div(g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 6.0 - off)), 6.0),
        lambda x, _: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5 + off)), 1.0)), 0.5),
        lambda x, y: g.Mul(x, g.Mul(0.5, g.Add(1.0, g.Erf(g.Mul(y, 0.5**0.5))))),
        tanh_gelu,
        layer_norm,
        lambda x, y: g.Div(x, g.Sqrt(g.Add(g.ReduceMean(g.Mul(y, y), [-1]), 1e-3))),
    ]
    return [on_one(pattern) for pattern in patterns]


def test_spelled_out_functions_become_one_layer_each(tmp_path):
    g = Graph()
    fused = {"Swish": 1, "Mish": 1, "HardSwish": 1, "GELU": 3, "LayerNorm": 1, "RMSNorm": 1}
    assert kinds(converted(g, tmp_path, *spelled_out(g, 0))) == fused


def test_near_misses_are_not_fused(tmp_path):
    g = Graph()
    report = converted(g, tmp_path, *spelled_out(g, 0.5))
    assert not {"Swish", "Mish", "HardSwish", "GELU", "LayerNorm", "RMSNorm"} & report.layers.keys()


def attend(g, q, keys, v, mask=None):
    scores = g.Div(g.MatMul(q, keys), 2.0)
    return g.MatMul(g.Softmax(scores if mask is None else g.Add(scores, mask), axis=-1), v)


def separate_heads(g, x, memory, mask=None, split=(0, 0, 3, 4), order=(0, 2, 1, 3)):
    q, k, v = (g.Reshape(linear(g, each, 12, 12), list(split)) for each in (x, memory, memory))
    keys = g.Transpose(k, perm=[0, order[1], order[3], order[2]])
    mixed = attend(g, g.Transpose(q, perm=order), keys, g.Transpose(v, perm=order), mask)
    return linear(g, g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, 12]), 12, 12)


def packed_heads(g, x):
    packed = g.Transpose(g.Reshape(linear(g, x, 12, 36), [1, -1, 3, 3, 4]), perm=[2, 0, 3, 1, 4])
    q, k, v = (g.Gather(packed, i) for i in range(3))
    mixed = attend(g, g.Mul(q, 0.7), g.Transpose(k, perm=[0, 1, 3, 2]), v)
    return linear(g, g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [1, -1, 12]), 12, 12)


def test_attention_is_one_layer_however_its_heads_are_cut(tmp_path):
    g = Graph()
    x, memory = g.input([1, 5, 12]), g.input([1, 8, 12])
    outputs = [
        separate_heads(g, x, x),
        separate_heads(g, x, x, g.floats(1, 3, 5, 5)),
        separate_heads(g, x, memory, g.input([1, 1, 1, 8])),
        packed_heads(g, x),
    ]
    report = converted(g, tmp_path, *outputs)
    assert report.layers["MultiHeadAttention"] == 4
    assert "MatMul" not in report.layers


def test_attention_with_interleaved_heads_stays_in_parts(tmp_path):
    g = Graph()
    x = g.input([1, 5, 12])
    interleaved = separate_heads(g, x, x, split=(0, 0, 4, 3), order=(0, 3, 1, 2))
    batch = g.input([2, 5, 12])
    report = converted(g, tmp_path, interleaved, separate_heads(g, batch, batch))
    assert "MultiHeadAttention" not in report.layers


def test_an_encoder_keeps_its_length_free(tmp_path):
    g = Graph()

    def tokens(length):
        mask = (np.arange(length) < length - 2).astype(np.int64)[None]
        return {"input_ids": g.random.integers(0, 50, (1, length)), "attention_mask": mask}

    ids, mask = (g.input(["batch", "sequence"], *each) for each in tokens(7).items())
    length = g.Gather(g.Shape(ids), 1)
    x = g.Add(g.Gather(g.floats(50, 12), ids), g.Gather(g.floats(40, 12), g.Range(0, length, 1)))
    x = g.Add(x, g.Slice(g.floats(1, 40, 12), [0], g.Unsqueeze(length, [0]), [1]))
    x = g.Add(x, g.Unsqueeze(g.Add(g.ConstantOfShape(g.Shape(ids)), 0.5), [2]))
    is_seen = g.Cast(g.Unsqueeze(mask, [1, 2]), to=TensorProto.BOOL)
    x = g.Add(x, separate_heads(g, x, x, g.Where(is_seen, 0.0, -np.inf)))
    x = g.LayerNormalization(x, g.floats(12), g.floats(12))
    report = converted(g, tmp_path, x, g.Gather(x, 0, axis=1), g.Gather(x, -1, axis=1))
    assert [(blob.shape, blob.is_integer) for blob in report.inputs] == [
        ([-1], True),
        ([-1], False),
    ]
    assert report.layers["MultiHeadAttention"] == 1
    for other in (3, 16, 40):
        assert_matches(tmp_path / "model.onnx", report, tokens(other))


def test_height_and_width_stay_free(tmp_path):
    g = Graph()
    x = g.input(["batch", 4, "height", "width"], "x", g.floats(1, 4, 12, 18))
    half = conv(g, x, 4, 8, strides=[2, 2])
    rows = g.Transpose(g.Reshape(half, [0, 8, -1]), perm=[0, 2, 1])
    pool = {"kernel_shape": [3, 3], "strides": [2, 2]}
    size_of_x = g.Concat([1, 8], g.Shape(x, start=2), axis=0)
    outputs = [
        conv(g, x, 4, 8, strides=[2, 2], auto_pad="SAME_UPPER"),
        conv(g, x, 4, 4, 4, strides=[2, 2], auto_pad="SAME_LOWER", group=4),
        g.ConvTranspose(half, g.floats(8, 2, 3, 3), strides=[2, 2], pads=[1, 0, 0, 1]),
        g.MaxPool(x, **pool, ceil_mode=1),
        g.MaxPool(x, **pool, auto_pad="SAME_UPPER"),
        g.AveragePool(x, **pool, ceil_mode=1, pads=[1] * 4, count_include_pad=1),
        g.Resize(half, "", [1.0, 1.0, 2.0, 3.0], mode="linear"),
        g.Resize(half, "", [1.0, 1.0, 2.0, 2.0]),
        g.Resize(half, "", "", size_of_x, mode="linear"),
        g.Reshape(g.Transpose(linear(g, rows, 8, 8), perm=[0, 2, 1]), g.Shape(half)),
        g.Slice(x, [1, -7], [2**63 - 1, -1], [2, 3], [2, 3]),
        g.Slice(x, [-1], [-(2**63)], [3], [-1]),
        g.Pad(x, [0, 1, 2, 3, 0, 0, 1, 2], mode="reflect"),
        g.Mul(half, g.Sigmoid(conv(g, g.GlobalAveragePool(half), 8, 8, 1))),
        g.Concat(g.Softmax(half, axis=1), *g.Split(half, [3, 5], axis=1, outputs=2)[::-1], axis=1),
        g.Expand(g.ReduceMax(half, [2, 3]), size_of_x),
        g.DepthToSpace(half, blocksize=2),
        g.InstanceNormalization(half, g.floats(8), g.floats(8)),
        g.Reshape(g.Transpose(g.Reshape(half, [1, 2, 4, -1]), perm=[0, 2, 1, 3]), g.Shape(half)),
    ]
    report = converted(g, tmp_path, *outputs)
    assert report.inputs[0].shape == [4, -1, -1]
    for size in [(9, 9), (32, 11), (16, 16)]:
        assert_matches(tmp_path / "model.onnx", report, {"x": g.floats(1, 4, *size)})


def quantized(folder, **settings):
    """A small network with each kind of int8 layer, by ONNX Runtime's own quantizer."""
    g = Graph(opset=17)
    x = g.Relu(conv(g, g.input([1, 3, 16, 16], "x"), 3, 16))
    x = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    y = g.Clip(conv(g, x, 16, 16, group=16), 0.0, 1.5)
    y = g.Relu(conv(g, g.Relu(conv(g, y, 16, 8, 1)), 8, 16))
    x = g.Relu(g.Add(x, conv(g, y, 16, 16, group=settings.pop("groups", 1))))
    rows = g.MatMul(g.Transpose(g.Reshape(x, [1, 16, 64]), perm=[0, 2, 1]), g.floats(16, 8))
    scores = g.Gemm(g.Flatten(g.GlobalAveragePool(x)), g.floats(10, 16), g.floats(10), transB=1)
    source = g.save(folder / "float.onnx", scores, rows)
    samples = iter([{"x": g.floats(1, 3, 16, 16)} for _ in range(8)])
    reader = type("Reader", (), {"get_next": lambda _: next(samples, None)})()
    quantization.quantize_static(source, folder / "int8.onnx", reader, **settings)
    return source, folder / "int8.onnx", g.feeds


def test_symmetric_scales_are_kept(tmp_path):
    symmetric = {"ActivationSymmetric": True}
    source, model, feeds = quantized(tmp_path, per_channel=True, extra_options=symmetric)
    report = ferry.convert(model, tmp_path / "net", threads=1)
    assert (report.int8_layers, report.changed_scales) == (7, 0)
    assert "all with the model's own scales" in str(report)
    assert report.bytes < source.stat().st_size / 2 + len((tmp_path / "net.param").read_text())
    assert_matches(model, report, feeds, least_db=25)
    assert any("8=101" in layer for layer in layers_of(report))

    scale = next(x for x in onnx.load(model).graph.initializer if x.name == "x_scale")
    assert (1 / onnx.numpy_helper.to_array(scale)).tobytes() in (tmp_path / "net.bin").read_bytes()


@pytest.mark.parametrize("per_channel", [False, True])
def test_asymmetric_scales_are_replaced_and_their_cost_reported(tmp_path, per_channel):
    unsigned = quantization.QuantType.QUInt8
    source, model, feeds = quantized(
        tmp_path, per_channel=per_channel, activation_type=unsigned, groups=2
    )
    # The quantizer has left these to the saturation of its QuantizeLinear nodes.
    assert not {"Relu", "Clip"} & {node.op_type for node in onnx.load(model).graph.node}
    report = ferry.convert(model, tmp_path / "net", threads=1)
    assert report.int8_layers == 8  # Each group is a layer.
    assert report.changed_scales >= 6
    assert "dB from the quantized ONNX model" in str(report)
    expected, actual = run_onnx(source, feeds), run_ncnn(report, feeds)
    assert all(decibels(expected[name], actual[name]) > 22 for name in expected)


def test_weights_alone_being_quantized_gives_float_layers(tmp_path):
    g = Graph()
    levels = g.random.integers(0, 256, (4, 3, 3, 3)).astype(np.uint8)
    weight = g.DequantizeLinear(levels, 0.01, np.uint8(120))
    report = converted(g, tmp_path, g.Conv(g.input([1, 3, 6, 6]), weight))
    assert (kinds(report), report.int8_layers) == ({"Convolution": 1}, 0)
