"""ferry beside ONNX Runtime, OpenVINO, XNNPACK, ncnn and MNN, one model at a time.

Each contest's figures are kept in the cache, so that some can be run again without the rest.
"""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

from bench.chart import draw_chart
from bench.entries import Entries
from bench.inference_tables import Standings
from bench.networks import MINILM, TUNED, ZOO_TUNED, ZOO_UNTUNED, Network
from bench.race import Entry, race
from bench.support import ROOT, cpu_flags, machine

CHART = ROOT / "docs" / "speed.svg"
QUANTIZED = ("resnet18", "resnet50", "mobilenet3", "efficientnet", "vit", "bert")
HALVED = ("resnet50", "vit")
VERSION = 1  # Of the file of figures.


def _race(entries: Callable[[Network], list[Entry]], network: Network) -> list[dict[str, Any]]:
    return [asdict(result) for result in race(entries(network))]


def _contests(cache: Path, entries: Entries) -> dict[str, Callable[[], Any]]:
    contests: dict[str, Callable[[], Any]] = {}
    for network in TUNED:
        name = network.name
        contests[name] = partial(_race, entries.fp32, network)
        if name in QUANTIZED:
            contests[f"{name}-int8"] = partial(_race, entries.int8, network)
        if name in HALVED and "avx512_bf16" in cpu_flags():
            contests[f"{name}-bf16"] = partial(_race, entries.bf16, network)
    contests["minilm-int8"] = partial(_race, entries.int8, MINILM)
    for network in (*ZOO_TUNED, *ZOO_UNTUNED):
        contests[network.name] = partial(_race, entries.against_ort, network)
    return contests | {"saturation-int8": entries.saturating}


def measure(cache: Path, only: Sequence[str]) -> dict[str, str]:
    """`only` holds patterns for the contests to run. With none, all are."""
    entries = Entries(cache)
    contests = _contests(cache, entries)
    for pattern in only:
        if not any(fnmatch(name, pattern) for name in contests):
            raise SystemExit(f"--only {pattern} matches none of {', '.join(contests)}")
    chosen = [name for name in contests if any(fnmatch(name, each) for each in only or ["*"])]

    store = cache / "inference" / "figures.json"
    setting = {"version": VERSION, "machine": machine(), "peers": entries.versions()}
    kept = json.loads(store.read_text()) if store.exists() else {}
    figures = kept["figures"] if only and kept.get("setting") == setting else {}
    for name in chosen:
        print(f"timing {name}", file=sys.stderr)
        figures[name] = contests[name]()
        store.write_text(json.dumps({"setting": setting, "figures": figures}, indent=1))

    standings = Standings(figures, entries.versions())
    if missing := [name for name in contests if name not in figures]:
        print("\n\n".join(standings.tables().values()))
        print(f"\nThe docs are left alone until these have run too: {', '.join(missing)}")
        return {}
    CHART.write_text(draw_chart(standings.panels()))
    return standings.tables() | {"headline": standings.headline()}
