"""Runs the benchmarks and writes their figures into docs/performance.md and the README."""

import argparse
import os
import re
from collections.abc import Callable
from pathlib import Path

from bench import (
    deploy,
    doctor,
    folder,
    frames,
    inference,
    memory,
    native,
    ncnn_conversion,
    neon,
    optimize,
    prune,
    quantize,
    serve,
    simplify,
    start,
    texts,
    threads,
    windows,
)
from bench.support import ROOT, machine

PAGES = (ROOT / "docs" / "performance.md", ROOT / "README.md")


def paste(section: str, text: str) -> None:
    """Replaces what stands between the section's two markers, in a line or as a block."""
    pattern = re.compile(rf"(<!-- {section} -->)(\n?).*?(<!-- end -->)", re.DOTALL)
    for path in PAGES:
        page = path.read_text()
        if found := pattern.search(page):
            body = f"\n{text.strip()}\n\n{machine()}\n" if found[2] else text
            path.write_text(page[: found.end(1)] + body + page[found.start(3) :])
            return
    raise SystemExit(f"no page has a place marked <!-- {section} -->")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    benchmarks: dict[str, Callable[[Path], dict[str, str]]] = {
        "inference": lambda cache: inference.measure(cache, arguments.only),
        "folder": lambda cache: folder.measure(cache, arguments.photos),
        "frames": frames.measure,
        "texts": texts.measure,
        "memory": memory.measure,
        "native": native.measure,
        "start": start.measure,
        "threads": threads.measure,
        "neon": neon.measure,
        "windows": windows.measure,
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
    parser.add_argument(
        "--only",
        type=lambda text: text.split(","),
        default=[],
        metavar="PATTERN,...",
        help="the inference contests to run, as in resnet18,vit,'*-int8' (all)",
    )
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
