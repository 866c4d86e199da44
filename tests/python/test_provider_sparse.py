"""Products that skip the zeros of a ReLU."""

import numpy as np
import pytest

from provider_support import GraphBuilder, decibels, profile_of, reference, use_isa

CHANNELS = 128


def copied(graph):
    """A region starts at a convolution, and the ReLU must be inside it."""
    ones = graph.constant(np.ones((CHANNELS, 1, 1, 1), np.float32))
    return graph.emit("Conv", "x", ones, group=CHANNELS)


def rectified(graph):
    return graph.emit("Relu", copied(graph))


def pooled(graph):
    return graph.emit("MaxPool", rectified(graph), kernel_shape=[1, 1], strides=[2, 1])


def gated(graph):
    x = graph.emit("Clip", copied(graph), *(graph.constant(np.float32(n)) for n in (0, 6)))
    return graph.emit("Mul", x, graph.emit("Sigmoid", graph.emit("GlobalAveragePool", x)))


def run(feeder, x, folder, threads=2):
    """The output, ONNX Runtime's, and the profile's row for the convolution that `feeder` feeds."""
    graph = GraphBuilder()
    weights = graph.weight(256, CHANNELS, 3, 3, scale=0.03), graph.weight(256)
    y = graph.emit("Conv", feeder(graph), *weights, pads=[1] * 4, strides=[2, 2])
    model = graph.build({"x": list(x.shape)}, [y])
    (actual,), profile = profile_of(model, {"x": x}, folder, optimize=False, threads=threads)
    row = max(profile, key=lambda row: row["flops"])
    return actual, reference(model).run(None, {"x": x})[0], row


def noise(mean, side=24):
    return np.float32(np.random.default_rng(0).normal(mean, 1, (2, CHANNELS, side, side)))


@pytest.mark.parametrize("isa", ["avx512", "avx2"])
@pytest.mark.parametrize("feeder", [rectified, pooled, gated])
def test_zeros_are_skipped_and_the_profile_counts_the_rest(feeder, isa, tmp_path, monkeypatch):
    use_isa(monkeypatch, isa)
    x = noise(mean=-1)
    actual, expected, row = run(feeder, x, tmp_path)
    assert decibels(expected, actual) > 120
    assert 0.85 < row["executed_flops"] / row["flops"] / (x > 0).mean() < 1  # Less the padding.


def test_an_input_with_few_zeros_takes_the_plain_product(tmp_path):
    actual, expected, row = run(rectified, noise(mean=3), tmp_path)
    assert decibels(expected, actual) > 120
    assert row["executed_flops"] == row["flops"]


def test_an_image_gets_the_same_bits_whatever_is_beside_it(tmp_path):
    x = noise(mean=-1, side=10)
    among_zeros, _, sparse = run(rectified, x, tmp_path, threads=1)
    x[1] = 1
    x = np.concatenate([x, *[x[1:]] * 6])
    among_ones, _, dense = run(rectified, x, tmp_path, threads=1)
    assert sparse["executed_flops"] < 0.2 * sparse["flops"]
    assert dense["executed_flops"] == dense["flops"]
    np.testing.assert_array_equal(among_zeros[0], among_ones[0])


def test_a_nan_is_not_taken_for_a_zero(tmp_path):
    x = noise(mean=-1)
    x[0, 77, 5, 5] = np.nan
    actual, _, _ = run(rectified, x, tmp_path)
    reached = np.zeros(actual.shape, bool)
    reached[0, :, 2:4, 2:4] = True
    np.testing.assert_array_equal(np.isnan(actual), reached)
