"""Collects the licences of the conda packages whose code an installed ferry holds."""

import json
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

# Compiled into ferry's own binaries, so that no library's file leads to them.
COMPILED_IN = {
    "cli11",
    "cpu_features",
    "fmt",
    "font-ttf-dejavu-sans-mono",
    "libboost-headers",
    "libhwy",
    "libstdcxx",
    "mingw-w64-ucrt-x86_64-winpthreads-git",
    "nanobind",
    "nlohmann_json",
    "utfcpp",
}
# These too, unless the build has Debian's.
CODECS = {"libjpeg-turbo", "libpng", "libzlib", "yaml"}

# Where a folder of unpacked Debian packages, which are linked statically, has their licences.
DEBIAN_NOTICES = "licenses-of-debian"

PREFACE = """\
ferry holds code of these packages. Each one's licence is in the folder of its name.
Their libraries' names and symbols were changed after they were built, and nothing else.

"""

NOTICES = """
This software is based in part on the work of the Independent JPEG Group.

GCC's libraries, libstdc++ and libgcc, are under the GNU General Public License, version 3, with
the GCC Runtime Library Exception. Their source is at https://gcc.gnu.org/releases.html, and what
builds them is at https://github.com/conda-forge/ctng-compilers-feedstock. Where they are files of
their own, their version is the one above, and scripts/elf.py and scripts/wheel_layout.py in
ferry's source make every change to them.
"""


def _records(environment: Path) -> Iterator[dict[str, Any]]:
    for path in sorted((environment / "conda-meta").glob("*.json")):
        yield json.loads(path.read_bytes())


def _packages(
    environment: Path, names: set[str], libraries: Sequence[Path]
) -> Iterator[dict[str, Any]]:
    files = {f"lib/{each.name}" for each in libraries if each.parent == environment / "lib"}
    for record in _records(environment):
        if record["name"] in names or not files.isdisjoint(record["files"]):
            yield record


def _texts(environment: Path, package: dict[str, Any]) -> dict[Path, Path]:
    """Each licence file, by its name in the package."""
    installed = [environment / name for name in package["files"] if "share/licenses/" in name]
    cached = Path(package.get("extracted_package_dir") or environment) / "info" / "licenses"
    return {Path(path.name): path for path in installed} | {
        path.relative_to(cached): path for path in sorted(cached.rglob("*")) if path.is_file()
    }


def _gpl() -> dict[Path, Path]:
    """GCC's packages have only the exception. The licence itself comes with the linker."""
    linker = (each for each in _records(Path(sys.prefix)) if each["name"].startswith("ld_impl"))
    texts = (_texts(Path(sys.prefix), each).get(Path("COPYING3")) for each in linker)
    return {Path("COPYING3"): text for text in texts if text}


def copy_licences(
    environments: Sequence[Path], libraries: Sequence[Path], folder: Path
) -> list[Path]:
    """Returns the files that it wrote."""
    lines = {"onnxruntime": "onnxruntime: MIT\n"} if (folder / "onnxruntime").exists() else {}
    written = [folder / "README.txt"]
    folder.mkdir(parents=True, exist_ok=True)
    for notice in (each for home in environments for each in home.glob(f"{DEBIAN_NOTICES}/*")):
        lines[notice.name] = f"{notice.name}: linked statically\n"
        written.append(folder / notice.name / "copyright")
        written[-1].parent.mkdir(exist_ok=True)
        shutil.copyfile(notice, written[-1])
    names = COMPILED_IN if len(written) > 1 else COMPILED_IN | CODECS
    # A cross build takes its headers from the environment that runs this.
    for environment in dict.fromkeys([*environments, Path(sys.prefix)]):
        for package in _packages(environment, names, libraries):
            name = package["name"]
            if name in lines:
                continue
            lines[name] = f"{name} {package['version']}: {package.get('license')}\n"
            texts = _texts(environment, package)
            if "GCC-exception" in package.get("license", ""):
                texts |= _gpl()
            # Boost's licence asks for no notice beside compiled code.
            if not texts and package.get("license") != "BSL-1.0":
                print(
                    f"warning: {name}'s licence is not in conda's package cache, so it is only "
                    "named; make the environment again before you pass this install on",
                    file=sys.stderr,
                )
            for relative, source in texts.items():
                written.append(folder / name / relative)
                written[-1].parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, written[-1])
    written[0].write_text(PREFACE + "".join(sorted(lines.values())) + NOTICES)
    return written
