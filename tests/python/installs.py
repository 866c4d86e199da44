"""Runs installed programs as a user would: outside the environment that built them."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
ENVIRONMENT = Path(sys.prefix)
BARE = {"PATH": "/usr/bin:/bin", "ORT_DISABLE_TELEMETRY": "1"}


def tool(name):
    return ENVIRONMENT / "bin" / f"{os.uname().machine}-conda-linux-gnu-{name}"


def run(*command, status=0, env=BARE, cwd="/"):
    result = subprocess.run(
        list(map(str, command)), env=env, cwd=cwd, capture_output=True, text=True
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def binaries(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [path for path in files if ".so" in path.suffixes or path.parent.name == "bin"]


def run_paths(folder):
    listing = run(tool("readelf"), "--dynamic", *binaries(folder))
    return {entry for line in re.findall(r"PATH\).*\[(.*)\]", listing) for entry in line.split(":")}


def shared_symbols(folder):
    """What the private libraries export under a name that another library could have too."""
    private = list(folder.glob("libferry-*.so.*"))
    listing = run(tool("nm"), "--dynamic", "--defined-only", "--portability", *private)
    rows = [line.split() for line in listing.splitlines() if line and not line.endswith(":")]
    assert len(rows) > 1000
    return {name for name, kind, *_ in rows if kind != "A" and ".ferry" not in name}


def on_oldest_glibc(*command):
    """The command under the loader and libraries of glibc 2.28, which the toolchain has."""
    lib = ENVIRONMENT / f"{os.uname().machine}-conda-linux-gnu" / "sysroot" / "lib64"
    return [next(lib.glob("ld-linux-*.so.?")), "--library-path", lib, *command]
