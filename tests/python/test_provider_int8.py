"""QDQ models on the plugin, inside a stock onnxruntime."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper
from onnxruntime import quantization

from provider_support import decibels, has_isa, make_model, reference, regions, session, use_isa
from qdq_builder import Builder

ISAS = ["avx512_vnni", "avx512", "avx2_vnni", "avx2", "sse2"]
FORMS = {
    "uint8-int8": {},
    "int8-int8": {"activations": np.int8},
    "uint8-uint8": {"weights": np.uint8},
    "per-tensor": {"weights": np.uint8, "per_channel": False},
}


def feed(shape, seed=0):
    return {"x": np.random.default_rng(seed).standard_normal(shape).astype(np.float32)}


def run(model, inputs, tmp_path, optimize=True, **options):
    """The plugin's outputs, and the kernels that it ran."""
    profile = tmp_path / "profile.jsonl"
    profile.unlink(missing_ok=True)
    ours = session(model, optimize=optimize, options={"profile": str(profile), **options})
    outputs = ours.run(None, inputs)
    del ours
    return outputs, [json.loads(line)["kernel"] for line in profile.read_text().splitlines()]


def assert_exact(model, inputs, tmp_path, **options):
    outputs, kernels = run(model, inputs, tmp_path, **options)
    for expected, actual in zip(reference(model).run(None, inputs), outputs, strict=True):
        assert len(np.unique(expected)) > 4, "the model saturates, and would hide a fault"
        np.testing.assert_array_equal(actual, expected)
    return kernels


def in_floats(kernels):
    return [kernel for kernel in kernels if kernel.split()[0] not in ("int8", "transpose", "copy")]


def classifier(b):
    """One of each kind of layer, in ResNet's, MobileNet's and SqueezeNet's arrangements."""
    x = b.rounded(b.node("Relu", b.conv(b.rounded("x"), 3, 24, kernel=7, strides=[2, 2])))
    x = b.rounded(b.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4))
    x = b.rounded(b.node("Relu", b.node("Add", b.layer(x, 24, 24), x)))
    x = b.rounded(b.node("Add", x, b.conv(x, 24, 24, kernel=1)))
    bounds = b.constant(np.float32(0)), b.constant(np.float32(2))
    wide = b.rounded(
        b.node("Clip", b.conv(b.layer(x, 24, 80, kernel=1), 80, 80, group=80), *bounds)
    )
    gate = b.layer(b.rounded(b.node("GlobalAveragePool", wide)), 80, 80, kernel=1)
    wide = b.rounded(b.node("Mul", wide, gate))
    x = b.rounded(b.node("Concat", wide, b.layer(x, 24, 16, group=2), x, axis=1))
    ends = (b.constant(np.array([end])) for end in (10, 110, 1))
    x = b.rounded(b.node("Slice", x, *ends))
    x = b.rounded(b.node("AveragePool", x, kernel_shape=[4, 4], strides=[4, 4]))
    x = b.rounded(b.node("Flatten", x))
    weights, scales = b.weights((20, 400))
    x = b.rounded(b.node("Gemm", x, weights, b.bias(x, scales, 20), transB=1))
    return b.model(["n", 3, 32, 32], b.node("MatMul", x, b.weights((20, 10), axis=1)[0]))


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_a_whole_network_stays_in_bytes_and_is_exact(form, optimize, tmp_path):
    model = classifier(Builder(1, **FORMS[form]))
    kernels = assert_exact(model, feed((2, 3, 32, 32)), tmp_path, optimize=optimize)
    assert in_floats(kernels) == []
    assert len(regions(session(model, optimize=optimize))) == 1


def test_sums_that_saturate_in_16_bits_are_exact(tmp_path):
    b = Builder(2)
    weights = b.constant(np.int8([127, -128, 100] * 2).reshape(6, 1, 1, 1).repeat(32, axis=1))
    weights = b.node("DequantizeLinear", weights, b.constant(np.float32(2**-12)))
    model = b.model(
        [1, 32, 4, 4], b.rounded(b.node("Conv", b.rounded("x", 2**-7, 0), weights), 2**-6, 128)
    )
    assert_exact(model, {"x": 1.7 + 0.3 * feed((1, 32, 4, 4))["x"]}, tmp_path)


@pytest.mark.parametrize(("size", "kernel"), [(24, "int8 winograd 4x4"), (1, "int8 direct")])
def test_the_algorithm_follows_the_size(size, kernel, tmp_path, monkeypatch):
    use_isa(monkeypatch, "avx2")
    b = Builder(3)
    model = b.model([1, 32, "h", "w"], b.layer(b.rounded("x"), 32, 32))
    assert kernel in assert_exact(model, feed((1, 32, size, size)), tmp_path)


