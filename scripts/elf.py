"""Gives shared libraries names of their own, so that another copy can live in the same process."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Symbol:
    name: str
    version: str
    kind: str  # As nm prints it.

    @property
    def is_import(self) -> bool:
        return self.kind in "Uwv"

    @property
    def is_version(self) -> bool:
        return self.kind == "A"


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def patchelf(*arguments: str | Path) -> str:
    folders = [str(Path(sys.executable).parent), *os.get_exec_path()]
    program = shutil.which("patchelf", path=os.pathsep.join(folders))
    if program is None:
        sys.exit(f"patchelf is missing; run: {sys.executable} -m pip install 'patchelf>=0.18'")
    return subprocess.check_output([program, *arguments], text=True)


def needs(binary: Path) -> list[str]:
    return patchelf("--print-needed", binary).splitlines()


def symbols(binary: Path, nm: str) -> list[Symbol]:
    listing = subprocess.check_output([nm, "--dynamic", "--portability", binary], text=True)
    found = []
    for line in listing.splitlines():
        word, kind = line.split()[:2]
        name, _, version = word.partition("@")
        found.append(Symbol(name, version.lstrip("@"), kind))
    return found


def set_run_path(binary: Path, folders: Iterable[Path]) -> None:
    """The folders are found from the binary's own place, and before LD_LIBRARY_PATH."""
    entries = [str("$ORIGIN" / Path(os.path.relpath(each, binary.parent))) for each in folders]
    if entries:
        patchelf("--force-rpath", "--set-rpath", ":".join(entries), binary)
    else:
        patchelf("--remove-rpath", binary)


def private_name(soname: str) -> str:
    return "libferry-" + soname.removeprefix("lib")


def make_private(libraries: Sequence[Path], users: Sequence[Path], nm: str) -> list[Path]:
    """Renames each library and every symbol that it defines, and returns the new files.

    A library's file must be named by its soname. A new soname alone is not enough: the loader binds
    a symbol to the first library in the process that has it, which may be the user's libjpeg or
    protobuf of another version.
    """
    tables = {binary: symbols(binary, nm) for binary in [*libraries, *users]}
    defined = [each for library in libraries for each in tables[library] if not each.is_import]
    own_versions = {"", *(each.name for each in defined if each.is_version)}
    from_the_system = {
        each.name for table in tables.values() for each in table if each.version not in own_versions
    }
    renamed = {each.name for each in defined if not each.is_version} - from_the_system
    sonames = {library.name for library in libraries}

    def rewrite(binary: Path) -> None:
        options = ["--set-soname", private_name(binary.name)] if binary in libraries else []
        for soname in sorted(sonames.intersection(needs(binary))):
            options += ["--replace-needed", soname, private_name(soname)]
        if options:
            patchelf(*options, binary)
        if names := renamed.intersection(each.name for each in tables[binary]):
            with tempfile.NamedTemporaryFile("w") as pairs:
                # With a suffix, debuggers can still demangle the name.
                pairs.writelines(f"{name} {name}.ferry\n" for name in names)
                pairs.flush()
                patchelf("--rename-dynamic-symbols", pairs.name, binary)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(rewrite, tables))
    return [each.replace(each.with_name(private_name(each.name))) for each in libraries]
