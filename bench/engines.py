"""One inference engine in a process of its own, for bench/race.py. It needs only NumPy besides.

`engines.py run JOB` saves the model's answers. Then, for each number of seconds that it reads, it
runs the model that long and prints the times. `engines.py mnn IN OUT` converts a model for MNN.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]
Run = Callable[[], list[Any]]

LONG_RUN_MS = 100  # Beside a run as long as this, cold caches and sleeping threads do not show.


@dataclass(frozen=True)
class Job:
    loader: str
    model: str
    options: dict[str, str]
    threads: int
    inputs: str  # A .npz file.
    outputs: list[str]
    answers: str  # The .npz file to write.


def load_ferry(job: Job, inputs: Inputs) -> Run:
    import ferry

    model = ferry.Model(
        job.model, provider="ferry", provider_options=job.options, threads=job.threads
    )
    return lambda: list(map(model.run(inputs).__getitem__, job.outputs))


def load_onnxruntime(job: Job, inputs: Inputs) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    for key, value in job.options.items():
        options.add_session_config_entry(key, value)
    session = onnxruntime.InferenceSession(job.model, options, ["CPUExecutionProvider"])
    return lambda: list(session.run(job.outputs, inputs))


def load_openvino(job: Job, inputs: Inputs) -> Run:
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": job.threads,
        "INFERENCE_PRECISION_HINT": "f32",  # Its default is 16 bits, on a CPU that has them.
    }
    request = openvino.Core().compile_model(job.model, "CPU", settings).create_infer_request()
    for name, array in inputs.items():
        request.set_tensor(name, openvino.Tensor(array))
    return lambda: list(map(request.infer(share_outputs=True).__getitem__, job.outputs))


def load_ncnn(job: Job, inputs: Inputs) -> Run:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = job.threads
    net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_storage = net.opt.use_vulkan_compute = False
    if net.load_param(job.model) or net.load_model(job.model.removesuffix("param") + "bin"):
        raise SystemExit(f"ncnn cannot load {job.model}")
    arrays = {name: narrowed(array[0]) for name, array in inputs.items()}
    blobs = {name: ncnn.Mat(array).clone() for name, array in arrays.items()}

    def run() -> list[Any]:
        with net.create_extractor() as extractor:
            for name, blob in blobs.items():
                extractor.input(name, blob)
            return [extractor.extract(name)[1] for name in job.outputs]

    return run


def load_mnn(job: Job, inputs: Inputs) -> Run:
    from MNN import expr, nn

    settings = {"backend": "CPU", "numThread": job.threads, "precision": "high"}
    runtime = nn.create_runtime_manager((settings,))
    net = nn.load_module_from_file(
        job.model, list(inputs), job.outputs, runtime_manager=runtime, shape_mutable=False
    )
    types = {"f": expr.float, "i": expr.int}
    values = [
        expr.const(narrowed(array), list(array.shape), expr.NCHW, types[array.dtype.kind])
        for array in inputs.values()
    ]
    kept = [runtime]  # What read() gives is a view, which lasts only as long as its owner.

    def run() -> list[Any]:
        kept[1:] = [expr.convert(output, expr.NCHW) for output in net.forward(values)]
        return [output.read() for output in kept[1:]]

    return run


def load_litert(job: Job, inputs: Inputs) -> Run:
    from ai_edge_litert.interpreter import Interpreter

    net = Interpreter(job.model, num_threads=job.threads)
    net.allocate_tensors()
    feeds = {}
    for details in net.get_input_details():
        [array] = (each for name, each in inputs.items() if name in details["name"])
        channels_last = np.moveaxis(array, 1, -1) if array.ndim == 4 else array
        feeds[details["index"]] = np.ascontiguousarray(channels_last, details["dtype"])
    outputs = [details["index"] for details in net.get_output_details()]

    def run() -> list[Any]:
        for index, array in feeds.items():
            net.set_tensor(index, array)
        net.invoke()
        return [net.get_tensor(index) for index in outputs]

    return run


LOADERS = {
    "ferry": load_ferry,
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
    "ncnn": load_ncnn,
    "mnn": load_mnn,
    "litert": load_litert,
}


def narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """ncnn and MNN have no 64-bit integers."""
    return array.astype(np.int32) if array.dtype == np.int64 else array


def milliseconds_of(run: Run) -> float:
    start = time.perf_counter()
    run()
    return 1000 * (time.perf_counter() - start)


def serve(job: Job) -> None:
    # Engines print their own remarks, which must not mix with the replies.
    with os.fdopen(os.dup(1), "w") as replies:
        os.dup2(2, 1)
        run = LOADERS[job.loader](job, dict(np.load(job.inputs)))
        if len(run()) != len(job.outputs):
            raise SystemExit("it gives no answers")
        np.savez(job.answers, *map(np.array, run()))
        print("[]", file=replies, flush=True)
        times = [0.0]
        for line in sys.stdin:
            if min(times) < LONG_RUN_MS:
                run()
            times = []
            while sum(times) < 1000 * float(line):
                times.append(milliseconds_of(run))
            print(json.dumps(times), file=replies, flush=True)


def convert_for_mnn(source: str, target: str) -> None:
    import _tools  # MNN's own command wraps this, and reports each use to its makers.

    fastest = ["--optimizePrefer", "2"]
    _tools.mnnconvert(["", "-f", "ONNX", "--modelFile", source, "--MNNModel", target, *fastest])


if __name__ == "__main__":
    if sys.argv[1] == "mnn":
        convert_for_mnn(*sys.argv[2:])
    else:
        serve(Job(**json.loads(sys.argv[2])))
