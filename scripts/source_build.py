"""Builds ferry for `pip install`, on a machine that need have no compiler."""

import asyncio
import itertools
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from make_environment import make_environment
from wheel_layout import install, variables_for

ONLY_FOR_CHECKS = ("clang", "gtest")


def build_packages(root: Path) -> list[str]:
    """What environment.yml lists before Python: the toolchain and the C++ libraries."""
    specs = yaml.safe_load((root / "environment.yml").read_text())["dependencies"]
    native = itertools.takewhile(lambda spec: not spec.startswith("python="), specs)
    return [spec for spec in native if not spec.startswith(ONLY_FOR_CHECKS)]


def make_build_environment(root: Path, specs: list[str], python: str, prefix: Path) -> None:
    """It has a Python of its own, since the user's may have come without headers."""
    print("ferry: fetching the packages that the build needs", file=sys.stderr)
    asyncio.run(make_environment(["conda-forge"], [*specs, f"python={python}", "pip"], prefix))
    lines = (root / "requirements.txt").read_text().splitlines()
    ort = next(line for line in lines if line.startswith("onnxruntime"))
    pip = [str(prefix / "bin" / "python"), "-m", "pip", "install", "--quiet", "--no-deps"]
    # Pillow renders the letters that labels are drawn with.
    subprocess.run([*pip, ort, "pillow"], env=variables_for(prefix), check=True)


def prepare(root: Path, scratch: Path) -> tuple[Path, list[str]]:
    """Returns the environment that has the toolchain, and the options that configure the build."""
    # From 3.12 on, one module serves every Python.
    python = "3.11" if sys.version_info < (3, 12) else "3.12"
    own, packages = scratch / "environment", build_packages(root)
    options = ["-DBUILD_TESTING=OFF", f"-DPython_EXECUTABLE={own}/bin/python"]
    if not os.environ.get("FERRY_ENVIRONMENT"):
        make_build_environment(root, packages, python, own)
        return own, [*options, "-DCMAKE_CXX_COMPILER_LAUNCHER=", "--compile-no-warning-as-error"]
    tools = Path(os.environ["FERRY_ENVIRONMENT"])
    if not (tools / "conda-meta").is_dir():
        sys.exit(f"FERRY_ENVIRONMENT is {tools}, which ./dev has not made; unset it")
    if (tools / "bin" / f"python{python}").exists():
        return tools, options[:1]
    make_build_environment(root, [x for x in packages if x.startswith("nanobind")], python, own)
    return tools, options


def run_cmake(root: Path, tools: Path, *arguments: str) -> None:
    variables = variables_for(tools) | {"CCACHE_BASEDIR": str(root), "CCACHE_NOHASHDIR": "1"}
    subprocess.run([tools / "bin" / "cmake", *arguments], cwd=root, env=variables, check=True)


def install_from_source(root: Path, scratch: Path, prefixes: dict[str, Path]) -> Path:
    """Installs each preset in its prefix, and returns the environment that has the toolchain."""
    if (system := f"{platform.system()} {platform.machine()}") != "Linux x86_64":
        sys.exit(f"ferry's Python package builds on Linux x86_64, and this is {system}")
    tools, options = prepare(root, scratch)
    jobs = os.environ.get("FERRY_JOBS") or str(len(os.sched_getaffinity(0)))
    # As deep in the tree as ./dev's own build folders, so that they share a compiler cache.
    with tempfile.TemporaryDirectory(prefix="build-", dir=root) as top:
        for preset, prefix in prefixes.items():
            build = top if preset == "release" else f"{top}/{preset}"
            run_cmake(root, tools, "--preset", preset, "-B", build, *options)
            run_cmake(root, tools, "--build", build, "--parallel", jobs)
            install(tools, Path(build), prefix)
    return tools
