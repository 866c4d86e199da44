"""The runtime for Windows under wine, against Linux's and against Microsoft's ONNX Runtime."""

import json
import os
from pathlib import Path
from statistics import median

from bench.networks import TUNED
from bench.support import FERRY, ROOT, output_of, table

EXE = ROOT / "build" / "share" / "ferry" / "runtimes" / "windows" / "bin" / "ferry.exe"
ROUNDS = 9


def milliseconds(model: Path, *program: object) -> dict[str, float]:
    command = ["bench", os.path.relpath(model), "--provider", "ferry,cpu", "--seconds", 1, "--json"]
    results = json.loads(output_of(*program, *command))["results"]
    return {each["provider"]: each["p50_ms"] for each in results}


def measure(cache: Path) -> dict[str, str]:
    rows = []
    for network in (each for each in TUNED if each.title in ("ResNet-18", "MobileNetV3-L")):
        model = network.fixed(cache)
        rounds = [
            (milliseconds(model, FERRY), milliseconds(model, "wine", EXE)) for _ in range(ROUNDS)
        ]
        time = median(wine["ferry"] for _, wine in rounds)
        over_linux = median(wine["ferry"] / linux["ferry"] for linux, wine in rounds)
        speed = median(wine["cpu"] / wine["ferry"] for _, wine in rounds)
        rows.append([network.title, f"{time:.1f}", f"{over_linux:.2f}", f"**{speed:.2f}x**"])
    header = ["Model", "ms", "Time over Linux's", "Speed over Microsoft's ORT"]
    return {"windows": table(header, rows)}
