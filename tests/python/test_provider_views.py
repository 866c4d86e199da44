"""Reshape, Transpose, Slice and their kin on the plugin, against ONNX Runtime."""

import math
import random

import numpy as np
import pytest
from onnx import TensorProto, helper

from provider_support import (
    GraphBuilder,
    decibels,
    profile_of,
    reference,
    regions,
    session,
    use_isa,
)

ALL = {"claim": "all"}


class RandomViews(GraphBuilder):
    """A chain of views with layers of either layout among them. It tracks the last one's shape."""

    def __init__(self, seed):
        super().__init__(seed)
        self.random = random.Random(seed)
        self.shape = [self.random.choice([1, 2, 3, 4, 6, 18]) for _ in range(2 + seed % 3)]
        self.input_shape = list(self.shape)
        steps = [self.reshape, self.transpose] * 3 + [self.slice, self.split, self.gather]
        steps += [self.unsqueeze, self.product, self.conv, self.scale, self.add_again]
        outputs, x = [], self.emit("Tanh", "x")
        for _ in range(self.random.randint(2, 9)):
            x = self.random.choice(steps)(x)
            if self.random.random() < 0.15:
                outputs.append(x)
        declared = [f"d{axis}" if seed % 2 else n for axis, n in enumerate(self.input_shape)]
        self.model = self.build({"x": declared}, list(dict.fromkeys([*outputs, x])))

    def axis(self):
        return self.random.randrange(-len(self.shape), len(self.shape))

    def reshape(self, x):
        left, shape = math.prod(self.shape), []
        for _ in range(self.random.randint(0, 4)):
            shape.append(self.random.choice([n for n in range(1, 40) if left % n == 0]))
            left //= shape[-1]
        stated = self.integers([*shape, -1])
        if shape[:1] == self.shape[:1] or self.random.random() < 0.3:
            # The first size as an exporter works it out.
            first = self.emit("Gather", self.emit("Shape", x), self.integers(0))
            first = self.emit("Mul", first, self.integers([*shape, left][0]))
            first = self.emit("Div", first, self.integers(self.shape[0]))
            rest = [self.integers([*shape[1:], -1])] if shape else []
            first = self.emit("Unsqueeze", first, self.integers([0]))
            stated = self.emit("Concat", first, *rest, axis=0)
        self.shape = [*shape, left]
        return self.emit("Reshape", x, stated)

    def transpose(self, x):
        order = self.random.sample(range(len(self.shape)), len(self.shape))
        self.shape = [self.shape[axis] for axis in order]
        return self.emit("Transpose", x, perm=order)

    def slice(self, x):
        axis = self.axis()
        size, step = self.shape[axis], self.random.choice([1, 1, 2, 3])
        first = self.random.randrange(size)
        end = self.random.choice([self.random.randint(first + 1, size), 2**63 - 1])
        self.shape[axis] = len(range(size)[first:end:step])
        first -= self.random.choice([0, size])
        return self.emit("Slice", x, *(self.integers([n]) for n in (first, end, axis, step)))

    def split(self, x):
        axis = self.axis()
        if self.shape[axis] % 2:
            return self.emit("Relu", x)
        self.shape[axis] //= 2
        parts = [f"{x}.{len(self.nodes)}.{part}" for part in range(2)]
        self.nodes.append(helper.make_node("Split", [x], parts, axis=axis, num_outputs=2))
        return self.emit("Sub", *parts)

    def gather(self, x):
        if len(self.shape) == 1:
            return self.unsqueeze(x)
        axis = self.axis()
        size = self.shape.pop(axis)
        return self.emit("Gather", x, self.integers(self.random.randrange(-size, size)), axis=axis)

    def unsqueeze(self, x):
        axis = self.random.randint(0, len(self.shape))
        self.shape.insert(axis, 1)
        return self.emit("Unsqueeze", x, self.integers([axis]))

    def product(self, x):
        inputs, self.shape[-1] = self.shape[-1], self.random.choice([3, 16, 20])
        return self.linear(x, inputs, self.shape[-1])

    def conv(self, x):
        if len(self.shape) not in (3, 4) or self.shape[1] > 100:
            return self.emit("Sigmoid", x)
        inputs, self.shape[1] = self.shape[1], self.random.choice([2, 18])
        kernel = [self.random.choice([1, 3])] * (len(self.shape) - 2)
        weight = self.weight(self.shape[1], inputs, *kernel, scale=inputs**-0.5)
        return self.emit("Conv", x, weight, pads=[k // 2 for k in kernel] * 2)

    def scale(self, x):
        shape = [self.random.choice([1, n]) for n in self.shape[self.axis() :]]
        return self.emit("Mul", x, self.weight(*shape))

    def add_again(self, x):
        """The sum of a tensor and one of its own rows, which has a lower rank."""
        if len(self.shape) == 1:
            return self.emit("Add", x, x)
        return self.emit("Add", x, self.emit("Gather", x, self.integers(0)))


def check(seed):
    chain = RandomViews(seed)
    feeds = {"x": chain.numbers.standard_normal(chain.input_shape, np.float32)}
    ours = session(chain.model, optimize=False, threads=1 + seed % 4, options=ALL)
    assert regions(ours)
    expected = reference(chain.model).run(None, feeds)
    for wanted, actual in zip(expected, ours.run(None, feeds), strict=True):
        np.testing.assert_allclose(actual, wanted, 1e-4, 1e-4, strict=True, err_msg=f"seed {seed}")


@pytest.mark.parametrize(
    "seeds", [range(300), pytest.param(range(300, 3000), marks=pytest.mark.full)], ids=str
)
@pytest.mark.parametrize(("turn", "isa"), list(enumerate(["avx512", "avx2", "sse2"])))
def test_random_chains(seeds, turn, isa, monkeypatch):
    use_isa(monkeypatch, isa)
    for seed in seeds:
        if seed // 3 % 3 == turn:
            check(seed)


def test_transposes_around_a_product_move_nothing(tmp_path):
    graph = GraphBuilder()
    x = graph.emit("Conv", "x", graph.weight(32, 8, 3, 3))
    x = graph.linear(graph.emit("Transpose", x, perm=[0, 2, 3, 1]), 32, 32)
    x = graph.emit("Conv", graph.emit("Transpose", x, perm=[0, 3, 1, 2]), graph.weight(8, 32, 3, 3))
    model = graph.build({"x": ["n", 8, "h", "w"]}, [x])
    feeds = {"x": graph.numbers.standard_normal([2, 8, 9, 7], np.float32)}
    (actual,), profile = profile_of(model, feeds, tmp_path)
    assert decibels(reference(model).run(None, feeds)[0], actual) > 100
    assert [row["op"] for row in profile] == ["input", "Conv", "MatMul", "Conv", "output"]


def test_sizes_cross_the_edges_of_a_region():
    graph = GraphBuilder()
    x = graph.emit("Reshape", graph.emit("Relu", "x"), "shape")
    model = graph.build({"x": [4, 6]}, [x])
    model.graph.node.append(helper.make_node("Shape", [x], ["sizes"]))
    model.graph.input.append(helper.make_tensor_value_info("shape", TensorProto.INT64, [3]))
    model.graph.output.append(helper.make_tensor_value_info("sizes", TensorProto.INT64, [3]))
    ours = session(model, optimize=False, options=ALL)
    assert [sorted(region) for region in regions(ours)] == [["Relu", "Reshape", "Shape"]]
    data = np.arange(24, dtype=np.float32).reshape(4, 6)
    for shape in ([2, 3, 4], [4, -1, 2], [2, 3, 4]):
        result, sizes = ours.run(None, {"x": data, "shape": np.array(shape)})
        np.testing.assert_array_equal(result, data.reshape(shape), strict=True)
        assert tuple(sizes) == result.shape
    for shape in ([5, 5, 1], [-1, -1, 2], [2**62, 2**62, 4], [-3, -4, 2]):
        with pytest.raises(Exception, match=r"Reshape node .* \[4,6\] does not fit the shape"):
            ours.run(None, {"x": data, "shape": np.array(shape)})


@pytest.mark.parametrize("by_sizes", [False, True])
@pytest.mark.parametrize(
    "mode", ["asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"]
)
def test_resize(mode, by_sizes):
    for seed, scales in enumerate([(2, 2), (1, 3), (0.5, 0.34), (1.7, 1.05), (1.01, 1.01)]):
        graph = GraphBuilder(seed)
        shape = [2, 19, 3 + 2 * seed, 12 - 2 * seed]
        x = graph.emit("Relu", "x")
        target = [graph.constant(np.float32([1, 1, *scales]))]
        if by_sizes:
            kept = graph.emit("Slice", graph.emit("Shape", x), *map(graph.integers, ([0], [2])))
            sizes = graph.integers([int(n * s) for n, s in zip(shape[2:], scales, strict=True)])
            target = ["", graph.emit("Concat", kept, sizes, axis=0)]
        filtering = "nearest" if mode == "asymmetric" else "linear"
        attributes = {"coordinate_transformation_mode": mode, "nearest_mode": "floor"}
        x = graph.emit("Resize", x, "", *target, mode=filtering, **attributes)
        model = graph.build({"x": ["n", 19, "h", "w"]}, [x])
        feeds = {"x": graph.numbers.standard_normal(shape, np.float32)}
        ours = session(model, optimize=False, options=ALL)
        assert "Resize" in regions(ours)[0]
        assert decibels(reference(model).run(None, feeds)[0], ours.run(None, feeds)[0]) > 110


@pytest.mark.parametrize("kernel", [(2, 2), (3, 1), (4,)])
def test_a_transposed_convolution_whose_windows_tile_its_result(kernel):
    graph = GraphBuilder()
    weights = graph.weight(12, 20, *kernel), graph.weight(20)
    x = graph.emit("Relu", graph.emit("ConvTranspose", "x", *weights, strides=kernel))
    model = graph.build({"x": ["n", 12, *["h", "w"][: len(kernel)]]}, [x])
    feeds = {"x": graph.numbers.standard_normal([2, 12, 5, 7][: 2 + len(kernel)], np.float32)}
    ours = session(model, optimize=False, options=ALL)
    assert regions(ours) == [["ConvTranspose", "Relu"]]
    assert decibels(reference(model).run(None, feeds)[0], ours.run(None, feeds)[0]) > 110
