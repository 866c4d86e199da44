"""How long `ferry doctor` takes, and what looking for providers adds to a start on the CPU."""

import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx

from bench.support import FERRY, table


def milliseconds(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([FERRY, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)
    return 1000 * (time.perf_counter() - start)


def measure(cache: Path) -> dict[str, str]:
    model, array = cache / "negate.onnx", cache / "negate.npy"
    graph = "negate (float[2] x) => (float[2] y) { y = Neg(x) }"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), model)
    np.save(array, np.ones(2, np.float32))

    def start(provider: str) -> float:
        return milliseconds("run", model, array, "--provider", provider)

    turns = [[start(provider) for provider in ("cpu", "ferry", "auto")] for _ in range(50)]
    cpu, ours, auto = map(statistics.median, zip(*turns, strict=True))
    doctor = statistics.median(milliseconds("doctor") for _ in range(7))
    rows = [
        ["`ferry doctor`", f"{doctor:.0f}", "under 2,000"],
        ["`ferry run` of one node, `--provider cpu`", f"{cpu:.1f}", ""],
        ["The same, `--provider ferry`", f"{ours:.1f}", ""],
        ["The same, `--provider auto`", f"{auto:.1f}", ""],
        ["So finding and loading a provider adds", f"{auto - cpu:.1f}", "under 20"],
    ]
    return {"doctor": table(["Whole process", "Median, ms", "Target, ms"], rows)}
