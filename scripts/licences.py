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
    "libjpeg-turbo",
    "libpng",
    "libzlib",
    "nanobind",
    "nlohmann_json",
    "utfcpp",
    "yaml",
}

# Where a folder of unpacked Debian packages, which are linked statically, has their licences.
DEBIAN_NOTICES = "licenses-of-debian"

PREFACE = """\
ferry holds code of these packages. Each one's licence is in the folder of its name.
Their libraries' names and symbols were changed after they were built, and nothing else.

"""


def _packages(environment: Path, libraries: Sequence[Path]) -> Iterator[dict[str, Any]]:
    files = {f"lib/{each.name}" for each in libraries if each.parent == environment / "lib"}
    for path in sorted((environment / "conda-meta").glob("*.json")):
        record = json.loads(path.read_bytes())
        if record["name"] in COMPILED_IN or not files.isdisjoint(record["files"]):
            yield record


def _texts(environment: Path, package: dict[str, Any]) -> dict[Path, Path]:
    """Each licence file, by its name in the package."""
    installed = [environment / name for name in package["files"] if "share/licenses/" in name]
    cached = Path(package.get("extracted_package_dir") or environment) / "info" / "licenses"
    return {Path(path.name): path for path in installed} | {
        path.relative_to(cached): path for path in sorted(cached.rglob("*")) if path.is_file()
    }


def copy_licences(
    environments: Sequence[Path], libraries: Sequence[Path], folder: Path
) -> list[Path]:
    """Returns the files that it wrote."""
    lines = {"onnxruntime": "onnxruntime: MIT\n"} if (folder / "onnxruntime").exists() else {}
    written = [folder / "README.txt"]
    folder.mkdir(parents=True, exist_ok=True)
    for notice in (each for home in environments for each in home.glob(f"{DEBIAN_NOTICES}/*")):
        lines[notice.name] = f"{notice.name}: as Debian builds it\n"
        written.append(folder / notice.name / "copyright")
        written[-1].parent.mkdir(exist_ok=True)
        shutil.copyfile(notice, written[-1])
    # A cross build takes its headers from the environment that runs this.
    for environment in dict.fromkeys([*environments, Path(sys.prefix)]):
        for package in _packages(environment, libraries):
            name = package["name"]
            if name in lines:
                continue
            lines[name] = f"{name} {package['version']}: {package.get('license')}\n"
            texts = _texts(environment, package)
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
    written[0].write_text(PREFACE + "".join(sorted(lines.values())))
    return written
