"""Runs the benchmarks and writes their tables into docs/performance.md."""

import argparse
import os
import re
from collections.abc import Callable
from pathlib import Path

from bench import (
    deploy,
    doctor,
    folder,
    inference,
    memory,
    ncnn_conversion,
    neon,
    optimize,
    prune,
    quantize,
    serve,
    simplify,
)
from bench.support import ROOT, machine

PAGE = ROOT / "docs" / "performance.md"


def paste(section: str, table: str) -> None:
    """Replaces what stands between the section's two markers."""
    pattern = re.compile(rf"(<!-- {section} -->\n).*?(<!-- end -->)", re.DOTALL)
    page, count = pattern.subn(
        lambda found: f"{found[1]}{table.strip()}\n\n{machine()}\n{found[2]}", PAGE.read_text()
    )
    if count != 1:
        raise SystemExit(f"{PAGE} has no place marked <!-- {section} -->")
    PAGE.write_text(page)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    benchmarks: dict[str, Callable[[Path], dict[str, str]]] = {
        "inference": inference.measure,
        "folder": lambda cache: folder.measure(cache, arguments.photos),
        "memory": memory.measure,
        "neon": neon.measure,
        "simplify": simplify.measure,
        "optimize": optimize.measure,
        "quantize": lambda cache: quantize.measure(cache, arguments.photos),
        "prune": lambda cache: prune.measure(cache, arguments.photos),
        "ncnn": lambda cache: ncnn_conversion.measure(cache, arguments.photos),
        "deploy": lambda cache: deploy.measure(cache, arguments.photos),
        "doctor": doctor.measure,
        "serve": serve.measure,
    }
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(benchmarks)}")
    parser.add_argument("--photos", type=Path, help="a folder of JPEG photos (generated ones)")
    parser.add_argument("--cache", type=Path, default=ROOT / "build" / "bench", help="for models")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(benchmarks):
        parser.error(f"there is no benchmark named {', '.join(sorted(unknown))}")

    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    arguments.cache.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or benchmarks:
        for section, table in benchmarks[name](arguments.cache.resolve()).items():
            print(f"\n{table}\n", flush=True)
            paste(section, table)


main()
