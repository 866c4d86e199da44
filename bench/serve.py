"""`ferry serve` on loopback: throughput, the time that it adds, and memory under load."""

import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnx
import onnxruntime

import ferry
from bench.networks import RESNET18, exported
from bench.serve_clients import Served, calls_a_second, milliseconds_of, serving
from bench.support import table

CONNECTIONS = 64
CORES = len(os.sched_getaffinity(0))
ROUNDS = 3
IMAGES = np.random.default_rng(0).standard_normal((CONNECTIONS, 1, 3, 224, 224), np.float32)


def write_model(path: Path, graph: str) -> Path:
    header = '<ir_version: 10, opset_import: ["": 21]>'
    onnx.save(onnx.parser.parse_model(f"{header} model {graph}"), path)
    return path


def stock_session(model: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def throughput(server: Served) -> tuple[str, float]:
    """Gives the table, and the inferences a second that the server manages."""
    wide, narrow = stock_session(server.model, CORES), stock_session(server.model, 1)
    name = wide.get_inputs()[0].name
    expected = [wide.run(None, {name: image})[0] for image in IMAGES]
    checked: list[bool] = []

    def stock(session: Any, threads: int, batch: int) -> float:
        inputs = {name: IMAGES[:batch, 0]}
        return batch * calls_a_second(lambda _: lambda: session.run(None, inputs), threads, 2)

    def checking_caller(number: int) -> Callable[[], None]:
        call = server.caller(name, IMAGES[number])
        return lambda: checked.append(np.allclose(call(), expected[number], atol=1e-3))

    def by_wrk() -> float:
        result = server.wrk(name, IMAGES[0], CONNECTIONS, 5)
        server.caller(name, IMAGES[0])()  # It queues behind what wrk has left there.
        assert result["refused"] == result["lost"] == 0, result
        return float(result["replies"] / result["seconds"])

    in_process: dict[str, Callable[[], float]] = {
        "ORT in-process, one at a time": lambda: stock(wide, 1, 1),
        "ORT in-process, batches of 8": lambda: stock(wide, 1, 8),
        "ORT in-process, one run on each core": lambda: stock(narrow, CORES, 1),
    }
    served: dict[str, Callable[[], float]] = {
        "`ferry serve`, tritonclient": lambda: calls_a_second(checking_caller, CONNECTIONS, 4),
        "`ferry serve`, wrk": by_wrk,
    }
    rounds = [{title: run() for title, run in (in_process | served).items()} for _ in range(ROUNDS)]
    rates = {title: median(each[title] for each in rounds) for title in rounds[0]}
    best = max(rates[title] for title in in_process)
    rows = [[title, f"{rate:.1f}", f"**{rate / best:.2f}x**"] for title, rate in rates.items()]
    header = [f"ResNet-18, {CONNECTIONS} connections", "Inferences a second", "Against ORT's best"]
    note = f"{sum(checked)} of {len(checked)} replies to tritonclient were the caller's own answer."
    return f"{table(header, rows)}\n\n{note}", rates["`ferry serve`, wrk"]


def lone_request(title: str, server: Served, drain: Served, rounds: int) -> list[list[str]]:
    """In short turns, since the machine's speed drifts by more than the server adds."""
    model = ferry.Model(server.model)
    name = model.inputs[0].name

    def p50_ms(call: Callable[[], object]) -> float:
        return median(milliseconds_of(call, 0.6))

    def by_triton(to: Served) -> float:
        return p50_ms(to.caller(name, IMAGES[0]))

    def by_wrk(to: Served) -> float:
        return float(to.wrk(name, IMAGES[0], 1, 1)["p50_ms"])

    in_process: list[float] = []
    added: dict[str, list[float]] = {"tritonclient": [], "wrk": []}
    own: dict[str, list[float]] = {"tritonclient": [], "wrk": []}
    for _ in range(rounds):
        in_process.append(p50_ms(lambda: model.run({name: IMAGES[0]})))
        time.sleep(0.1)  # Its threads spin for a while.
        for client, measure_with in (("tritonclient", by_triton), ("wrk", by_wrk)):
            added[client].append(measure_with(server) - in_process[-1])
            time.sleep(0.1)
            own[client].append(measure_with(drain))
    start = [title, f"{median(in_process):.2f}"]
    return [
        [*start, client, f"**{median(added[client]):+.2f}**", f"{median(own[client]):.2f}"]
        for client in added
    ]


def memory_row(title: str, results: list[Any], resident: list[float]) -> list[str]:
    replies, refused, lost, seconds = (
        sum(each[key] for each in results) for key in ("replies", "refused", "lost", "seconds")
    )
    counts = [replies, replies / seconds, (replies - refused) / seconds, lost]
    return [title, *(f"{count:,.0f}" for count in counts), ", ".join(f"{x:.1f}" for x in resident)]


def many_requests(server: Served) -> list[str]:
    results: list[Any] = []
    resident = []
    for goal in (20_000, 70_000, 120_000):
        while sum(each["replies"] for each in results) < goal:
            results.append(server.wrk("x", np.ones((1, 64), np.float32), CONNECTIONS, 1))
        resident.append(server.resident_mib())
    time.sleep(1)
    resident.append(server.resident_mib())
    return memory_row(f"A small model, {CONNECTIONS} connections", results, resident)


def overload(server: Served, capacity: float) -> list[str]:
    connections, queue, seconds = 640, 128, 30
    # Those that are not in the queue send at this pace.
    pause_ms = round(1000 * (connections - queue) / (10 * capacity))
    name = ferry.Model(server.model).inputs[0].name
    resident = []
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(server.wrk, name, IMAGES[0], connections, seconds, pause_ms)
        for _ in range(3):
            time.sleep(seconds / 3 - 0.5)
            resident.append(server.resident_mib())
    time.sleep(queue / capacity + 2)
    resident.append(server.resident_mib())
    return memory_row("ResNet-18, at ten times what it can serve", [result.result()], resident)


def measure(cache: Path) -> dict[str, str]:
    small = write_model(
        cache / "small.onnx", "(float[n,64] x) => (float[n,64] y) { y = Softmax(x) }"
    )
    idle = write_model(
        cache / "idle.onnx", "(float[n,3,224,224] x) => (float[n,3,1,1] y) { y = GlobalMaxPool(x) }"
    )
    print("timing ferry serve", file=sys.stderr)
    with serving(idle, cache, only_drains=True) as drain:
        with serving(exported(cache, RESNET18), cache) as server:
            delays = lone_request("ResNet-18", server, drain, 15)
            rates, capacity = throughput(server)
            memory = [overload(server, capacity)]
        with serving(idle, cache) as server:
            delays += lone_request("One pooling layer, on the same 602 kB", server, drain, 3)
    with serving(small, cache) as server:
        memory.insert(0, many_requests(server))

    tables = [
        rates,
        table(
            [
                "A lone binary request, p50",
                "In-process, ms",
                "Client",
                "Added, ms",
                "To a server that only drains, ms",
            ],
            delays,
        ),
        table(
            [
                "Load",
                "Requests",
                "Sent a second",
                "Answered",
                "Lost",
                "Memory: early, midway, late, afterwards, MiB",
            ],
            memory,
        ),
    ]
    return {"serve": "\n\n".join(tables)}
