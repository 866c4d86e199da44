"""Has auditwheel confirm that a wheel needs no more of a system than its name says."""

import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

RUNTIMES = "/share/ferry/runtimes/"


def glibc_of(platform: str) -> tuple[int, ...]:
    return tuple(map(int, platform.split("_")[1:3]))


def copy_without_runtimes(wheel: Path, copy: Path) -> None:
    """Python never loads them: they are for C++ programs, and bring their own libstdc++."""
    with zipfile.ZipFile(wheel) as source, zipfile.ZipFile(copy, "w") as target:
        for name in source.namelist():
            contents = source.read(name)
            if name.endswith("/RECORD"):
                contents = b"".join(
                    x for x in contents.splitlines(True) if RUNTIMES.encode() not in x
                )
            if RUNTIMES not in name:
                target.writestr(name, contents)


def check_wheel(wheel: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        copy_without_runtimes(wheel, copy := Path(folder, wheel.name))
        command = [sys.executable, "-m", "auditwheel", "show", "--json", str(copy)]
        report = json.loads(subprocess.check_output(command))
    found, claimed = report["overall_tag"], wheel.stem.split("-")[-1]
    if not found.startswith("manylinux_") or glibc_of(found) > glibc_of(claimed):
        sys.exit(f"{wheel}: auditwheel finds it to be {found}, expected {claimed}: {report}")
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.0f} MB, {found}")


if __name__ == "__main__":
    check_wheel(Path(sys.argv[1]))
