"""The layers that keep a graph in one region, on the native backend."""

import numpy as np
import onnx
import pytest

from provider_support import use_isa
from quantize_helpers import decibels, native_kernels, native_layers, run_natively, weights
from simplify_helpers import model_of, normal, run

CONSTANTS = {
    "first": weights(24, 5, 3, 3),
    "gains": 1 + normal(24) / 4,
    "offsets": normal(24),
    "ones": np.ones(3, np.float32),
    "zeros": np.zeros(3, np.float32),
    "by_channel": 1 + normal(24, 1, 1) / 4,
    "plus": normal(24, 1, 1, seed=1),
    "last": normal(24, seed=2),
    "far": np.float32(300),
    "tiny": np.float32(1e-6),
    "in_groups": [0, 3, -1],
    "by_head": [0, 2, 12, -1],
    "around": [0, 0, 2, 1, 0, 0, 0, 3],
    "everywhere": [0, 3, 1, 0, 0, 2, 0, 2],
    "one_more": [0, 0, 0, 0, 0, 0, 0, 1],
    "thirds": [4, 4, 4],
    "uneven": [7, 17],
    "halves": [16, 8],
    "up": weights(24, 20, 3, 4),
    "up_bias": normal(20),
    "few": weights(3, 24, 5, 7),
    "few_bias": normal(3),
    "narrow": weights(8, 17, 3, 3),
    "narrower": weights(8, 8, 3, 3),
    "grouped": weights(48, 4, 3, 3),
}
GROUP_NORM = """g = Reshape(c, in_groups); i = InstanceNormalization(g, ones, zeros); s = Shape(c)
    n = Reshape(i, s); m = Mul(n, by_channel); a = Add(m, plus); r = Add(a, c); y = Relu(r)"""
# Each reads c, and takes these kernels at least.
CASES = {
    "instance norm": ("y = InstanceNormalization(c, gains, offsets)", "moments"),
    "far from zero": ("f = Add(c, far); y = InstanceNormalization(f, gains, offsets)", "moments"),
    "group norm as exported": (GROUP_NORM, "moments"),
    "group norm": ("y = GroupNormalization<num_groups=4>(c, gains, offsets)", "moments"),
    "grn": (
        """l = ReduceL2(c, space); m = ReduceMean(l, channels); e = Add(m, tiny); n = Div(l, e)
        s = Mul(c, n); w = Mul(by_channel, s); a = Add(plus, w); y = Add(c, a)""",
        "moments",
    ),
    "grn, channels last": (
        """t = Transpose<perm=[0,2,3,1]>(c); p = LayerNormalization(t, gains)
        l = ReduceL2(p, middle); m = ReduceMean(l, end); n = Div(l, m); s = Mul(p, n)
        w = Mul(s, last); y = Add(w, p)""",
        "moments",
    ),
    "reflect": ('y = Pad<mode="reflect">(c, around)', "pad"),
    "edge": ('y = Pad<mode="edge">(c, around)', "pad"),
    "constant": ("y = Pad(c, everywhere, far)", "pad"),
    "transposed": (
        """t = ConvTranspose<strides=[2,3], pads=[1,0,0,2], output_padding=[1,0]>(c, up, up_bias)
        y = Sigmoid(t)""",
        "tap sum",
    ),
    "dilated and transposed": ("y = ConvTranspose<dilations=[2,1]>(c, up)", "tap sum"),
    "few outputs": (
        "y = Conv<pads=[2,5,1,6], strides=[2,1], dilations=[1,2]>(c, few, few_bias)",
        "tap sum",
    ),
    "linear attention": (
        """h = Reshape(c, by_head); t = Transpose<perm=[0,1,3,2]>(h)
        q, k, v = Split<axis=3>(t, thirds); p = Pad(v, one_more, far); r = Relu(k)
        u = Transpose<perm=[0,1,3,2]>(r); m = MatMul(u, p); y = MatMul(q, m)""",
        "product",
    ),
    "slices": (
        """a, b = Split<axis=1>(c, uneven); n = Conv<pads=[1,1,1,1]>(b, narrow); r = Relu(a)
        y = Concat<axis=1>(n, r, b)""",
        "transpose",
    ),
    "slices joined again": (
        """a, b = Split<axis=1>(c, halves); n = Conv<pads=[1,1,1,1]>(b, narrower); s = Add(n, b)
        y = Concat<axis=1>(a, b, s)""",
        "transpose",
    ),
    "groups": ("y = Conv<group=6, pads=[1,1,1,1]>(c, grouped)", "transpose"),
}


