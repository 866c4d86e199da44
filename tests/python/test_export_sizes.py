"""A file with dynamic axes gives PyTorch's answers at every size, or is refused with the line."""

import inspect
import math

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import ferry
from export_helpers import Function, export
from ncnn_helpers import run_ncnn

PICTURES, SEQUENCES = "batch,3,h,w", "batch,length,8"


def padded(x):
    if x.shape[2] % 8:  # Here.
        x = F.pad(x, (0, 0, 0, 8 - x.shape[2] % 8))
    return x.relu().mean((2, 3))


def shrunk_if_large(x):
    if max(x.shape[2:]) > 512:  # Here.
        x = F.avg_pool2d(x, 2)
    return x.relu().mean((2, 3))


def features_shrunk_if_many(x):
    x = F.avg_pool2d(x, 4).flatten(2)
    if x.size(2) > 10000:  # Here.
        x = F.avg_pool1d(x, 2)
    return x.relu().mean(2)


def capped(x):
    return x[:, : min(x.size(1), 64)].relu().sum(1)  # Here.


def in_chunks(x):
    return torch.cat([part - part.mean(1, keepdim=True) for part in x.split(32, 1)], 1)  # Here.


def scaled_by_blocks(x):
    return x * math.ceil(x.size(1) / 100)  # Here.


def large_batches(x):
    return x * 2 if len(x) > 16 else x + 1  # Here.


def very_long(x):
    return x * 2 if x.size(1) > 20000 else x + 1  # Here.


def fitted_if_needed(x):
    y = F.interpolate(F.avg_pool2d(x, 2), scale_factor=2.0)
    if y.shape[2:] != x.shape[2:]:  # Here.
        y = F.interpolate(y, x.shape[2:], mode="bilinear")
    return x + y


def guarded(x):
    assert x.size(1) < 30000
    if x.size(1) > 100:
        raise ValueError("too long")
    return x * 2 if x.size(2) == 8 else x


def assert_matches(net, path, shape):
    x = torch.randn(shape)
    (got,) = ferry.Model(path, threads=1).run({"input": x.numpy()}).values()
    np.testing.assert_allclose(got, net(x).numpy(), rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("function", "free", "example", "others"),
    [
        (padded, PICTURES, (1, 3, 36, 36), [(1, 3, 40, 40), (1, 3, 37, 9)]),
        (shrunk_if_large, PICTURES, (1, 3, 64, 64), [(1, 3, 600, 9), (1, 3, 9, 600)]),
        (features_shrunk_if_many, PICTURES, (1, 3, 64, 64), [(1, 3, 500, 500)]),
        (capped, SEQUENCES, (1, 16, 8), [(1, 100, 8)]),
        (in_chunks, SEQUENCES, (1, 16, 8), [(1, 100, 8)]),
        (scaled_by_blocks, SEQUENCES, (1, 16, 8), [(1, 250, 8)]),
        (large_batches, SEQUENCES, (1, 16, 8), [(20, 16, 8)]),
        (very_long, SEQUENCES, (1, 16, 8), [(1, 20001, 8)]),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_decision_on_a_free_size_is_followed_or_refused(out, function, free, example, others):
    lines, first = inspect.getsourcelines(function)
    line = first + next(n for n, text in enumerate(lines) if "# Here." in text)
    net = Function(function)
    try:
        export(net, torch.randn(example), out, shapes=free)
    except ferry.Error as error:
        assert f"test_export_sizes.py:{line}" in str(error)
        assert not out.exists()
    else:
        for shape in (example, *others):
            assert_matches(net, out, shape)
    # With the sizes fixed, there is nothing to decide.
    assert export(net, torch.randn(example), out, shapes={"input": example}).check.checked


class Shrinking(nn.Module):
    def forward(self, x):
        if x.size(2) > 300:
            x = F.avg_pool2d(x, 2)
        return x.relu().mean((2, 3))


def test_a_branch_that_can_be_scripted_is_in_the_file(out):
    assert export(Shrinking(), torch.randn(1, 3, 32, 32), out, shapes=PICTURES).check.checked
    for side in (300, 301):
        assert_matches(Shrinking(), out, (1, 3, side, 20))


def test_the_path_that_holds_for_every_size_is_taken(out):
    net = Function(fitted_if_needed)
    assert export(net, torch.randn(1, 3, 32, 32), out, shapes=PICTURES).check.checked
    for shape in ((1, 3, 32, 32), (2, 3, 33, 18)):
        assert_matches(net, out, shape)


def test_guards_and_fixed_sizes_are_no_obstacle(out):
    report = export(Function(guarded), torch.randn(1, 16, 8), out, shapes=SEQUENCES)
    assert report.check.checked and report.exporter == "torchscript"


def ramp(height, width):
    return torch.arange(height * width, dtype=torch.float32).reshape(1, 1, height, width)


def operators(path):
    return {node.op_type for node in onnx.load(path).graph.node}


@pytest.mark.parametrize(
    "options",
    [
        {"size": (7, 7)},
        {"size": (224, 3)},
        {"size": (7, 7), "mode": "nearest-exact"},
        *({"scale_factor": s} for s in (0.7, 1.5, 2, 3, 1.1)),
    ],
    ids=str,
)
def test_nearest_picks_pytorchs_rows_at_every_size(out, options):
    net = nn.Upsample(**options)
    export(net, ramp(20, 20), out, shapes="batch,1,h,w")
    ferry.simplify(out, out, threads=1)
    model = ferry.Model(out, threads=1)
    for size in range(2, 500):
        # PyTorch has another kernel for small results, which ignores a scale of about 1.
        x = ramp(size, 200) if size % 2 else ramp(200, size)
        np.testing.assert_array_equal(model.run({"input": x.numpy()})["output"], net(x), str(size))


def pyramid(x):
    x = F.max_pool2d(x, 3, 4, 1)
    return x + F.interpolate(F.max_pool2d(x, 3, 2, 1), x.shape[2:])


@pytest.mark.parametrize(
    ("net", "shape"),
    [
        (nn.Upsample(scale_factor=2), "batch,1,h,w"),
        (nn.Upsample(size=(30, 40)), "batch,1,20,20"),
        (Function(pyramid), "batch,1,h,w"),
    ],
)
def test_a_resize_that_is_right_stays(out, net, shape):
    export(net, ramp(20, 20), out, shapes=shape)
    assert "Resize" in operators(out)


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({"scale_factor": 0.7}, "batch,1,h,w"),
        ({"size": (224, 224)}, "batch,1,480,640"),
        ({"size": (224, 224)}, "batch,1,h,w"),
        ({"scale_factor": 0.7}, "batch,1,480,640"),
    ],
)
def test_ncnn_gets_an_interp_with_those_rows(out, options, shape):
    net, x = nn.Upsample(**options), ramp(480, 640)
    export(net, x, out, shapes=shape)
    report = ferry.convert(out, out.with_suffix(""), threads=1)
    if "size" in options:
        assert "Resize" not in operators(out)
        assert set(report.layers) - {"Reshape"} == {"Input", "Interp"}
    np.testing.assert_array_equal(run_ncnn(report, {"input": x.numpy()})["output"], net(x)[0])
