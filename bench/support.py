"""What the benchmarks share."""

import os
import shutil
import subprocess
import sys
import venv
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FERRY = ROOT / "build" / "bin" / "ferry"

# By family, model and vectors. The top of docs/performance.md describes each.
_KNOWN_CPUS = {
    ("6", "85", "AVX-512"): "Skylake",
    ("6", "106", "AVX-512"): "Ice Lake",
    ("25", "1", "AVX2"): "Zen 3",
    ("25", "17", "AVX-512"): "Zen 4",
    ("26", "2", "AVX-512"): "Zen 5",
}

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
    """Its `stdout` is the seconds and peak bytes, and its `stderr` what the command printed."""
    arguments = [sys.executable, "-S", "-c", _METER, *map(str, command)]
    return subprocess.run(arguments, capture_output=True, text=True)


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def peer_environment(
    folder: Path, requirements: Path, *pip_options: str, sees_ours: bool = False
) -> Path:
    """A virtual environment, which is made anew when its requirements change."""
    stamp = folder / requirements.name
    if not stamp.exists() or stamp.read_text() != requirements.read_text():
        venv.create(
            folder, system_site_packages=sees_ours, clear=True, symlinks=True, with_pip=True
        )
        output_of(folder / "bin" / "pip", "install", "-q", *pip_options, "-r", requirements)
        shutil.copyfile(requirements, stamp)
    return folder


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Markdown, with every column but the first set to the right."""
    head, *body = ("| " + " | ".join(map(str, line)) + " |" for line in [header, *rows])
    return "\n".join([head, "|---|" + "--:|" * (len(header) - 1), *body])


def _cpu_facts() -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    return {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}


def cpu_flags() -> list[str]:
    return _cpu_facts().get("flags", "").split()


def widest_vectors() -> str:
    flags = cpu_flags()
    return "AVX-512" if "avx512vl" in flags else "AVX2" if "avx2" in flags else "no AVX2"


def machine() -> str:
    facts, vectors = _cpu_facts(), widest_vectors()
    family, model = facts.get("cpu family", ""), facts.get("model", "")
    cpu = _KNOWN_CPUS.get(
        (family, model, vectors),
        f"{facts.get('model name', 'an unnamed CPU')} (family {family}, model {model}; {vectors})",
    )
    return f"Measured on {cpu}, {len(os.sched_getaffinity(0))} cores, ORT {version('onnxruntime')}."
