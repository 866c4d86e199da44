"""What the benchmarks share."""

import os
import subprocess
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FERRY = ROOT / "build" / "bin" / "ferry"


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
