"""Checkpoints as training scripts save them."""

import argparse
import collections
import pathlib

import numpy as np
import pytest
import safetensors.torch
import torch
import torchvision

import ferry
from export_helpers import assert_computes, export, small_cnn
from ferry._export.checkpoint import Checkpoint
from ferry._export.from_torchvision import from_torchvision
from ferry._export.journal import Journal

PICTURE = torch.randn(2, 3, 16, 16, generator=torch.Generator().manual_seed(0))
TRAINED = small_cnn(seed=1).eval()
WEIGHTS = TRAINED.state_dict()
EXTRAS = {
    "args": argparse.Namespace(lr=0.1, folder=pathlib.Path("runs")),
    "accuracy": np.float64(0.9),
    "confusion": np.eye(2),
    "history": collections.defaultdict(list, loss=[1.0]),
    "recent": collections.deque([1, 2]),
    "best_loss": torch.tensor(0.5),
    "optimizer": {"state": {0: {"exp_avg": torch.ones(3)}}},
}


def prefixed(prefix):
    return {prefix + key: value for key, value in WEIGHTS.items()}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "best.pth"


def export_with(file, net=None):
    out = file.with_name("net.onnx")
    return export(net or small_cnn(), PICTURE, out, checkpoint=file), out


CONTENTS = {
    "bare": (WEIGHTS, {}),
    "parallel": ({"state_dict": prefixed("module."), "epoch": 3}, {}),
    "compiled": ({"model": prefixed("module._orig_mod.")}, {}),
    "lightning": ({"state_dict": prefixed("net.") | {"criterion.weight": torch.ones(5)}}, {}),
    "own key": ({"my_weights": WEIGHTS, "epoch": 3}, {}),
    "objects": ({"model_state_dict": WEIGHTS, **EXTRAS}, {}),
    "protocol 5": ({"model": WEIGHTS, **EXTRAS}, {"pickle_protocol": 5}),
    "old format": ({"model": WEIGHTS, **EXTRAS}, {"_use_new_zipfile_serialization": False}),
}


@pytest.mark.parametrize(("content", "options"), CONTENTS.values(), ids=CONTENTS)
def test_sees_through_wrappers(file, content, options):
    torch.save(content, file, **options)
    net = small_cnn()
    _, out = export_with(file, net)
    assert_computes(out, TRAINED, PICTURE)
    assert torch.equal(net[0].weight, small_cnn()[0].weight)


def test_reads_safetensors(file):
    file = file.with_suffix(".safetensors")
    safetensors.torch.save_file(WEIGHTS, file)
    assert_computes(export_with(file)[1], TRAINED, PICTURE)


def test_says_which_weights_it_took(file):
    torch.save({"model_ema": small_cnn().state_dict(), "model": WEIGHTS}, file)
    report, out = export_with(file)
    assert 'under "model", not those under "model_ema"' in report.warnings[0]
    assert_computes(out, TRAINED, PICTURE)


def test_pickled_code_is_not_run(file):
    marker = file.with_name("marker")

    class Touching:
        def __reduce__(self):
            return pathlib.Path.touch, (marker,)

    torch.save({"model": WEIGHTS, "hook": Touching()}, file)
    assert_computes(export_with(file)[1], TRAINED, PICTURE)
    assert not marker.exists()
    torch.load(file, weights_only=False)
    assert marker.exists()


def test_lists_what_does_not_fit(file):
    weights = WEIGHTS | {"0.weight": torch.ones(8, 1, 3, 3), "head.bias": torch.ones(2)}
    del weights["1.running_var"]
    torch.save(weights, file)
    with pytest.raises(ferry.Error) as caught:
        export_with(file)
    assert str(caught.value).splitlines()[1:4] == [
        "  missing from the checkpoint: 1.running_var",
        "  not in the model: head.bias",
        "  of another shape: 0.weight is [8,1,3,3], not [8,3,3,3]",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (prefixed("backbone.") | {"head.weight": torch.ones(2, 5)}, "not in the model: head"),
        ({"generator": WEIGHTS, "critic": WEIGHTS}, r"several sets of weights \(generator, critic"),
        ({"epoch": 3}, "holds no weights"),
        (TRAINED, "pickled object.*state_dict"),
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git-LFS pointer"),
        (b"<!DOCTYPE html><html></html>", "not a checkpoint"),
        (b"PK\x03\x04" + bytes(99), "cut off"),
    ],
    ids=["head", "two", "none", "whole", "empty", "lfs", "html", "cut"],
)
def test_refuses_with_the_cause(file, content, message):
    file.write_bytes(content) if isinstance(content, bytes) else torch.save(content, file)
    with pytest.raises(ferry.Error, match=f"(?s)best.pth: .*{message}"):
        export_with(file)


def test_never_writes_over_the_checkpoint(file):
    torch.save(WEIGHTS, file)
    with pytest.raises(ferry.Error, match="is the checkpoint"):
        export(small_cnn(), PICTURE, file, checkpoint=file)


@pytest.mark.parametrize("is_pretrained", [True, False])
def test_a_detector_gets_the_epsilon_that_it_was_trained_with(tmp_path, is_pretrained):
    """With trained weights, torchvision freezes the BatchNorms, and sets COCO's epsilon to 0."""
    weights = torchvision.models.detection.retinanet_resnet50_fpn(
        weights_backbone=None
    ).state_dict()
    if is_pretrained:
        weights = {key: each for key, each in weights.items() if "num_batches" not in key}
    checkpoint = Checkpoint(tmp_path / "best.pth", weights, Journal())
    rebuilt = from_torchvision("retinanet_resnet50_fpn", checkpoint).module
    epsilons = {part.eps for part in rebuilt.modules() if isinstance(part, torch.nn.BatchNorm2d)}
    assert epsilons == {0 if is_pretrained else 1e-5}
    assert ["epsilon" in each for each in checkpoint.journal.warnings] == [True] * is_pretrained
    assert rebuilt.eval().backbone(torch.rand(1, 3, 32, 32))["0"].isfinite().all()
