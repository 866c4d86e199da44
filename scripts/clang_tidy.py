"""Runs clang-tidy on the project's C++ files: `clang_tidy.py BUILD_FOLDER [PATH...]`.

A file that passed is skipped until it, a header that it includes or the configuration changes.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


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


def check(source: str, command: str, build: Path) -> bool:
    compiler, *words = shlex.split(command)
    flags = words[: words.index("-o")]
    stamp = build / "tidy" / fingerprint(compiler, flags, source, build)
    if stamp.exists():
        return True
    # One instruction set is enough: every other one is compiled from the same lines.
    flags += [*system_include_flags(compiler), "-DHWY_COMPILE_ONLY_STATIC"]
    flags += ["-w"]  # Warnings are the build's business.
    result = subprocess.run(
        ["clang-tidy", "--quiet", source, "--", *flags], cwd=build, capture_output=True, text=True
    )
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    wanted = [Path(path).resolve() for path in sys.argv[2:]] or [ROOT]
    (build / "tidy").mkdir(exist_ok=True)
    commands = {
        entry["file"]: entry["command"]
        for entry in json.loads((build / "compile_commands.json").read_text())
        if any(Path(entry["file"]).is_relative_to(path) for path in wanted)
        and not Path(entry["file"]).is_relative_to(sys.prefix)
    }
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda source: check(source, commands[source], build), commands))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