@pytest.mark.parametrize("isa", ["avx512", "avx2", "sse2"])
@pytest.mark.parametrize("name", CASES)
def test_it_stays_in_the_region_and_agrees_on_any_threads(tmp_path, name, isa, monkeypatch):
    use_isa(monkeypatch, isa)
    body, kernel = CASES[name]
    axes = {"space": [2, 3], "channels": [1], "middle": [1, 2], "end": [-1]}
    model = model_of(
        "float[N,5,H,W] x",
        f"c = Conv(x, first); {body}; z = Relu(y); out = Add(z, y)",
        "float[A,B,C,D] out",
        opset=21,
        **CONSTANTS,
        **axes,
    )
    path = tmp_path / "model.onnx"
    onnx.save(model, path)
    for shape in [(1, 5, 6, 6), (2, 5, 41, 35)]:
        inputs = {"x": normal(*shape)}
        [alone], [shared] = (run_natively(path, inputs, threads) for threads in (1, 13))
        [expected] = run(model, inputs)
        assert alone.shape == expected.shape
        assert decibels(expected, alone) > (80 if name == "far from zero" else 105)
        np.testing.assert_array_equal(shared, alone)
    layers = native_layers(path, inputs)
    kernels = {row["kernel"] for row in layers}
    assert kernel in kernels
    assert "dense" not in kernels
    if name.startswith(("group norm as", "slices joined")):
        assert "rearrange" not in {row["op"] for row in layers}


def convolutions(tmp_path):
    model = model_of(
        "float[N,3,H,W] x",
        "s = Conv<strides=[2,2]>(x, stem); r = Relu(s); y = Conv(r, w)",
        stem=weights(32, 3, 7, 7),
        w=weights(32, 32, 3, 3),
    )
    onnx.save(model, tmp_path / "model.onnx")
    return model, tmp_path / "model.onnx"


@pytest.mark.parametrize("mark", [-9999, 1e8, -3e38, np.inf, np.nan])
@pytest.mark.parametrize("width", [1, 70])
def test_a_no_data_mark_spoils_only_the_pixels_that_see_it(tmp_path, mark, width):
    model, path = convolutions(tmp_path)
    clean = normal(1, 3, 120, 120)
    marked = clean.copy()
    marked[0, :, 41 : 41 + width, :width] = mark
    [expected], [actual] = run(model, {"x": clean}), run_natively(path, {"x": marked})
    unseen = np.ones(expected.shape[2:], bool)
    unseen[(41 - 10) // 2 : (40 + width) // 2 + 1, : (width - 1) // 2 + 1] = False
    np.testing.assert_allclose(actual[..., unseen], expected[..., unseen], atol=1e-4)


def test_usual_inputs_keep_winograd(tmp_path):
    _, path = convolutions(tmp_path)
    noise = normal(1, 3, 120, 120)
    pixels = np.round(np.clip(128 + 60 * noise, 0, 255))
    for x in (noise, pixels, np.maximum(noise, 0), noise * 0, noise / (1 + np.exp(-8 * noise))):
        assert "winograd 4x4" in native_kernels(path, {"x": x})
    assert "winograd 4x4" not in native_kernels(path, {"x": np.where(noise > 3, 1e6, noise)})
