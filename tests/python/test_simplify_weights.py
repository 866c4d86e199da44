"""The rules that merge a node into a layer: each fires, declines its near misses, and keeps the
numbers."""

import numpy as np
import pytest

from simplify_helpers import (
    batch_norm,
    is_kept,
    model_of,
    normal,
    ops,
    ops_after,
    positive,
    simplified,
)

NORM = "BatchNormalization<epsilon=0.01>(t, gamma, beta, mean, variance)"
IMAGE = "float[n,4,7,7] x"

# Each has 6 output channels: the input, the node, the weight's shape, and the output's rank.
LAYERS = [
    ("[n,4,7]", "Conv", (6, 4, 3), 3),
    ("[n,4,7,7]", "Conv<group=2, pads=[1,0,1,2]>", (6, 2, 3, 3), 4),
    ("[n,4,4,4,4]", "Conv", (6, 4, 2, 2, 2), 5),
    ("[n,6,5,5]", "ConvTranspose<strides=[2,2]>", (6, 6, 2, 2), 4),
    ("[n,4,5]", "ConvTranspose<group=2>", (4, 3, 2), 3),
    ("[n,6]", "Gemm<alpha=0.5, beta=2.0>", (6, 6), 2),
    ("[4,n]", "Gemm<transA=1, transB=1>", (6, 4), 2),
]


@pytest.mark.parametrize(("shape", "layer", "weight", "rank"), LAYERS)
@pytest.mark.parametrize("bias", ["", ", b"])
def test_scales_and_shifts_go_into_a_layer(shape, layer, weight, rank, bias):
    body = f"""t = {layer}(x, w{bias}); a = {NORM}; c = Mul(s, a); d = Sub(k, c)
               e = Add(d, s); f = Sub(e, k); y = Div(f, s)"""
    scale = positive(6, *[1] * (rank - 2))
    constants = {"w": normal(*weight), "b": normal(6), "s": scale, "k": 0.25, **batch_norm(6)}
    assert ops_after(f"float{shape} x", body, **constants) == layer.split("<")[0]


@pytest.mark.parametrize(
    ("name", "dtype", "opset"), [("float16", np.float16, 17), ("float", np.float32, 7)]
)
def test_batch_norm_of_other_types_and_opsets(name, dtype, opset):
    constants = {"w": normal(6, 4, 3, 3, dtype=dtype), **batch_norm(6, dtype)}
    body = f"t = Conv(x, w); y = {NORM}"
    assert ops_after(f"{name}[1,4,7,7] x", body, opset=opset, **constants) == "Conv"


@pytest.mark.parametrize("shape", [(5,), (5, 1), (5, 1, 1, 1), (1, 1, 5, 1, 1), (5, 5, 5)])
@pytest.mark.parametrize("op", ["Mul", "Add"])
def test_a_constant_along_another_axis_stays(op, shape):
    body = f"t = Conv(x, w); y = {op}(t, s)"
    assert is_kept("float[1,4,7,7] x", body, w=normal(5, 4, 3, 3), s=normal(*shape))


def test_near_misses_of_fusion_stay():
    w = normal(6, 4, 3, 3)
    assert is_kept(IMAGE, "t = Conv(x, w); y = Div(s, t)", w=w, s=2.0)
    assert is_kept(IMAGE, "t = Conv(x, w); y = Mul(t, s)", w=w, s=float("inf"))
    assert is_kept(IMAGE, "t = Conv(x, w); y = Mul(t, s)", w=w[:1], s=normal(3, 1, 1))
    assert is_kept(IMAGE, f"t = Conv(x, w); y = {NORM}", "y,t", w=w, **batch_norm(6))
    assert is_kept(f"{IMAGE}, float[6] b", f"t = Conv(x, w, b); y = {NORM}", w=w, **batch_norm(6))
    assert is_kept(f"{IMAGE}, float[6,4,3,3] w", f"t = Conv(x, w); y = {NORM}", **batch_norm(6))
    assert is_kept(
        "float[2,6,4] x", f"t = MatMul(x, w); y = {NORM}", w=normal(4, 6), **batch_norm(6)
    )


