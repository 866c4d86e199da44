"""Runs clang-tidy on the project's C++ files: `clang_tidy.py BUILD_FOLDER [PATH...]`.

A file that passed is skipped until it, a header that it includes or the configuration changes.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
CLANG = "clang-22"  # Of the version that environment.yml names.


@functools.cache
def system_include_flags(compiler: str) -> list[str]:
    """Points clang at the compiler's standard library and sysroot, which it cannot find alone."""
    report = subprocess.run(
        [compiler, "-xc++", "-E", "-v", os.devnull], capture_output=True, text=True, check=True
    ).stderr
    folders = report.split("#include <...> search starts here:")[1].split("End of search")[0]
    flags = ["-nostdlibinc"]
    for folder in map(os.path.normpath, folders.split()):
        if "c++" in folder:
            flags += ["-isystem", folder]
        elif "sysroot" in folder:
            flags += ["-idirafter", folder]
    return flags


def fingerprint(compiler: str, flags: list[str], source: str, build: Path) -> str:
    rule = subprocess.run(
        [compiler, *flags, "-MM", source], cwd=build, capture_output=True, text=True, check=True
    ).stdout
    digest = hashlib.sha256(" ".join(flags).replace(str(ROOT), "").encode())
    included = [build / name for name in shlex.split(rule.replace("\\\n", " "))[1:]]
    for path in included + configurations(source):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def configurations(source: str) -> list[Path]:
    candidates = (folder / ".clang-tidy" for folder in Path(source).parents)
    return [path for path in candidates if path.is_relative_to(ROOT) and path.exists()]


@dataclass(frozen=True)
class Unit:
    """How the build compiles one file."""

    source: str
    compiler: str
    flags: tuple[str, ...]
    precompiled: str | None  # g++'s header, which clang must compile again for itself.

    @staticmethod
    def of(entry: dict[str, str]) -> "Unit":
        compiler, *words = shlex.split(entry["command"])
        flags = words[: words.index("-o")]
        precompiled = None
        if "-Winvalid-pch" in flags:
            at = flags.index("-Winvalid-pch")
            precompiled = flags[at + 2]
            del flags[at : at + 3]
        return Unit(entry["file"], compiler, tuple(flags), precompiled)

    def clang_flags(self) -> list[str]:
        # One instruction set is enough: every other one is compiled from the same lines. And
        # warnings are the build's business.
        return [
            *(flag for flag in self.flags if not flag.startswith("-fsched")),  # Only g++ has those.
            *(["--target=x86_64-w64-mingw32"] if "mingw32" in self.compiler else []),
            *system_include_flags(self.compiler),
            "-DHWY_COMPILE_ONLY_STATIC",
            "-w",
        ]


class Linter:
    def __init__(self, build: Path, units: list[Unit], scratch: Path) -> None:
        self.build = build
        self.scratch = scratch
        self.sharers = Counter(unit.flags for unit in units)
        self.headers: dict[tuple[str, ...], Path] = {}
        self.lock = threading.Lock()

    def header_flags(self, unit: Unit) -> list[str]:
        if unit.precompiled is None or self.sharers[unit.flags] < 4:
            return []
        with self.lock:
            if unit.flags not in self.headers:
                header = self.headers[unit.flags] = self.scratch / f"{len(self.headers)}.pch"
                command = [CLANG, "-xc++-header", unit.precompiled, "-fpch-instantiate-templates"]
                subprocess.run(
                    [*command, *unit.clang_flags(), "-o", header], cwd=self.build, check=True
                )
            return ["-include-pch", str(self.headers[unit.flags])]

    def check(self, unit: Unit) -> bool:
        stamp = (
            self.build
            / "tidy"
            / fingerprint(unit.compiler, list(unit.flags), unit.source, self.build)
        )
        if stamp.exists():
            return True
        command = [
            "clang-tidy",
            "--quiet",
            unit.source,
            "--",
            *unit.clang_flags(),
            *self.header_flags(unit),
        ]
        result = subprocess.run(command, cwd=self.build, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout + result.stderr, flush=True)
            return False
        stamp.touch()
        return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    wanted = [Path(path).resolve() for path in sys.argv[2:]] or [ROOT]
    (build / "tidy").mkdir(exist_ok=True)
    entries = {
        Path(entry["file"]): entry
        for entry in json.loads((build / "compile_commands.json").read_text())
    }
    units = [
        Unit.of(entry)
        for source, entry in entries.items()
        if source.suffix != ".rc"
        and any(source.is_relative_to(path) for path in wanted)
        and not (source.is_relative_to(sys.prefix) or source.is_relative_to(build))
    ]
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(Linter(build, units, Path(scratch)).check, units))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
