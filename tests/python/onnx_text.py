"""Small models, written in ONNX's text syntax."""

import numpy as np
import onnx
from onnx import numpy_helper


def write_model(path, text, opset=17, ir_version=8, **weights):
    """A weight is an array, or a shape to fill at random, alike for the same name."""
    model = onnx.parser.parse_model(
        f'<ir_version: {ir_version}, opset_import: ["": {opset}, "custom": 1]> g {text}'
    )
    for name, weight in weights.items():
        if isinstance(weight, tuple):
            weight = np.random.default_rng(list(name.encode())).standard_normal(weight, np.float32)
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(weight), name))
    onnx.save(model, path)
    return path
