"""Turns an installed ferry into the package that the wheel holds."""

import os
import shutil
import subprocess
from pathlib import Path

import elf

PLATFORM = "manylinux_2_28_x86_64"


def variables_for(environment: Path) -> dict[str, str]:
    """For a conda environment's programs. pip's PYTHONPATH would hide that Python's packages."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    path = os.pathsep.join([str(environment / "bin"), *os.get_exec_path()])
    return variables | {
        "PATH": path,
        "PYTHONNOUSERSITE": "1",
        "FERRY_ENVIRONMENT": str(environment),
    }


def install(tools: Path, build: Path, prefix: Path) -> None:
    command = [tools / "bin" / "cmake", "--install", build, "--prefix", prefix, "--strip"]
    subprocess.run(
        list(map(str, command)), env=variables_for(tools), stdout=subprocess.DEVNULL, check=True
    )


def _hide_libstdcxx(library: Path, binaries: list[Path], nm: Path) -> None:
    """ferry needs a later libstdc++ than manylinux promises, and Python may have loaded the
    system's already. Only C interfaces lead in and out of ferry, so it can have one to itself."""
    users = [binary for binary in binaries if library.name in elf.needs(binary)]
    hidden = elf.make_private([library], users, str(nm))
    # Its version labels too, which would read as demands on the system's. The loader compares the
    # labels of the two sides, and their stored hashes, which both stay as they were.
    for binary in [*hidden, *users]:
        contents = binary.read_bytes().replace(b"\0GLIBCXX_3.4", b"\0FERRYXX_3.4")
        binary.write_bytes(contents.replace(b"\0CXXABI_", b"\0FERABI_"))


def lay_out(tools: Path, prefix: Path, package: Path) -> None:
    """Moves the prefix's Python package to `package`, and the rest of it into `_native` there."""
    (prefix / "lib" / "ferry" / "python" / "ferry").rename(package)
    native = prefix.rename(package / "_native")
    if (native / "bin" / "ferry.dll").exists():
        shutil.rmtree(native / "lib" / "ferry")
        return
    lib, private = native / "lib", native / "lib" / "ferry"
    # A C++ program could not use these libraries, since it would not share their libstdc++.
    for folder in [
        "include",
        "lib/cmake",
        "lib/pkgconfig",
        "lib/ferry/python",
        "share/ferry/examples",
    ]:
        shutil.rmtree(native / folder)
    # The system's serves, and a process must have only one unwinder.
    (private / "libgcc_s.so.1").unlink()
    elf.set_run_path(next(package.glob("_core.*.so")), [lib, private])

    # Under its own soname, it would be handed to any later library that asks for ONNX Runtime.
    ort = private / "libonnxruntime.so"
    elf.patchelf("--set-soname", elf.private_name(ort.name), ort)
    files = [path for path in package.rglob("*") if path.is_file() and path != ort]
    nm = tools / "bin" / "x86_64-conda-linux-gnu-nm"
    _hide_libstdcxx(private / "libstdc++.so.6", list(filter(elf.is_elf, files)), nm)


def add_runtimes(package: Path, runtimes: list[Path]) -> None:
    """Where `ferry bundle` looks for them."""
    for runtime in runtimes:
        shutil.copytree(runtime, package / "_native/share/ferry/runtimes" / runtime.name)


def tag(package: Path) -> str:
    """From the module's name: _core.abi3.so, or _core.cpython-311-x86_64-linux-gnu.so."""
    if (package / "_native" / "bin" / "ferry.dll").exists():
        return "cp311-abi3-win_amd64"  # It has a module for 3.11, and one for every later Python.
    abi = next(package.glob("_core.*.so")).name.split(".")[1]
    if abi == "abi3":
        return f"cp312-abi3-{PLATFORM}"
    python = "cp" + abi.split("-")[1]
    return f"{python}-{python}-{PLATFORM}"
