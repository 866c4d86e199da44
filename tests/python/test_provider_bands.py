"""What only larger images call for: layers that run in bands of rows, and the Winograd stem."""

import random

import numpy as np
import pytest

from provider_support import GraphBuilder, decibels, profile_of, reference, use_isa


def mobile_network(seed):
    """A stem, perhaps with a pool, and inverted residual blocks with odd windows."""
    graph, choose = GraphBuilder(seed), random.Random(seed).choice

    def conv(x, inputs, outputs, kernel=1, stride=1, group=1, dilation=1):
        size = inputs // group * kernel**2
        weight = graph.weight(outputs, inputs // group, kernel, kernel, scale=size**-0.5)
        padding = (kernel - 1) * dilation
        before = choose([padding // 2, padding // 2, 0, padding])
        pads = [before] * 2 + [padding - before] * 2
        steps = {"strides": [stride] * 2, "dilations": [dilation] * 2}
        return graph.emit("Conv", x, weight, graph.weight(outputs), pads=pads, group=group, **steps)

    x = graph.emit("Relu", conv("x", 3, 40, choose([3, 5]), choose([1, 2])))
    if seed % 2:
        window = {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": choose([0, 1])}
        x = graph.emit(choose(["MaxPool", "AveragePool"]), x, **window)
    x = conv(x, 40, 12)
    for stride in (1, 2):
        y = graph.emit("HardSwish", conv(x, 12, 90))
        y = conv(y, 90, 90, choose([2, 3, 5, 7]), stride, 90, choose([1, 1, 2]))
        y = conv(graph.emit("Relu", y), 90, 12)
        x = graph.emit("Add", x, y) if stride == 1 else y
    return graph.build({"x": ["n", 3, "h", "w"]}, [x])


@pytest.mark.parametrize("seed", range(9))
def test_bands_give_the_same_bits_on_any_number_of_threads(seed, tmp_path, monkeypatch):
    use_isa(monkeypatch, ["avx512", "avx2", "sse2"][seed % 3])
    model = mobile_network(seed)
    shape = [1 + seed % 2, 3, 301 + seed, 230 - 7 * seed]
    feeds = {"x": np.random.default_rng(seed).standard_normal(shape, np.float32)}
    (alone,), profile = profile_of(model, feeds, tmp_path, optimize=False, threads=1)
    assert "bands" in {row["kernel"] for row in profile}
    assert decibels(reference(model).run(None, feeds)[0], alone) > 100
    for threads in (2, 7):
        (shared,), _ = profile_of(model, feeds, tmp_path, optimize=False, threads=threads)
        np.testing.assert_array_equal(shared, alone)


@pytest.mark.parametrize("seed", range(24))
def test_a_stem_by_winograd_with_any_padding(seed, tmp_path, monkeypatch):
    use_isa(monkeypatch, ["avx512", "avx2", "sse2"][seed % 3])
    graph, choose = GraphBuilder(seed), random.Random(seed).choice
    inputs, outputs = 1 + seed % 4, choose([8, 33, 96])
    weight = graph.weight(outputs, inputs, choose([7, 8]), choose([7, 8]), scale=0.1)
    padding = {"pads": [choose(range(5)) for _ in range(4)]}
    if seed % 5 == 0:
        padding = {"auto_pad": "SAME_UPPER"}
    stems = [
        graph.emit("Conv", "x", weight, graph.weight(outputs), strides=[2, 2], **padding)
        for _ in range(2)
    ]
    x = graph.emit(choose(["Relu", "Sigmoid"]), graph.emit("Add", *stems))
    model = graph.build({"x": ["n", inputs, "h", "w"]}, [x])
    shape = [choose([1, 3]), inputs, choose(range(18, 50)), choose(range(18, 50))]
    feeds = {"x": graph.numbers.standard_normal(shape, np.float32)}
    (actual,), profile = profile_of(model, feeds, tmp_path, optimize=False, threads=1 + seed % 3)
    assert [row["kernel"] for row in profile].count("winograd 3x3") == 2
    assert decibels(reference(model).run(None, feeds)[0], actual) > 110
