"""Attention, LayerNorm and GELU on the plugin, plain and fused, against ONNX Runtime."""

import itertools
import math

import numpy as np
import pytest
from onnx import helper

from provider_support import (
    GraphBuilder,
    decibels,
    profile_of,
    reference,
    regions,
    session,
    use_isa,
)

LOWEST = np.finfo(np.float32).min
ALL = {"claim": "all"}


class Transformer(GraphBuilder):
    """Written as PyTorch's exporters do, with sizes read from the tensors at run time."""

    def __init__(self, heads, depth, seed=0):
        super().__init__(seed)
        self.heads, self.depth, self.width = heads, depth, heads * depth

    def scalar(self, value):
        return self.constant(np.float32(value))

    def regroup(self, x, like, *last):
        first = self.emit("Slice", self.emit("Shape", like), self.integers([0]), self.integers([2]))
        return self.emit("Reshape", x, self.emit("Concat", first, self.integers(last), axis=0))

    def by_head(self, x, order):
        projected = self.linear(x, self.width, self.width)
        return self.emit("Transpose", self.regroup(projected, x, -1, self.depth), perm=order)

    def attention(self, x, memory, mask, sdpa):
        q, v = self.by_head(x, [0, 2, 1, 3]), self.by_head(memory, [0, 2, 1, 3])
        k = self.by_head(memory, [0, 2, 3, 1])
        if sdpa:
            q, k = (self.emit("Mul", each, self.scalar(self.depth**-0.25)) for each in (q, k))
        scores = self.emit("MatMul", q, k)
        if not sdpa:
            scores = self.emit("Div", scores, self.scalar(self.depth**0.5))
        weights = self.emit("Softmax", self.emit("Add", scores, mask) if mask else scores, axis=-1)
        if sdpa:
            weights = self.emit("Where", self.emit("IsNaN", weights), self.scalar(0), weights)
        mixed = self.emit("Transpose", self.emit("MatMul", weights, v), perm=[0, 2, 1, 3])
        return self.linear(self.regroup(mixed, x, self.width), self.width, self.width)

    def gelu(self, x, form):
        half = self.scalar(0.5)
        if form == "tanh":
            cube = self.emit("Mul", self.emit("Pow", x, self.scalar(3)), self.scalar(0.044715))
            inner = self.emit("Mul", self.emit("Add", x, cube), self.scalar(math.sqrt(2 / math.pi)))
            curve = self.emit("Tanh", inner)
        else:
            divisor = 1.41 if form == "near miss" else math.sqrt(2)
            curve = self.emit("Erf", self.emit("Div", x, self.scalar(divisor)))
        if form == "sum":
            return self.emit("Mul", self.emit("Add", x, self.emit("Mul", x, curve)), half)
        if form.startswith("halves"):
            first = self.emit("Mul", x, half if form == "halves" else self.scalar(0.6))
            return self.emit("Add", first, self.emit("Mul", self.emit("Mul", half, x), curve))
        gate = self.emit("Add", curve, self.scalar(1))
        if form == "tanh":
            return self.emit("Mul", self.emit("Mul", half, x), gate)
        return self.emit("Mul", self.emit("Mul", x, gate), half)

    def normalize(self, x):
        scale, shift = self.weight(self.width, mean=1), self.weight(self.width)
        return self.emit("LayerNormalization", x, scale, shift)

    def block(self, x, mask, sdpa, gelu="erf"):
        x = self.normalize(self.emit("Add", x, self.attention(x, x, mask, sdpa)))
        wide = self.gelu(self.linear(x, self.width, 70), gelu)
        return self.normalize(self.emit("Add", self.linear(wide, 70, self.width), x))

    def fused(self, op, *inputs, outputs=1, **attributes):
        names = [f"{op}{len(self.nodes)}.{i}" if i in (0, 3) else "" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, domain="com.microsoft", **attributes))
        return names

    def normal(self, *shape):
        return self.numbers.standard_normal(shape, np.float32)


