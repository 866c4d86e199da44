"""Checkpoints as training scripts save them."""

import argparse
import collections
import copy
import pathlib

import numpy as np
import pytest
import safetensors.torch
import torch
import torchvision
from torch import nn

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


def prefixed(prefix, weights=WEIGHTS):
    return {prefix + key: value for key, value in weights.items()}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "best.pth"


def export_with(file, net=None, **options):
    out = file.with_name("net.onnx")
    return export(net or small_cnn(), PICTURE, out, checkpoint=file, **options), out


CONTENTS = {
    "bare": (WEIGHTS, {}),
    "parallel": ({"state_dict": prefixed("module."), "epoch": 3}, {}),
    "compiled": ({"model": prefixed("module._orig_mod.")}, {}),
    "lightning": ({"state_dict": prefixed("net.") | {"criterion.weight": torch.ones(5)}}, {}),
    "averaged": (torch.optim.swa_utils.AveragedModel(TRAINED).state_dict(), {}),
    "twice the same": ({"model": WEIGHTS, "best": dict(WEIGHTS)}, {}),
    "beside another network": ({"critic": nn.Linear(3, 3).state_dict(), "actor": WEIGHTS}, {}),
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


OTHER = small_cnn(seed=2).state_dict()


@pytest.mark.parametrize(
    ("content", "names", "key"),
    [
        ({"model": OTHER, "model_ema": WEIGHTS}, "model, model_ema", "model_ema"),
        ({"state_dict": prefixed("ema.module.") | prefixed("net.", OTHER)}, "ema, net", "ema"),
        ({"state_dict": OTHER, "ema": {"module": WEIGHTS, "updates": 9}}, "state_dict, ema", "ema"),
        (OTHER | prefixed("ema.") | {"step": torch.tensor(3)}, "top, ema", "ema"),
        ({"folds": [OTHER, WEIGHTS]}, "0, 1", "folds/1"),
        ({"state_dict": prefixed("a.", OTHER) | prefixed("b.")}, "a, b", "state_dict.b"),
    ],
)
def test_of_several_sets_of_weights_the_user_names_one(file, content, names, key):
    torch.save(content, file)
    with pytest.raises(ferry.Error, match=rf"several sets of weights \({names}.*--weights"):
        export_with(file)
    with pytest.raises(ferry.Error, match=f'under "other"; it has {names}'):
        export_with(file, weights="other")
    assert_computes(export_with(file, weights=key)[1], TRAINED, PICTURE)


@pytest.mark.parametrize("average", [small_cnn(), {"shadow_params": list(OTHER.values())}])
def test_averaged_weights_that_cannot_be_read_are_not_passed_over(file, average):
    torch.save({"model": WEIGHTS, "ema": average}, file)
    for key in (None, "ema"):
        with pytest.raises(ferry.Error, match=r'averaged weights under "ema.*--weights model'):
            export_with(file, weights=key)
    assert_computes(export_with(file, weights="model")[1], TRAINED, PICTURE)


class Renamed(nn.Module):
    """Version 1 had another name for its layer, and kept its factor as extra state."""

    _version = 2

    def __init__(self, factor=1):
        super().__init__()
        self.conv, self.factor = nn.Conv2d(3, 2, 3), factor

    def forward(self, x):
        return self.conv(x) * self.factor

    def get_extra_state(self):
        return {"factor": self.factor}

    def set_extra_state(self, state):
        self.factor = state["factor"]

    def _load_from_state_dict(self, state, prefix, notes, *rest):
        for name in ("weight", "bias") if notes["version"] == 1 else ():
            state[f"{prefix}conv.{name}"] = state.pop(f"{prefix}old.{name}")
        super()._load_from_state_dict(state, prefix, notes, *rest)


def old_renamed():
    net = Renamed(3)
    state = nn.DataParallel(net).state_dict()
    state._metadata["module"]["version"] = 1
    for name in ("weight", "bias"):
        state[f"module.old.{name}"] = state.pop(f"module.conv.{name}")
    return Renamed(), net, state


def lazy():
    fresh, net = (nn.Sequential(nn.LazyConv2d(2, 3), nn.LazyBatchNorm2d()) for _ in range(2))
    net(PICTURE)
    return fresh, net, net.state_dict()


def weight_norm():
    with pytest.warns(FutureWarning):
        net = nn.utils.weight_norm(nn.Conv2d(3, 2, 3))
    return nn.utils.parametrizations.weight_norm(nn.Conv2d(3, 2, 3)), net, net.state_dict()


def mnasnet(convert):
    fresh, net = (torchvision.models.mnasnet0_5(num_classes=3).layers[:9] for _ in range(2))
    whole = torchvision.models.mnasnet0_5(num_classes=3)
    whole.layers, whole.classifier = fresh, nn.Identity()
    trained = copy.deepcopy(whole)
    trained.layers = net
    return whole, trained, convert(trained.state_dict())


@pytest.mark.parametrize(
    "make", [old_renamed, lazy, weight_norm, lambda: mnasnet(lambda x: x), lambda: mnasnet(dict)]
)
def test_takes_what_pytorchs_load_hooks_take(file, make):
    fresh, trained, state = make()
    torch.save(state, file)
    assert_computes(export_with(file, fresh)[1], trained.eval(), PICTURE)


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
        ({"epoch": 3}, "holds no weights"),
        (TRAINED, "pickled object.*state_dict"),
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git-LFS pointer"),
        (b"<!DOCTYPE html><html></html>", "not a checkpoint"),
        (b"PK\x03\x04" + bytes(99), "cut off"),
    ],
    ids=["head", "none", "whole", "empty", "lfs", "html", "cut"],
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
    checkpoint = Checkpoint(tmp_path / "best.pth", {"": weights}, None, Journal())
    rebuilt = from_torchvision("retinanet_resnet50_fpn", checkpoint).module
    epsilons = {part.eps for part in rebuilt.modules() if isinstance(part, torch.nn.BatchNorm2d)}
    assert epsilons == {0 if is_pretrained else 1e-5}
    assert ["epsilon" in each for each in checkpoint.journal.warnings] == [True] * is_pretrained
    assert rebuilt.eval().backbone(torch.rand(1, 3, 32, 32))["0"].isfinite().all()
