"""How ferry's engine scales: simulated on many cores, and measured on this machine's."""

import os
import statistics
import time
from pathlib import Path

import ferry
from bench.networks import OTHERS, TUNED
from bench.race import random_inputs
from bench.support import ROOT, output_of, table

SIMULATE = ROOT / "build" / "tests" / "simulate"
BARRIER_MICROSECONDS = 1
COUNTS = (2, 4, 8, 16, 32)
NAMES = ("resnet50", "mobilenet3", "bert", "yolo")
ROUNDS = 3


def simulated(model: Path, counts: tuple[int, ...]) -> list[float]:
    """Milliseconds for each count of threads."""
    lines = output_of(SIMULATE, model, BARRIER_MICROSECONDS, *counts).splitlines()
    return [float(line.split()[0]) for line in lines]


def measured(model: Path, threads: int) -> tuple[float, float]:
    """The least milliseconds of a run, which is how tasks are timed too, and the mean CPU time."""
    run, inputs = ferry.Model(model, provider="ferry", threads=threads).run, random_inputs(model)
    run(inputs)
    times: list[float] = []
    cpu_start = time.process_time()
    while len(times) < 7 or sum(times) < 0.5:
        start = time.perf_counter()
        run(inputs)
        times.append(time.perf_counter() - start)
    return 1000 * min(times), 1000 * (time.process_time() - cpu_start) / len(times)


def measure(cache: Path) -> dict[str, str]:
    output_of("cmake", "--build", ROOT / "build", "--target", "simulate")
    cores = len(os.sched_getaffinity(0))
    rows = []
    for network in (each for each in (*TUNED, *OTHERS) if each.name in NAMES):
        model = network.fixed(cache)
        rounds = [
            (simulated(model, (1, *COUNTS)), measured(model, 2), measured(model, 8 * cores))
            for _ in range(ROUNDS)
        ]
        one, *many = map(min, zip(*(each[0] for each in rounds), strict=True))
        efficiencies = [f"{one / (n * ms):.0%}" for n, ms in zip(COUNTS, many, strict=True)]
        real = min(each[1][0] for each in rounds)
        crowded = statistics.median(each[2][1] / each[1][1] for each in rounds)
        rows.append([network.title, *efficiencies, f"{real / many[0]:.2f}", f"{crowded:.2f}"])
    header = ["Simulated efficiency", "2 threads", *map(str, COUNTS[1:])]
    header += ["Real time over simulated, on 2", f"CPU time of {8 * cores} threads over 2's"]
    return {"threads": table(header, rows)}