def padding_mask(batch, queries, keys, hidden):
    """The last image of the batch has half of its keys hidden, and its first query all."""
    mask = np.zeros([batch, 1, queries, keys], np.float32)
    mask[-1, :, :, (keys + 1) // 2 :] = hidden
    mask[-1, :, 0] = hidden
    return mask


@pytest.mark.parametrize("isa", ["avx512", "avx2", "sse2"])
@pytest.mark.parametrize("sdpa", [False, True])
def test_a_plain_encoder_is_one_region_that_copies_nothing(isa, sdpa, tmp_path, monkeypatch):
    use_isa(monkeypatch, isa)
    net = Transformer(heads=3, depth=13)
    x = net.linear("x", 39, 39)
    x = net.block(net.block(x, "mask", sdpa), "mask", sdpa, gelu="tanh")
    model = net.build({"x": ["n", "s", 39], "mask": ["n", 1, "s", "s"]}, [x])
    for batch, length in [(2, 75), (1, 2), (3, 16)]:
        mask = padding_mask(batch, length, length, -np.inf if sdpa else LOWEST)
        feeds = {"x": net.normal(batch, length, 39), "mask": mask}
        (actual,), profile = profile_of(model, feeds, tmp_path, optimize=False)
        assert decibels(reference(model).run(None, feeds)[0], actual) > 100
        block = ["MatMul"] * 3 + ["Attention", "MatMul+Add", "LayerNormalization"]
        block += ["MatMul+Gelu", "MatMul+Add", "LayerNormalization"]
        ops = [row["op"] for row in profile if row["op"] != "input"]
        assert ops == ["MatMul", *block, *block, "output"]


def test_fixed_sizes_cost_no_copies_in_each_block(tmp_path):
    """With those, ONNX Runtime first puts a Reshape on each side of every product."""
    net = Transformer(heads=2, depth=32)
    x = net.linear("x", 64, 64)
    for _ in range(3):
        x = net.block(x, None, sdpa=False)
    model = net.build({"x": [2, 9, 64]}, [x])
    feeds = {"x": net.normal(2, 9, 64)}
    (actual,), profile = profile_of(model, feeds, tmp_path)
    assert decibels(reference(model).run(None, feeds)[0], actual) > 100
    assert len({row["region"] for row in profile}) == 1
    # The region begins after the first Reshape, so one residual has to be regrouped.
    assert sum(row["kernel"] == "copy" for row in profile) <= 1


@pytest.mark.parametrize("threads", [1, 5])
def test_attention_with_every_broadcast_of_its_mask(threads):
    for seed, kept in enumerate(itertools.product([False, True], repeat=4)):
        net = Transformer(heads=2, depth=[8, 64, 70][seed % 3], seed=seed)
        sizes = zip(kept, (2, 2, 50, 17), strict=True)
        mask = net.normal(*[size if keep else 1 for keep, size in sizes][seed % 2 :])
        shapes = {"x": [2, 50, net.width], "memory": [2, 17, net.width]}
        feeds = {name: net.normal(*shape) for name, shape in shapes.items()}
        model = net.build(shapes, [net.attention("x", "memory", net.constant(mask), sdpa=False)])
        ours = session(model, optimize=False, threads=threads, options=ALL)
        assert sum(region.count("Softmax") for region in regions(ours)) == 1
        assert decibels(reference(model).run(None, feeds)[0], ours.run(None, feeds)[0]) > 100


def test_a_query_that_sees_no_key_gives_nan_unless_the_model_guards_it():
    net = Transformer(heads=1, depth=8)
    x = net.attention("x", "x", "mask", sdpa=False)
    model = net.build({"x": [1, 4, 8], "mask": [1, 1, 4, 4]}, [x])
    feeds = {"x": net.normal(1, 4, 8), "mask": padding_mask(1, 4, 4, -np.inf)}
    (actual,) = session(model, optimize=False, options=ALL).run(None, feeds)
    assert np.isnan(actual).any(axis=-1).tolist() == [[True, False, False, False]]


def test_weights_that_are_also_an_output_are_not_fused_away():
    net = Transformer(heads=2, depth=16)
    x = net.attention("x", "x", None, sdpa=False)
    weights = next(node.output[0] for node in net.nodes if node.op_type == "Softmax")
    model = net.build({"x": ["n", "s", 32]}, [x, weights])
    feeds = {"x": net.normal(2, 5, 32)}
    ours = session(model, optimize=False, options=ALL)
    for wanted, actual in zip(
        reference(model).run(None, feeds), ours.run(None, feeds), strict=True
    ):
        assert decibels(wanted, actual) > 100


@pytest.mark.parametrize(
    "form", ["erf", "tanh", "sum", "halves", "near miss", "halves that differ"]
)
def test_gelu_is_known_by_its_values(form, tmp_path):
    taken = form not in ("near miss", "halves that differ")
    net = Transformer(heads=1, depth=1)
    model = net.build({"x": [1, "n"]}, [net.gelu("x", form)])
    feeds = {"x": np.linspace(-12, 12, 4001, dtype=np.float32)[None]}
    profile = tmp_path / "profile.jsonl"
    ours = session(model, optimize=False, options=ALL | {"profile": str(profile)})
    assert not taken or any({"Erf", "Pow"} & set(region) for region in regions(ours))
    wanted = reference(model).run(None, feeds)[0]
    np.testing.assert_allclose(ours.run(None, feeds)[0], wanted, rtol=1e-6, atol=2e-6)
    del ours
    assert ('"dense"' not in profile.read_text()) == taken


@pytest.mark.parametrize("gelu", ["BiasGelu", "FastGelu"])
def test_onnx_runtime_s_fused_operators(gelu, tmp_path):
    net = Transformer(heads=4, depth=10)
    net.nodes.append(
        helper.make_node("Split", [net.linear("x", 40, 120)], list("qkv"), axis=2, num_outputs=3)
    )
    (mixed,) = net.fused("MultiHeadAttention", *"qkv", "", "", "mask", num_heads=4, scale=0.3)
    projected = net.emit("MatMul", mixed, net.weight(40, 40, scale=0.2))
    weights = [net.weight(40) for _ in range(3)]
    x, _, _, total = net.fused("SkipLayerNormalization", projected, "x", *weights, outputs=4)
    (x,) = net.fused(gelu, net.emit("MatMul", x, net.weight(40, 64, scale=0.2)), net.weight(64))
    x = net.emit("Add", net.linear(x, 64, 40), total)
    model = net.build({"x": ["n", "s", 40], "mask": ["n", 1, "s", "s"]}, [x])
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))

    feeds = {"x": net.normal(2, 30, 40), "mask": padding_mask(2, 30, 30, LOWEST)}
    (actual,), profile = profile_of(model, feeds, tmp_path, optimize=False)
    assert decibels(reference(model).run(None, feeds)[0], actual) > 100
    assert [row["op"] for row in profile if row["op"] not in ("input", "output")] == [
        *["MatMul", "Attention", "MatMul+Add", "LayerNormalization"],
        *["MatMul+Gelu", "MatMul+Add"],
    ]


def test_a_large_residual_does_not_swallow_small_products():
    """Real transformers carry a few channels that are thousands of times the rest."""
    net = Transformer(heads=1, depth=64)
    matrix = net.normal(3072, 64) / 64
    x = net.emit("Add", net.emit("MatMul", "x", net.constant(matrix)), "residual")
    model = net.build({"x": [50, 3072], "residual": [50, 64]}, [x])
    feeds = {"x": net.normal(50, 3072), "residual": np.full([50, 64], 4096, np.float32)}
    (actual,) = session(model, optimize=False, options=ALL).run(None, feeds)
    exact = feeds["x"].astype(np.float64) @ matrix + 4096
    assert np.abs(actual - exact).max() < 4 * np.spacing(np.float32(4096))


def test_an_empty_batch_and_an_empty_sequence():
    net = Transformer(heads=2, depth=16)
    model = net.build({"x": ["n", "s", 32]}, [net.block("x", None, sdpa=True)])
    ours = session(model, optimize=False, options=ALL)
    for shape in [(0, 5, 32), (2, 0, 32)]:
        assert ours.run(None, {"x": net.normal(*shape)})[0].shape == shape