@pytest.mark.parametrize("op", ["Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "LeakyRelu", "Relu"])
def test_a_chain_on_one_byte_is_one_lookup(op, tmp_path):
    b = Builder(4)
    x = b.layer(b.rounded("x"), 8, 20)
    gate = b.rounded(b.node(op, x), 0.0123)
    half = b.rounded(b.constant(np.float32(0.5)))
    model = b.model(
        [1, 8, 9, 9],
        b.layer(b.rounded(b.node("Add", b.rounded(b.node("Mul", x, gate)), half)), 20, 8),
    )
    kernels = assert_exact(model, feed((1, 8, 9, 9)), tmp_path)
    assert kernels.count("int8 lookup") == 1
    assert in_floats(kernels) == ["dequantize"]


def test_float_layers_among_quantized_ones(tmp_path):
    b = Builder(5)
    x = b.conv("x", 3, 16)  # Its weights alone are quantized.
    x = b.node("HardSwish", b.conv(b.rounded(x), 16, 16))
    across = b.weights((16, 16, 3, 3), axis=1)[0]  # These scales cannot leave the sum.
    model = b.model([1, 3, 8, 8], b.node("Conv", b.rounded(x), across), x)
    inputs = {"x": np.round(16 * feed((1, 3, 8, 8))["x"]) / 16}
    outputs, kernels = run(model, inputs, tmp_path, optimize=False)
    for expected, actual in zip(reference(model).run(None, inputs), outputs, strict=True):
        assert decibels(expected, actual) > 80
    assert sum(kernel.startswith("int8") for kernel in kernels) == 1


@pytest.mark.parametrize("form", ["uint8-int8", "int8-int8"])
def test_an_operator_left_to_onnx_runtime_keeps_its_conversions(form, tmp_path):
    b = Builder(6, **FORMS[form])
    x = b.rounded(b.conv(b.rounded("x"), 5, 20), 2**-5, 3)
    twice = b.constant(np.float32([1, 1, 2, 2]))
    x = b.rounded(b.node("Resize", x, "", twice, mode="nearest"), 2**-5, 3)
    model = b.model([2, 5, 9, 7], b.layer(x, 20, 7))
    assert_exact(model, feed((2, 5, 9, 7)), tmp_path)
    first, second = sorted(regions(session(model)), key=len)
    assert (first.count("DequantizeLinear"), first.count("QuantizeLinear")) == (3, 1)
    assert "Conv" in second


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_bytes_as_a_models_own_input_and_output(dtype, tmp_path):
    b = Builder(7, activations=dtype)
    scale = b.constant(np.float32(2**-6))
    x = b.conv(
        b.node("DequantizeLinear", "x", scale, b.constant(b.zero_points(dtype))), 3, 17, axes=1
    )
    model = b.model([2, 3, 50], b.node("QuantizeLinear", x, scale, b.constant(dtype(9))))
    for value in (model.graph.input[0], model.graph.output[0]):
        value.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    assert_exact(model, {"x": b.random.integers(0, 256, (2, 3, 50)).astype(dtype)}, tmp_path)


@pytest.mark.parametrize("rounds", [False, True])
def test_a_product_of_more_than_two_axes(rounds, tmp_path):
    b = Builder(8)
    y = b.node("MatMul", b.rounded("x"), b.weights((37, 70), axis=1)[0])
    model = b.model(["a", "b", 37], b.rounded(y) if rounds else y)
    assert "int8 direct" in assert_exact(model, feed((2, 9, 37)), tmp_path, claim="all")
    ours = session(model, options={"claim": "all"})
    for shape in [(2, 9, 37), (9, 2, 37), (0, 2, 37)]:
        np.testing.assert_array_equal(
            ours.run(None, feed(shape))[0], reference(model).run(None, feed(shape))[0]
        )


@pytest.mark.parametrize(
    "zero", [np.uint16(9), np.uint8([1, 2, 3, 4])], ids=["16-bit", "per-channel"]
)
def test_other_activations_are_converted_by_onnx_runtime(zero, tmp_path):
    b = Builder(9)
    parameters = b.constant(np.full(zero.shape, 2**-5, np.float32)), b.constant(zero)
    x = b.node("DequantizeLinear", b.node("QuantizeLinear", "x", *parameters), *parameters)
    model = b.model([1, 4, 6, 6], b.conv(x, 4, 8))
    model.opset_import[0].version, model.ir_version = 21, 10
    outputs, kernels = run(model, feed((1, 4, 6, 6)), tmp_path)
    assert decibels(reference(model).run(None, feed((1, 4, 6, 6)))[0], outputs[0]) > 80
    assert not any(kernel.startswith("int8") for kernel in kernels)


def random_network(b):
    """Values are read again, and are outputs, at random, which must stop some fusions."""
    values = [(b.rounded("x"), 6)]
    outputs = []
    for _ in range(b.random.integers(3, 12)):
        x, width = values[-b.random.integers(1, min(len(values), 3) + 1)]
        other = b.random.choice([name for name, channels in values if channels == width])
        match b.random.integers(7):
            case 0:
                channels = int(b.random.choice([6, 16, 32, 33]))
                y, width = b.conv(x, width, channels, kernel=int(b.random.choice([1, 3]))), channels
            case 1:
                y = b.conv(x, width, width, group=width)
            case 2:
                y = b.node(b.random.choice(["Add", "Sub", "Mul"]), x, other)
            case 3:
                inner = b.conv(x, width, width, kernel=1)
                inner = b.rounded(inner) if b.random.random() < 0.7 else inner
                outputs += [inner] * (b.random.random() < 0.2)
                y = b.node("Add", *b.random.permutation([inner, other]))
            case 4:
                y, width = b.node("Concat", x, other, axis=1), 2 * width
            case 5:
                y = b.node("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4)
            case _:
                y = b.node("LeakyRelu", x, alpha=0.25)
        y = b.node("Relu", y) if b.random.random() < 0.3 else y
        outputs += [y] * (b.random.random() < 0.1)
        values.append((b.rounded(y), width))
    return b.model(["n", 6, "h", "w"], *outputs, *(name for name, _ in values[-2:]))


@pytest.mark.parametrize(
    "seed", [*range(60), *(pytest.param(s, marks=pytest.mark.full) for s in range(60, 600))]
)
def test_random_networks(seed, monkeypatch):
    use_isa(monkeypatch, ISAS[seed % 5])
    model = random_network(Builder(seed, **list(FORMS.values())[seed % 4]))
    inputs = feed((1 + seed % 2, 6, 3 + seed % 7, 5 + seed % 11), seed)
    ours = session(model, optimize=False, options={"claim": "all" if seed % 3 else "faster"})
    for expected, actual in zip(
        reference(model).run(None, inputs), ours.run(None, inputs), strict=True
    ):
        np.testing.assert_array_equal(actual, expected)


class Samples(quantization.CalibrationDataReader):
    def __init__(self, shape):
        self.samples = (feed(shape, seed) for seed in range(4))

    def get_next(self):
        return next(self.samples, None)


@pytest.mark.parametrize(
    "activations", [quantization.QuantType.QUInt8, quantization.QuantType.QInt8]
)
def test_another_tools_model_gives_the_same_bytes_on_every_instruction_set(
    activations, tmp_path, monkeypatch
):
    random = np.random.default_rng(0)
    shapes = {"a": (32, 3, 3, 3), "b": (32, 32, 3, 3), "c": (32, 1, 3, 3), "d": (10, 64)}
    weights = {
        name: (random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)
        for name, shape in shapes.items()
    }
    pads = {"pads": [1] * 4}
    nodes = [
        helper.make_node("Conv", ["x", "a"], ["stem"], **pads),
        helper.make_node("Relu", ["stem"], ["first"]),
        helper.make_node("Conv", ["first", "b"], ["second"], **pads),
        helper.make_node("Add", ["first", "second"], ["sum"]),
        helper.make_node("Conv", ["sum", "c"], ["deep"], group=32, **pads),
        helper.make_node("Sigmoid", ["deep"], ["gate"]),
        helper.make_node("Mul", ["deep", "gate"], ["silu"]),
        helper.make_node("Concat", ["silu", "sum"], ["both"], axis=1),
        helper.make_node("GlobalAveragePool", ["both"], ["mean"]),
        helper.make_node("Flatten", ["mean"], ["flat"]),
        helper.make_node("Gemm", ["flat", "d"], ["y"], transB=1),
    ]
    shape = (2, 3, 20, 20)
    floats = onnx.shape_inference.infer_shapes(
        make_model(nodes, {"x": shape}, ["y", "both"], weights)
    )
    quantization.quantize_static(
        floats,
        tmp_path / "int8.onnx",
        Samples(shape),
        per_channel=True,
        activation_type=activations,
    )
    model = onnx.load(tmp_path / "int8.onnx")

    results = []
    for isa in filter(has_isa, ISAS):
        use_isa(monkeypatch, isa)
        outputs, kernels = run(model, feed(shape), tmp_path)
        assert set(in_floats(kernels)) <= {"dequantize"}
        results.append(outputs[1])
        np.testing.assert_array_equal(outputs[1], results[0])
    # The reference sums in floats, so it rounds a few near-ties the other way.
    assert np.mean(results[0] != reference(model).run(None, feed(shape))[1]) < 0.002
