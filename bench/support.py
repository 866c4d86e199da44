"""What the benchmarks share."""

import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FERRY = ROOT / "build" / "bin" / "ferry"

# Linux starts a child's peak memory at its parent's, so a small parent stands in between.
_METER = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=sys.stderr)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024)
sys.exit(status != 0)
"""


def metered(command: Sequence[object]) -> subprocess.CompletedProcess[str]:
    """Its `stdout` is the command's seconds and peak bytes, and its `stderr` all that it printed."""
    arguments = [sys.executable, "-S", "-c", _METER, *map(str, command)]
    return subprocess.run(arguments, capture_output=True, text=True)


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Markdown, with every column but the first set to the right."""
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    flags = facts.get("flags", "").split()
    vectors = "AVX-512" if "avx512vl" in flags else "AVX2" if "avx2" in flags else "no AVX2"
    return (
        f"Measured on {facts.get('model name', 'an unnamed CPU')} "
        f"(family {facts.get('cpu family')}, model {facts.get('model')}; {vectors}), "
        f"{len(os.sched_getaffinity(0))} cores, with ONNX Runtime {version('onnxruntime')}."
    )
