"""Qualcomm's real provider, which on x86 emulates the NPU."""

import json
import os
import subprocess

import numpy as np
import onnx
import pytest

import tiny_models as tiny
from conformance import open_session
from downloads import from_pip
from loopback import on_loopback_only
from ncnn_helpers import decibels

pytestmark = pytest.mark.full

RANDOM = np.random.default_rng(0)
X = RANDOM.random((40, 8, 12, 12), np.float32)
GRAPH = """(float[n,8,12,12] x) => (float[n,10] y) {
    a = Conv<pads = [1,1,1,1]>(x, first, bias)
    b = Relu(a)
    c = Conv<pads = [1,1,1,1], group = 16>(b, depthwise)
    d = HardSwish(c)
    e = Conv(d, mixing)
    f = Add(e, b)
    g = MaxPool<kernel_shape = [2,2], strides = [2,2]>(f)
    h = GlobalAveragePool(g)
    i = Flatten(h)
    y = Gemm(i, last)
}"""
SHAPES = {
    "first": (16, 8, 3, 3),
    "bias": (16,),
    "depthwise": (16, 1, 3, 3),
    "mixing": (16, 16, 1, 1),
    "last": (16, 10),
}


@pytest.fixture
def on_qnn(build, tmp_path):
    tiny.save(
        tmp_path / "m.onnx",
        GRAPH,
        **{name: RANDOM.standard_normal(shape, "f") / 4 for name, shape in SHAPES.items()},
    )
    np.save(tmp_path / "x.npy", X[:1])
    np.save(tmp_path / "data.npy", X)
    env = os.environ | {
        "PYTHONPATH": str(from_pip("onnxruntime-qnn")),
        "FERRY_CACHE_DIR": str(tmp_path / "cache"),
    }

    def ferry(*words, status=0):
        command = on_loopback_only(build / "bin/ferry", *words, "--provider=qnn")
        result = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        return result if "--json" in words else result.stderr

    return ferry


def test_it_takes_our_int8_whole_and_keeps_its_context(cli, on_qnn, tmp_path):
    cli(
        "quantize",
        "m.onnx",
        "-o",
        "q.onnx",
        "--target=qnn",
        "--data=data.npy",
        "--shape=x:1,8,12,12",
        cwd=tmp_path,
    )
    assert "DequantizeLinear" in {
        node.op_type for node in onnx.load(tmp_path / "q.onnx").graph.node
    }
    expected = open_session(onnx.load(tmp_path / "m.onnx")).run(None, {"x": X[:1]})[0]

    def log_of_a_run():
        log = on_qnn("run", "q.onnx", "x.npy", "--save=out", "--strict", "-v")
        assert decibels(expected, np.load(tmp_path / "out" / "x.npy")) > 25
        return log

    assert "compiling a context" in log_of_a_run()
    assert "compiling a context" not in (log := log_of_a_run()) and "using the context" in log
    [context] = (tmp_path / "cache").rglob("context.onnx")
    context.write_bytes(context.read_bytes()[:-9])
    assert "is damaged" in (log := log_of_a_run()) and "compiling a context" in log


def test_what_it_cannot_take_is_named(cli, on_qnn, tmp_path):
    assert "only fixed shapes; fix them with `ferry simplify --shape x:" in on_qnn(
        "run", "m.onnx", "x.npy", status=2
    )
    tiny.save(
        tmp_path / "m.onnx", "(float[1,8,12,12] x) => (float[1,8] y) { r = Relu(x) [a] y = Det(r) }"
    )
    for _ in range(2):
        assert "1 node: Det (a)" in on_qnn("run", "m.onnx", "x.npy", "--strict", status=1)
    assert "has no libQnnCpu.so" in on_qnn("run", "m.onnx", "x.npy", "--device=cpu", status=2)


def test_its_emulator_prints_nothing_among_our_results(on_qnn, tmp_path):
    tiny.save_convolution(tmp_path / "m.onnx", "1,8,12,12")
    assert json.loads(on_qnn("run", "m.onnx", "x.npy", "--json").stdout)["outputs"]
    assert json.loads(on_qnn("doctor", "--json").stdout)["healthy"]
