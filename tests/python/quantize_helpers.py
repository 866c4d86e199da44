"""Quantizes small models, and runs the results on stock ONNX Runtime."""

import json
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

import ferry
from serving import FERRY
from simplify_helpers import model_of, normal, run

EXACT = {"session.x64quantprecision": "1"}


def weights(*shape, seed=0):
    """They keep the size of a signal, in a Conv or in a Gemm with transB."""
    return normal(*shape, seed=seed) / np.float32(np.sqrt(np.prod(shape[1:])))


def samples_of(*shape, count=8, seed=100):
    return [{"x": normal(*shape, seed=seed + i)} for i in range(count)]


def residual_net(opset=17):
    return model_of(
        "float[N,3,16,16] x",
        """c0 = Conv<pads=[1,1,1,1]>(x, w0, b0); r0 = Relu(c0)
        p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r0)
        c1 = Conv<pads=[1,1,1,1]>(p, w1, b1); r1 = Relu(c1)
        c2 = Conv<pads=[1,1,1,1]>(r1, w2, b2); s = Add(c2, p); r2 = Relu(s)
        g = GlobalAveragePool(r2); f = Flatten(g); y = Gemm<transB=1>(f, w3, b3)""",
        opset=opset,
        w0=weights(16, 3, 3, 3),
        w1=weights(16, 16, 3, 3, seed=1),
        w2=weights(16, 16, 3, 3, seed=2),
        w3=weights(10, 16),
        b3=normal(10) / 4,
        **{f"b{i}": normal(16, seed=i) / 4 for i in range(3)},
    )


def stock_session(model, config=EXACT, optimized=None):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(optimized or "")
    for key, value in config.items():
        options.add_session_config_entry(key, value)
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def run_natively(path, inputs, threads=2):
    model = ferry.Model(path, provider_options={"backend": "native"}, threads=threads)
    return list(model.run(inputs).values())


def native_layers(path, inputs):
    np.savez(path.with_suffix(".npz"), **inputs)
    words = ["--provider=ferry", "--provider-option=backend=native", "--runs=1", "--threads=2"]
    command = [FERRY, "bench", path, "--data", path.with_suffix(".npz"), "--profile", "--json"]
    [result] = json.loads(subprocess.check_output([*command, *words]))["results"]
    return result["layers"]


def native_kernels(path, inputs):
    return [row["kernel"] for row in native_layers(path, inputs)]


def decibels(expected, actual):
    expected, actual = np.asarray(expected, float), np.asarray(actual, float)
    return 10 * np.log10(np.sum(expected**2) / max(np.sum((actual - expected) ** 2), 1e-300))


@dataclass
class Result:
    original: onnx.ModelProto
    model: onnx.ModelProto
    path: Path
    report: ferry.QuantizeReport

    def answers(self, samples, output=0, config=EXACT):
        """Those of the original, and of the int8 model."""
        session = stock_session(self.model, config)
        return (
            np.array([run(self.original, inputs)[output] for inputs in samples]),
            np.array([session.run(None, inputs)[output] for inputs in samples]),
        )

    def snr(self, samples, **options):
        return decibels(*self.answers(samples, **options))

    def kernels(self, inputs):
        """ferry's own, whose answers must be those of the file as ONNX defines it."""
        outputs = run_natively(self.path, inputs)
        for expected, actual in zip(run(self.model, inputs), outputs, strict=True):
            assert decibels(expected, actual) > 50  # A tie may round the other way.
        return native_kernels(self.path, inputs)

    def fused_ops(self):
        """What ONNX Runtime runs, once it has optimized the model."""
        path = self.path.with_name("optimized.onnx")
        stock_session(self.model, {}, path)
        return Counter(node.op_type for node in onnx.load(path).graph.node)

    def nodes(self, op):
        return [node for node in self.model.graph.node if node.op_type == op]

    def producer(self, name):
        return next((node for node in self.model.graph.node if name in node.output), None)

    def constant(self, name):
        return next(
            numpy_helper.to_array(t) for t in self.model.graph.initializer if t.name == name
        )

    def float_layers(self):
        return {each["layer"]: each["reason"] for each in self.report.float_layers}


def quantized(folder, model, data=(), **options):
    """For another machine, so that no timing decides, and by default with no layer sent back."""
    onnx.save(model, folder / "float.onnx")
    options = {"mode": "static", "target": "x86_64", "max_drop": 100, "threads": 1, **options}
    path = folder / "int8.onnx"
    report = ferry.quantize(folder / "float.onnx", path, data=data, **options)
    result = onnx.load(path)
    onnx.checker.check_model(result, full_check=True)
    assert [o.name for o in result.graph.output] == [o.name for o in model.graph.output]
    return Result(model, result, path, report)
