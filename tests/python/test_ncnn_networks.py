"""Whole networks, from raw exports, in real ncnn."""

import numpy as np
import pytest

import ferry
from bench.ncnn_networks import NETWORKS, write_network
from ncnn_helpers import assert_matches

pytestmark = pytest.mark.full

# Its position embedding has one size.
FIXED = {"vit_small_patch16_224"}


@pytest.mark.parametrize("name", NETWORKS.values())
def test_vision_network(name, tmp_path):
    model = tmp_path / "model.onnx"
    axes = {0: "batch"} if name in FIXED else {0: "batch", 2: "height", 3: "width"}
    write_network(name, model, keep_initializers_as_inputs=True, dynamic_axes={"x": axes})
    report = ferry.convert(model, tmp_path / "model")
    assert report.checked
    size = (224, 224) if name in FIXED else (160, 256)
    assert report.inputs[0].shape == ([3, *size] if name in FIXED else [3, -1, -1])
    picture = np.random.default_rng(0).standard_normal((1, 3, *size), np.float32)
    assert_matches(model, report, {"x": picture}, least_db=50)


def test_text_encoder(tmp_path):
    model = tmp_path / "model.onnx"
    ferry.export("hf:sentence-transformers/all-MiniLM-L6-v2", model)
    report = ferry.convert(model, tmp_path / "model")
    assert report.layers["MultiHeadAttention"] == 6
    ids = np.array([[101, 7592, 2088, 2003, 2307, 102, 0, 0]])
    feeds = {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids}
    assert_matches(model, report, feeds, least_db=50)
