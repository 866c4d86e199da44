"""A running `ferry serve`, and the two clients that it is measured with."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tritonclient.http as triton

from bench.support import FERRY, ROOT, output_of


@dataclass
class Served:
    model: Path
    address: str
    process_id: int
    wrk_program: Path

    def resident_mib(self) -> float:
        lines = Path(f"/proc/{self.process_id}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) / 1024

    def caller(self, name: str, array: Any) -> Callable[[], Any]:
        """One connection of Triton's client, for the thread that asks for it."""
        client = triton.InferenceServerClient(self.address)
        inputs = [triton.InferInput(name, array.shape, "FP32").set_data_from_numpy(array)]

        def call() -> Any:
            result = client.infer(self.model.stem, inputs)
            return result.as_numpy(result.get_response()["outputs"][0]["name"])

        return call

    def wrk(self, name: str, array: Any, connections: int, seconds: int, pause_ms: int = 0) -> Any:
        inputs = [triton.InferInput(name, array.shape, "FP32").set_data_from_numpy(array)]
        body, json_length = triton.InferenceServerClient.generate_request_body(inputs)
        file = self.wrk_program.parents[2] / "request.bin"
        file.write_bytes(body)
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=60s"]
        url = f"http://{self.address}/v2/models/{self.model.stem}/infer"
        script = ["-s", ROOT / "bench" / "wrk.lua", url, "--", file, json_length, pause_ms]
        return json.loads(output_of(self.wrk_program, *options, *script).splitlines()[-1])


@contextmanager
def serving(model: Path, cache: Path, only_drains: bool = False) -> Iterator[Served]:
    script = 'source scripts/environment.sh && ensure_environment "$0" bench/wrk.yml'
    subprocess.run(["bash", "-ec", script, cache / "wrk"], cwd=ROOT, check=True)
    command = [str(FERRY), "serve", str(model), "--port", "0", "--json"]
    if only_drains:
        command = [sys.executable, str(ROOT / "bench" / "serve_drain.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout is not None
            address = json.loads(process.stdout.readline())["url"].removeprefix("http://")
            yield Served(model, address, process.pid, cache / "wrk" / "bin" / "wrk")
        finally:
            process.terminate()


def calls_a_second(
    prepare: Callable[[int], Callable[[], object]], threads: int, seconds: float
) -> float:
    """`prepare` gives each thread what it calls. Time runs until the last call has returned."""
    start = time.perf_counter()

    def work(number: int) -> int:
        call, count = prepare(number), 0
        while time.perf_counter() - start < seconds:
            call()
            count += 1
        return count

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(work, range(threads))) / (time.perf_counter() - start)


def milliseconds_of(call: Callable[[], object], seconds: float) -> list[float]:
    moments = [time.perf_counter()]
    while moments[-1] - moments[0] < seconds:
        call()
        moments.append(time.perf_counter())
    return list(1e3 * np.diff(moments))
