"""Converts a model of fixed shapes for LiteRT, whose kernels on a CPU are XNNPACK's.

Run it as `to_litert.py MODEL.onnx FORM...`, in an environment with onnx2tf and in an empty folder.
For each form, which is fp32, static or dynamic, it writes FORM.tflite there.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx2tf
import tensorflow as tf

# onnx2tf downloads this, unless it is there. It serves only to tell layouts apart.
SAMPLES = "calibration_image_sample_data_20x128x128x3_float32.npy"


def with_zeros_around_pools(source: str) -> onnx.ModelProto:
    """onnx2tf pads a MaxPool with minus infinity, which int8 lacks. After a Relu, zeros do."""
    model = onnx.load(source)
    rectified = {node.output[0] for node in model.graph.node if node.op_type == "Relu"}
    for index, pool in reversed(list(enumerate(model.graph.node))):
        for pads in pool.attribute:
            if pool.op_type != "MaxPool" or pads.name != "pads" or pool.input[0] not in rectified:
                continue
            sizes, padded = f"pads_{index}", f"padded_{index}"
            array = np.array([0, 0, *pads.ints[:2], 0, 0, *pads.ints[2:]])
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, sizes))
            pad = onnx.helper.make_node("Pad", [pool.input[0], sizes], [padded], padded)
            pool.input[0], pads.ints[:] = padded, [0] * 4
            model.graph.node.insert(index, pad)
    return onnx.shape_inference.infer_shapes(model)


def convert(source: str, forms: list[str]) -> None:
    random = np.random.default_rng(0)
    np.save(SAMPLES, random.random((20, 128, 128, 3), np.float32))
    onnx.save(with_zeros_around_pools(source), "model.onnx")
    net = onnx2tf.convert(
        "model.onnx",
        not_use_onnxsim=True,
        disable_model_save=True,
        disable_strict_mode=True,
        non_verbose=True,
    )
    inputs = [tf.TensorSpec(each.shape, each.dtype, each.name) for each in net.inputs]
    function = tf.function(lambda *given: net(given)).get_concrete_function(*inputs)

    def samples() -> Iterator[list[Any]]:
        for _ in range(8):
            yield [random.standard_normal(each.shape, np.float32) for each in inputs]

    for form in forms:
        converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
        if form != "fp32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if form == "static":
            converter.representative_dataset = samples
        Path(f"{form}.tflite").write_bytes(converter.convert())


if __name__ == "__main__":
    convert(sys.argv[1], sys.argv[2:])
