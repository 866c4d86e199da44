"""Sessions on the plugin and on the reference, inside a stock onnxruntime."""

import functools
import os
from pathlib import Path

import numpy as np
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper

NAME = "FerryCpuExecutionProvider"
BUILD = Path(__file__).resolve().parents[2] / "build"


@functools.cache
def plugin():
    """FERRY_TEST_PLUGIN lets `./dev test --full` put the sanitized build here."""
    path = os.environ.get("FERRY_TEST_PLUGIN", BUILD / "lib" / "libferry_cpu.so")
    ort.register_execution_provider_library("under test", str(path))
    return [device for device in ort.get_ep_devices() if device.ep_name == NAME][-1]


def session(model, *, optimize=True, threads=2, options=None):
    settings = quiet_options(optimize)
    settings.intra_op_num_threads = threads
    settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    settings.add_provider_for_devices([plugin()], options or {})
    return ort.InferenceSession(model.SerializeToString(), settings, enable_fallback=False)


def reference(model):
    options = quiet_options(optimize=False)
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def quiet_options(optimize):
    options = ort.SessionOptions()
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return options


def regions(session):
    """The operators of each region that the plugin took."""
    return [
        [node.op_type for node in part.get_nodes()]
        for part in session.get_provider_graph_assignment_info()
        if part.ep_name == NAME
    ]


def decibels(expected, actual):
    assert actual.shape == expected.shape
    error = np.sum((expected.astype(np.float64) - actual) ** 2)
    return np.inf if error == 0 else 10 * np.log10(np.sum(expected.astype(np.float64) ** 2) / error)


def make_model(nodes, inputs, outputs, weights, opset=19):
    """`inputs` maps names to shapes, and `weights` names to arrays. All outputs are float."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in inputs.items()],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
