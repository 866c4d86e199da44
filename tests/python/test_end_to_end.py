"""The whole trip: a timm model is exported, and classifies photos as timm does."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import skimage
import timm
import torch
from PIL import Image

import ferry
import tiny_models as tiny

NAME = "resnet18.a1_in1k"
PHOTOS = [
    Path(skimage.data_dir) / name
    for name in ("chelsea.png", "coffee.png", "astronaut.png", "rocket.jpg", "camera.png")
]


@pytest.fixture(scope="module")
def model(cli, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "resnet18.onnx"
    cli("export", f"timm:{NAME}", "-o", path)
    return path


@pytest.fixture(scope="module")
def timms_probabilities():
    net = timm.create_model(NAME, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
    with torch.no_grad():
        batch = torch.stack([transform(Image.open(photo).convert("RGB")) for photo in PHOTOS])
        return net(batch).softmax(1).numpy()


def assert_same(rows, probabilities):
    for row, expected in zip(rows, probabilities, strict=True):
        classes = [index for index, _ in row]
        assert classes == list(np.argsort(-expected)[:5])
        np.testing.assert_allclose([value for _, value in row], expected[classes], rtol=1e-3)


@pytest.mark.parametrize(
    "options", ["", "--provider cpu", "--provider ferry --batch 3 --threads 1"]
)
def test_the_command(cli, model, timms_probabilities, options):
    lines = tiny.json_lines(cli("run", model, *PHOTOS, "--json", *options.split()))
    rows = [[(each["class"], each["probability"]) for each in line["top"]] for line in lines]
    assert_same(rows, timms_probabilities)
    assert lines[1]["top"][0]["label"] == "espresso"


def test_python(model, timms_probabilities):
    rows = ferry.Model(model).classify(PHOTOS)
    assert_same([[(p.index, p.probability) for p in row] for row in rows], timms_probabilities)


def test_the_example(build, model, timms_probabilities):
    output = subprocess.check_output([build / "examples" / "classify", model, PHOTOS[1]], text=True)
    label, probability = output.splitlines()[1].split()
    assert label == "espresso"
    assert float(probability) == pytest.approx(timms_probabilities[1].max(), rel=1e-3)
