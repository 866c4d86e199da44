"""The time from the start of a process to its first answer, and its peak memory, against ORT."""

import os
import sys
from pathlib import Path
from statistics import median

from bench.networks import TUNED, exported
from bench.support import ROOT, metered, output_of, table


def first_answer_programs(cache: Path) -> list[Path]:
    lib, prefix = ROOT / "build" / "lib", Path(sys.prefix)
    compiler = prefix / "bin" / f"{os.uname().machine}-conda-linux-gnu-g++"
    headers = next((prefix / "include").rglob("onnxruntime_cxx_api.h")).parent
    flags: dict[str, list[object]] = {
        "ferry": [
            f"-I{ROOT}/include",
            lib / "libferry_runtime.so",
            f"-Wl,-rpath,{lib}",
        ],
        "ort": [f"-I{headers}", f'-DORT_LIBRARY="{lib}/ferry/libonnxruntime.so"', "-ldl"],
    }
    source, found = ROOT / "bench" / "first_answer.cpp", f"-Wl,-rpath-link,{prefix}/lib"
    for name, own in flags.items():
        output_of(compiler, "-std=c++20", "-O1", source, "-o", cache / f"first-{name}", *own, found)
    return [cache / f"first-{name}" for name in flags]


def measure(cache: Path) -> dict[str, str]:
    programs, rows = first_answer_programs(cache), []
    for network in TUNED:
        arguments = [exported(cache, network.source), len(os.sched_getaffinity(0)), *network.shape]
        runs = [[metered([each, *arguments]) for each in programs] for _ in range(7)]
        for run in runs[0]:
            run.check_returncode()
        (our_time, our_peak), (its_time, its_peak) = (
            [median(float(run.stdout.split()[i]) for run in own) for i in range(2)]
            for own in zip(*runs, strict=True)
        )
        rows.append(
            [
                network.title,
                f"{1000 * our_time:.0f}",
                f"{our_time / its_time:.2f}",
                f"{our_peak / 2**20:.0f}",
                f"{our_peak / its_peak:.2f}",
            ]
        )
    header = ["Model", "First answer, ms", "Over ORT's", "Peak memory, MiB", "Over ORT's"]
    return {"start": table(header, rows)}
