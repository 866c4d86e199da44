"""Has auditwheel confirm that a wheel needs no more of a system than its name says."""

import json
import subprocess
import sys
from pathlib import Path


def glibc_of(platform: str) -> tuple[int, ...]:
    return tuple(map(int, platform.split("_")[1:3]))


def check_wheel(wheel: Path) -> None:
    command = [sys.executable, "-m", "auditwheel", "show", "--json", str(wheel)]
    report = json.loads(subprocess.check_output(command))
    found, claimed = report["overall_tag"], wheel.stem.split("-")[-1]
    if not found.startswith("manylinux_") or glibc_of(found) > glibc_of(claimed):
        sys.exit(f"{wheel}: auditwheel finds it to be {found}, expected {claimed}: {report}")
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.0f} MB, {found}")


if __name__ == "__main__":
    check_wheel(Path(sys.argv[1]))