def test_batch_norm_in_training_mode_stays():
    training = NORM.replace("<", "<training_mode=1, ")
    body = f"t = Conv(x, w); y, m, v = {training}"
    assert is_kept(IMAGE, body, w=normal(6, 4, 3, 3), **batch_norm(6))


@pytest.mark.parametrize(("kernel", "expected"), [(1, "Conv Conv"), (7, "Conv Mul Conv")])
def test_a_shared_weight_is_copied_only_if_it_is_small(kernel, expected):
    body = "t = Conv(x, w); y = Mul(t, s); z = Conv<strides=[2,2]>(x, w)"
    weight = normal(48, 48, kernel, kernel)
    assert ops_after("float[1,48,9,9] x", body, "y,z", w=weight, s=3.0) == expected


def test_equal_weights_do_not_keep_their_layers_from_fusing():
    body = "a = Conv(x, v); y = Mul(a, s); b = Conv<strides=[2,2]>(x, w); z = Mul(b, s)"
    weight = normal(48, 48, 7, 7)
    result = simplified(model_of("float[1,48,9,9] x", body, "y,z", v=weight, w=weight, s=3.0))
    assert (ops(result), len(result.graph.initializer)) == ("Conv Conv", 1)


def test_scales_go_into_batch_norm_and_matmul():
    body = f"t = Relu(x); a = {NORM}; b = Mul(a, s); y = Add(b, s)"
    assert ops_after(IMAGE, body, s=normal(4, 1, 1), **batch_norm(4)) == "Relu BatchNormalization"
    body = "t = MatMul(x, w); a = Add(b, t); y = Mul(a, s)"
    assert ops_after(IMAGE, body, w=normal(7, 6), b=normal(6), s=positive(6)) == "MatMul Add"
    body = f"t = MatMul(x, w); y = {NORM}"
    assert ops_after("float[n,4] x", body, w=normal(4, 6), **batch_norm(6)) == "Gemm"


def test_a_scale_goes_into_the_conv_after_it_but_a_shift_does_not():
    constants = {"w": normal(6, 2, 3, 3), "s": positive(4, 1, 1)}
    conv = "y = Conv<group=2, pads=[1,1,1,1]>(t, w)"
    assert ops_after(IMAGE, f"t = Div(x, s); {conv}", **constants) == "Conv"
    assert is_kept(IMAGE, f"t = Add(x, s); {conv}", **constants)
    assert is_kept("float[1,1,7,7] x", f"t = Mul(x, s); {conv}", **constants)


@pytest.mark.parametrize("bias", [(), (6,), (1, 6), (3, 1), (3, 6)])
@pytest.mark.parametrize("opset", [7, 17])
def test_matmul_and_add_become_gemm(bias, opset):
    body = "t = MatMul(x, w); y = Add(b, t)"
    assert ops_after("float[3,4] x", body, opset=opset, w=normal(4, 6), b=normal(*bias)) == "Gemm"


@pytest.mark.parametrize(
    ("x", "w", "b"),
    [
        ("[3,4]", (4, 6), (1, 1, 6)),
        ("[1,4]", (4, 6), (3, 6)),
        ("[3,4]", (4, 1), (6,)),
        ("[2,3,4]", (4, 6), (6,)),
        ("[4]", (4, 6), (6,)),
        ("[3,4]", (4,), (3,)),
        ("[3,4]", (2, 4, 6), (6,)),
    ],
)
def test_what_gemm_cannot_broadcast_stays(x, w, b):
    assert is_kept(f"float{x} x", "t = MatMul(x, w); y = Add(t, b)", w=normal(*w), b=normal(*b))


