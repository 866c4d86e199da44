"""Sessions on the plugin and on the reference, inside a stock onnxruntime."""

import functools
import json
import os
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest
from onnx import TensorProto, helper, numpy_helper

NAME = "FerryCpuExecutionProvider"
BUILD = Path(__file__).resolve().parents[2] / "build"

ISA_FLAGS = {
    "sse2": {"sse2"},
    "avx2": {"avx2", "fma"},
    "avx2_vnni": {"avx_vnni"},
    "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
    "avx512_vnni": {"avx512_vnni"},
}


@functools.cache
def has_isa(isa):
    return ISA_FLAGS[isa] <= set(Path("/proc/cpuinfo").read_text().split())


def use_isa(monkeypatch, isa):
    """FERRY_ISA is a cap, so on a lesser CPU the test would pass on other kernels."""
    if not has_isa(isa):
        pytest.skip(f"this CPU has no {isa}")
    monkeypatch.setenv("FERRY_ISA", isa)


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


def profile_of(model, feeds, folder, *, optimize=True, threads=2):
    """The outputs of one run, and the plugin's row for each layer."""
    path = folder / "profile.jsonl"
    path.unlink(missing_ok=True)
    options = {"profile": str(path), "threads": str(threads)}
    outputs = session(model, optimize=optimize, threads=threads, options=options).run(None, feeds)
    return outputs, [json.loads(line) for line in path.read_text().splitlines()]


class GraphBuilder:
    """Nodes and seeded weights, which name themselves."""

    def __init__(self, seed=0):
        self.numbers = np.random.default_rng(seed)
        self.nodes, self.weights = [], {}

    def constant(self, array):
        name = f"w{len(self.weights)}"
        self.weights[name] = array
        return name

    def integers(self, values):
        return self.constant(np.array(values, np.int64))

    def weight(self, *shape, scale=1.0, mean=0.0):
        return self.constant(np.float32(self.numbers.normal(mean, scale, shape)))

    def emit(self, op, *inputs, **attributes):
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def linear(self, x, inputs, outputs):
        product = self.emit("MatMul", x, self.weight(inputs, outputs, scale=inputs**-0.5))
        return self.emit("Add", self.weight(outputs), product)

    def build(self, inputs, outputs):
        return make_model(self.nodes, inputs, outputs, self.weights)
