"""The NEON kernels' inner loops: their spills, and llvm-mca's estimate of their share of peak."""

import os
import re
import subprocess
from pathlib import Path

from bench.neon_loops import Loop, hot_loops
from bench.support import ROOT, output_of, table

# LLVM's cortex-a76 is its Cortex-A57 model; Neoverse N1 is the A76's core, with a model of its own.
CORES = {"Cortex-A72": "cortex-a72", "Cortex-A76": "neoverse-n1"}
ITERATIONS = 300
LLVM_MCA = Path(os.environ["FERRY_ENVIRONMENT"]) / "targets" / "llvm" / "bin" / "llvm-mca"


def cycles(instructions: list[str], core: str) -> float:
    """Of one pass through the loop."""
    command = [str(LLVM_MCA), "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    report = subprocess.check_output(command, input="\n".join(instructions), text=True)
    return int(re.findall(r"Total Cycles: *(\d+)", report)[0]) / ITERATIONS


def share_of_peak(loop: Loop, core: str) -> str:
    """Peak is the same multiplications with nothing else to do, and none waiting for another."""
    if core == "cortex-a72" and "dot" in loop.multiplies[0].split()[0]:
        return "not run"
    alone = [
        re.sub(r"v\d+", f"v{8 + i % 24}", re.sub(r", v\d+", ", v0", text), count=1)
        for i, text in enumerate(loop.multiplies * 24)
    ]
    return f"{cycles(alone, core) / 24 / cycles(loop.instructions, core):.0%}"


def measure(cache: Path) -> dict[str, str]:
    """`./dev bench` has built the library, and installed llvm-mca."""
    loops = hot_loops(ROOT / "build" / "aarch64" / "lib" / "libferry_runtime.so")
    if spills := {loop.function: loop.spills for loop in loops if loop.spills}:
        print(f"These inner loops touch the stack: {spills}")
    families: dict[tuple[str, str], list[Loop]] = {}
    for loop in loops:
        instruction = loop.multiplies[0].split()[0].removesuffix("2")
        families.setdefault((loop.function.partition(",")[0], instruction), []).append(loop)

    rows = []
    for (_, instruction), family in sorted(families.items()):
        widest = max(family, key=lambda loop: len(loop.multiplies))
        rows.append(
            [
                f"`{widest.function}`",
                f"`{instruction}`",
                f"{len(widest.multiplies)} of {len(widest.instructions) + 1}",
                f"{sum(bool(loop.spills) for loop in family)} of {len(family)}",
                *(share_of_peak(widest, core) for core in CORES.values()),
            ]
        )
    header = ["Widest loop", "By", "Multiplies, of instructions", "Sizes that spill", *CORES]
    version = re.findall(r"LLVM version (\S+)", output_of(LLVM_MCA, "--version"))[0]
    return {"neon": f"{table(header, rows)}\n\nEstimated by llvm-mca {version}."}
