"""Models that give what they are told to, and seeded heads, for detection and segmentation."""

import json

import numpy as np
import onnx
from onnx import helper, numpy_helper

WIDTH, HEIGHT = 96, 64
FRAME = {"width": WIDTH, "height": HEIGHT}
LETTERBOX = {"resize": {"rule": "fit", **FRAME}, "letterbox": FRAME}
STRETCH = {"resize": {"rule": "stretch", **FRAME}}


def save_constant(path, recipe, outputs, metadata=None, shape=(1, 3, HEIGHT, WIDTH)):
    """`recipe` is for the task detect unless it says otherwise, and may be None."""
    graph = helper.make_graph(
        [helper.make_node("Identity", [f"stored_{name}"], [name]) for name in outputs],
        "constant",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in outputs.items()
        ],
        [numpy_helper.from_array(a, f"stored_{name}") for name, a in outputs.items()],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    if recipe is not None:
        metadata = {"ferry.recipe": json.dumps({"version": 1, "task": "detect"} | recipe)}
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def random_rows(seed, rows, scores, coefficients=0):
    """Boxes by middle and size, crowded enough for NMS to matter, then scores and coefficients."""
    random = np.random.default_rng(seed)
    parts = [
        random.uniform(0, 1, (rows, 2)) * (WIDTH, HEIGHT),
        random.uniform(20, 40, (rows, 2)),
        random.uniform(0, 1, (rows, scores)) ** 3,
        random.normal(size=(rows, coefficients)),
    ]
    return np.concatenate(parts, axis=1).astype(np.float32)


def blank(width, height):
    return np.full((height, width, 3), 128, np.uint8)


def from_runs(mask):
    """COCO's run-length encoding, decoded."""
    values = np.arange(len(mask["counts"])) % 2 == 1
    return np.repeat(values, mask["counts"]).reshape(mask["size"], order="F")


def save_ultralytics(path, task, rows, is_finished=False, **metadata):
    """As Ultralytics writes it. The rows after those given hold nothing."""
    table = np.zeros((1, 200, len(rows[0])), np.float32)
    table[0, : len(rows)] = rows
    metadata |= {
        "task": task,
        "names": "{0: 'a', 1: 'b'}",
        "stride": "32",
        "end2end": str(is_finished),
    }
    return save_constant(
        path, None, {"output0": table if is_finished else table.mT.copy()}, metadata
    )
