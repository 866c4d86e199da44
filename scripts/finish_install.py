"""The last step of `cmake --install`: frees the prefix from the environment that built it.

It copies the libraries that ferry needs from there into lib/ferry, with their licences, and points
every run path at them. It prints each file that it adds, relative to the prefix.
"""

import argparse
import subprocess
from collections.abc import Sequence
from pathlib import Path

import elf
from licences import DEBIAN_NOTICES, copy_licences

# A C++ program shares these with ferry, so they keep their names: its own copies load first and
# serve both. Ours let the command run on a system whose own are too old.
CXX_RUNTIME = {"libstdc++.so.6", "libgcc_s.so.1"}


def libraries_needed(binaries: Sequence[Path], environments: Sequence[Path]) -> list[Path]:
    """Those in the environments, direct or not. Any other is taken to be the system's."""
    found: list[Path] = []
    pending = list(binaries)
    while pending:
        for soname in elf.needs(pending.pop()):
            places = (environment / "lib" / soname for environment in environments)
            library = next((place for place in places if place.exists()), None)
            if library and library not in found and not soname.startswith("libferry_"):
                found.append(library)
                pending.append(library)
    return found


def without_webp_encoder(libraries: Sequence[Path], binaries: Sequence[Path]) -> dict[str, Path]:
    """The file to copy for each name. libwebp's decoder alone serves, unless something encodes."""
    files = {library.name: library for library in libraries}
    webp = next((each for each in libraries if each.name.startswith("libwebp.so")), None)
    users = [each for each in [*binaries, *libraries] if each != webp]
    if webp is None or any(b"WebPEncode" in each.read_bytes() for each in users):
        return files
    files[webp.name] = next(webp.parent.glob("libwebpdecoder.so.?"))
    return {name: path for name, path in files.items() if not name.startswith("libsharpyuv")}


def finish_install(
    prefix: Path, files: Sequence[Path], environments: Sequence[Path], nm: str, strip: str
) -> list[Path]:
    notices = prefix / "share" / "ferry" / "licenses"
    if prefix / "bin" / "ferry.dll" in files:
        return copy_licences(environments, [], notices)  # All of it is linked statically.
    lib, private = prefix / "lib", prefix / "lib" / "ferry"
    plugin = lib / "libferry_cpu.so"
    ours = [path for path in files if path.parent != private and elf.is_elf(path)]
    sources = libraries_needed(ours, environments)
    private.mkdir(exist_ok=True)
    originals = without_webp_encoder(sources, ours)
    copies = [private / name for name in originals]
    # Stripping comes first, since it can damage a file that patchelf has laid out anew.
    for source, copy in zip(originals.values(), copies, strict=True):
        subprocess.run([strip, "--strip-unneeded", source, "-o", copy], check=True)
        elf.set_run_path(copy, [private])
    subprocess.run([strip, "--strip-debug", *ours], check=True)
    for binary in ours:
        for unused in {source.name for source in sources} - originals.keys():
            elf.patchelf("--remove-needed", unused, binary)
        is_alone = binary == plugin and "libferry_runtime.so" not in elf.needs(binary)
        elf.set_run_path(binary, [] if is_alone else [lib, private])

    shared = [copy for copy in copies if copy.name in CXX_RUNTIME]
    hidden = elf.make_private([copy for copy in copies if copy not in shared], ours, nm)
    licences = copy_licences(environments, sources, notices)
    return [*shared, *hidden, *licences]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True)
    parser.add_argument("--files", type=Path, nargs="+", required=True, help="what CMake installed")
    parser.add_argument("--environments", type=Path, nargs="*", required=True)
    parser.add_argument("--nm", required=True)
    parser.add_argument("--strip", required=True)
    arguments = parser.parse_args()
    prefix = arguments.prefix.resolve()
    files = [path.resolve() for path in arguments.files]
    marks = ("conda-meta", DEBIAN_NOTICES)
    environments = [e for e in arguments.environments if any((e / m).is_dir() for m in marks)]
    for path in finish_install(prefix, files, environments, arguments.nm, arguments.strip):
        print(path.relative_to(prefix))


if __name__ == "__main__":
    main()
