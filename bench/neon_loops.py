"""Finds the inner loops of the NEON kernels in the disassembly of libferry_runtime.so."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

KERNELS = re.compile(r"ferry::cpu::.*?(gemm_ukernel<.*?>)\(")
MULTIPLY = re.compile(r"fmla|[su]dot|[su]m(?:lal|ull)2?")
BRANCH = re.compile(r"(?:b|b\.\w+|[ct]bn?z)\s(?:.*, )?([0-9a-f]+)")


@dataclass(frozen=True)
class Loop:
    function: str
    instructions: list[str]  # Without the branch back.

    @property
    def multiplies(self) -> list[str]:
        """Those on vectors."""
        return [
            text
            for text in self.instructions
            if MULTIPLY.fullmatch(text.split()[0]) and text.split()[1].startswith("v")
        ]

    @property
    def spills(self) -> list[str]:
        """Every load from the stack or store to it."""
        return [text for text in self.instructions if re.search(r"\[(sp|x29)\b", text)]


def functions(library: Path) -> Iterator[tuple[str, list[tuple[int, str]]]]:
    objdump = Path(os.environ["FERRY_TOOLCHAIN"]) / "bin" / "aarch64-conda-linux-gnu-objdump"
    listing = subprocess.check_output([objdump, "-dC", "--no-show-raw-insn", library], text=True)
    for block in listing.split("\n\n"):
        title, _, body = block.partition("\n")
        if name := KERNELS.search(title):
            lines = re.findall(r"^ *([0-9a-f]+):\t([^</\n]*)", body, re.MULTILINE)
            yield (
                re.sub(r"(\w+|\(anonymous namespace\))::", "", name[1]),
                [(int(place, 16), " ".join(text.split())) for place, text in lines],
            )


def innermost_loops(name: str, code: list[tuple[int, str]]) -> list[Loop]:
    branches = ((BRANCH.fullmatch(text), place) for place, text in code)
    spans = [(int(found[1], 16), place) for found, place in branches if found]
    loops = [(start, end) for start, end in spans if code[0][0] <= start < end]
    return [
        Loop(name, [text for place, text in code if start <= place < end])
        for start, end in loops
        if not any(start <= place < end for _, place in spans)
    ]


def hot_loops(library: Path) -> list[Loop]:
    """Of each kernel, the loop with no branch inside that multiplies most."""
    found = []
    for name, code in functions(library):
        if loops := [loop for loop in innermost_loops(name, code) if loop.multiplies]:
            found.append(max(loops, key=lambda loop: len(loop.multiplies)))
    return found
