"""Small models, and a run of an exported file on stock ONNX Runtime, for the export tests."""

import json
import warnings

import numpy as np
import onnx
import onnxruntime
import torch
from torch import nn

import ferry


def small_cnn(classes=5, channels=3, seed=0):
    torch.manual_seed(seed)
    net = nn.Sequential(
        nn.Conv2d(channels, 8, 3, stride=2),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.Dropout(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(8, classes),
    )
    for tensor in (net[1].weight, net[1].bias, net[1].running_mean, net[1].running_var):
        nn.init.uniform_(tensor, 0.5, 1.5)
    return net


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def export(*arguments, **options):
    """ferry.export, with its warnings left to the report."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ferry.export(*arguments, **options)


def run_file(path, *tensors):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    names = [each.name for each in session.get_inputs()]
    return session.run(None, dict(zip(names, map(np.asarray, tensors), strict=True)))


def assert_computes(path, function, *tensors):
    """The file's first output is what the function gives."""
    with torch.no_grad():
        expected = function(*tensors).numpy()
    scale = np.abs(expected).max()
    np.testing.assert_allclose(run_file(path, *tensors)[0], expected, 1e-3, 1e-5 * scale)


def metadata(path):
    return {entry.key: json.loads(entry.value) for entry in onnx.load(path).metadata_props}


def shapes(tensors):
    return {tensor.name: tensor.shape for tensor in tensors}