def test_integer_and_quantized_products_stay():
    w = np.arange(24, dtype=np.int32).reshape(4, 6)
    assert is_kept("int32[3,4] x", "t = MatMul(x, w); y = Add(t, b)", w=w, b=w[1])
    body = "w = DequantizeLinear(q, s); t = MatMul(x, w); y = Add(t, b)"
    assert is_kept("float[3,4] x", body, q=w.astype(np.int8), s=0.1, b=normal(6))


def test_transposes_go_into_gemm():
    body = "a = Transpose(x); b = Transpose<perm=[1,0]>(z); y = Gemm<transB=1>(a, b)"
    assert ops_after("float[4,n] x, float[4,5] z", body) == "Gemm"


PADS = [0, 0, 1, 2, 0, 0, 2, 0]
WINDOW = "kernel_shape=[4,4], strides=[2,2]"
LOWEST = float("-inf")


def padded(consumer, pads=PADS, value=0.0, mode="constant", before="Neg"):
    body = f'a = {before}(x); t = Pad<mode="{mode}">(a, p, v); {consumer}'
    return ops_after(IMAGE, body, p=pads, v=value, w=normal(6, 4, 3, 3)).split()


@pytest.mark.parametrize(
    ("consumer", "how"),
    [
        ("y = Conv<pads=[1,0,0,1]>(t, w)", {}),
        ('y = Conv<auto_pad="VALID", dilations=[2,2]>(t, w)', {}),
        (f"y = AveragePool<{WINDOW}>(t)", {}),
        (f"y = AveragePool<{WINDOW}, pads=[1,1,1,1], count_include_pad=1>(t)", {}),
        (f"y = LpPool<{WINDOW}>(t)", {}),
        (f"y = MaxPool<{WINDOW}, pads=[1,1,1,1]>(t)", {"value": LOWEST}),
        (f"y = MaxPool<{WINDOW}>(t)", {"mode": "edge"}),
        (f"y = MaxPool<{WINDOW}>(t)", {"before": "Relu"}),
    ],
)
def test_pad_is_fused_where_that_is_exact(consumer, how):
    assert "Pad" not in padded(consumer, **how)


@pytest.mark.parametrize(
    ("consumer", "how"),
    [
        ("y = Conv(t, w)", {"value": 1.0}),
        ("y = Conv(t, w)", {"mode": "reflect"}),
        ("y = Conv(t, w)", {"pads": [0, 0, -1, 1, 0, 0, 1, 1]}),
        ("y = Conv(t, w)", {"pads": [1, 0, 1, 1, 0, 0, 1, 1]}),
        ('y = Conv<auto_pad="SAME_UPPER">(t, w)', {}),
        (f"y = AveragePool<{WINDOW}, pads=[1,1,1,1]>(t)", {}),
        (f"y = AveragePool<{WINDOW}, ceil_mode=1>(t)", {}),
        ("y = AveragePool<kernel_shape=[2,2]>(t)", {}),
        (f"y = MaxPool<{WINDOW}>(t)", {}),
        (f"y = MaxPool<{WINDOW}>(t)", {"before": "Relu", "value": 1.0}),
        (f"y = MaxPool<{WINDOW}, dilations=[2,2]>(t)", {"mode": "edge"}),
        (f"m, y = MaxPool<{WINDOW}>(t)", {"value": LOWEST}),
    ],
)
def test_any_other_pad_stays(consumer, how):
    assert "Pad" in padded(consumer, **how)


def test_pad_in_its_older_and_newer_forms():
    w = normal(6, 4, 3, 3)
    assert ops_after(IMAGE, f"t = Pad<pads={PADS}>(x); y = Conv(t, w)", opset=9, w=w) == "Conv"
    assert is_kept(IMAGE, f"t = Pad<pads={PADS}, value=1.0>(x); y = Conv(t, w)", opset=9, w=w)
    body = "t = Pad(x, p, , axes); y = Conv(t, w)"
    assert ops_after(IMAGE, body, opset=18, w=w, p=[1, 2, 0, 3], axes=[-1, 2]) == "Conv"
