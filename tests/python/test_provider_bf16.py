"""precision=bf16 on the plugin. A CPU without the instructions must refuse it."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

from provider_support import decibels, make_model, reference, session

HAS_BF16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def rounded(array):
    return array.astype(ml_dtypes.bfloat16).astype(np.float32)


def convolution(weights):
    node = helper.make_node("Conv", ["x", "w"], ["y"], pads=[1] * 4)
    return make_model([node], {"x": [1, weights.shape[1], "h", "w"]}, ["y"], {"w": weights})


def test_pairs_of_zeros_are_skipped_in_a_layer_of_many_panels():
    numbers = np.random.default_rng(0)
    weights = rounded(numbers.standard_normal((640, 301, 3, 3), np.float32))
    nodes = [
        helper.make_node("Conv", ["x", "ones"], ["c"], group=301),
        helper.make_node("Relu", ["c"], ["r"]),
        helper.make_node("Conv", ["r", "w"], ["y"], pads=[1] * 4, strides=[2, 2]),
    ]
    ones = np.ones((301, 1, 1, 1), np.float32)
    model = make_model(nodes, {"x": [1, 301, 13, 13]}, ["y"], {"w": weights, "ones": ones})
    feeds = {"x": rounded(numbers.standard_normal((1, 301, 13, 13), np.float32) - 1)}
    # Nothing is left to round, so float32 must give the same.
    ours = session(model, options={"precision": "bf16" if HAS_BF16 else "f32"})
    assert decibels(reference(model).run(None, feeds)[0], ours.run(None, feeds)[0]) > 110


def test_one_layer_rounds_for_a_small_image_and_keeps_winograd_for_a_large_one(tmp_path):
    numbers = np.random.default_rng(0)
    weights = numbers.standard_normal((64, 65, 3, 3), np.float32)
    options = {"precision": "bf16", "profile": str(tmp_path / "profile.jsonl")}
    if not HAS_BF16:
        with pytest.raises(Exception, match='precision is "bf16"'):
            session(convolution(weights), options=options)
        return

    ours = session(convolution(weights), options=options)
    small, large = (numbers.standard_normal((1, 65, size, size), np.float32) for size in (2, 48))
    for picture, as_multiplied in [(small, rounded), (large, np.asarray), (small, rounded)]:
        exact = reference(convolution(as_multiplied(weights)))
        expected = exact.run(None, {"x": as_multiplied(picture)})[0]
        assert decibels(expected, ours.run(None, {"x": picture})[0]) > 100
    del ours
    rows = map(json.loads, (tmp_path / "profile.jsonl").read_text().splitlines())
    assert {row["kernel"] for row in rows if row["op"] == "Conv"} == {"bf16 direct", "winograd 4x4"}
