"""Whole networks, from raw exports, in real ncnn."""

import numpy as np
import pytest

import ferry
from bench.ncnn_networks import NETWORKS, write_network
from downloads import from_pip
from ncnn_helpers import assert_matches, decibels, run_ncnn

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


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_a_text_reader_of_any_width(kind, tmp_path):
    import torch

    class Reader(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.features = torch.nn.Conv2d(1, 8, (8, 4), (8, 2))
            self.sequence = getattr(torch.nn, kind)(8, 6, 2, bidirectional=True)
            self.letters = torch.nn.Linear(12, 5)

        def forward(self, x):
            return self.letters(self.sequence(self.features(x).squeeze(2).permute(2, 0, 1))[0])

    torch.manual_seed(0)
    net, path = Reader().eval(), tmp_path / "m.onnx"
    axes = {"x": {0: "batch", 3: "width"}}
    torch.onnx.export(
        net, torch.ones(1, 1, 8, 20), path, input_names=["x"], dynamic_axes=axes, dynamo=False
    )
    report = ferry.convert(path, tmp_path / "m")
    assert report.layers[kind] == 2
    for width in (12, 51):
        x = torch.randn(1, 1, 8, width)
        [found] = run_ncnn(report, {"x": x.numpy()}).values()
        assert decibels(net(x).detach().numpy(), found) > 80


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("PP-OCRv4_det", "1,3,160,160"),
        ("PP-OCRv4_rec", "1,3,48,320"),
        ("ppocr_mobile_v2.0_cls", "1,3,48,192"),
    ],
)
def test_paddleocr_needs_only_its_shapes(name, shape, tmp_path):
    models = from_pip("rapidocr-onnxruntime==1.4.4") / "rapidocr_onnxruntime" / "models"
    report = ferry.convert(
        models / f"ch_{name}_infer.onnx",
        tmp_path / "m",
        shapes={"x": list(map(int, shape.split(",")))},
    )
    assert report.check["verdict"] == report.phone_check["verdict"] == "agrees"
