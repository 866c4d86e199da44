"""`ferry deploy` on ResNet-50 with unlabelled photos: its time, its memory and what it keeps."""

import json
import shutil
from pathlib import Path

from bench.folder import generated_photos
from bench.networks import exported
from bench.support import FERRY, metered, table

RESNET50 = "timm:resnet50.a1_in1k"
PHOTOS = 83


def linked(photos: list[Path], folder: Path, copies: int) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for copy in range(copies):
        for number, photo in enumerate(photos):
            (folder / f"{number:04}-{copy}{photo.suffix}").symlink_to(photo.resolve())
    return folder


def deployed(title: str, source: object, data: Path, output: Path) -> list[str]:
    """A row of the table. The memory is that of the larger process: ferry, or Python under it."""
    command = [FERRY, "deploy", source, "-o", output, "--data", data, "--json"]
    result = metered(command)
    if result.returncode != 0:
        raise SystemExit(f"ferry deploy failed on {source}:\n{result.stderr[-2000:]}")
    seconds, peak_bytes = map(float, result.stdout.split())
    report = json.loads((output / "report.json").read_text())

    def best(precision: str) -> str:
        speeds = [
            each["speedup"] for each in report["candidates"] if each["precision"] == precision
        ]
        return f"{max(speeds):.2f}x" if speeds else "none"

    drops = [each["accuracy"]["top1"]["expected_drop"] for each in report["candidates"]]
    return [
        title,
        f"{seconds:.0f}",
        f"{peak_bytes / 2**20:.0f}",
        best("fp32"),
        best("int8"),
        f"{max(drops):.2f}",
        f"**{report['precision']} on {report['provider']}**",
    ]


def measure(cache: Path, folder: Path | None) -> dict[str, str]:
    folder = folder or generated_photos(cache)
    photos = sorted(f for f in folder.rglob("*") if f.suffix.lower() in (".jpg", ".jpeg", ".png"))
    photos = photos[:PHOTOS]
    work = cache / "deploy"
    few, many = linked(photos, work / "few", 1), linked(photos, work / "many", 10)
    # PyTorch's memory could hide a growth in ferry's, so the second pair starts from the file.
    model = exported(cache, RESNET50)
    rows = [
        deployed(f"timm, {len(photos)} images", RESNET50, few, work / "out"),
        deployed(f"ONNX, {len(photos)} images", model, few, work / "out"),
        deployed(f"ONNX, {10 * len(photos)} images", model, many, work / "out"),
    ]
    header = ["From", "Time, s", "Peak MiB", "fp32 speed", "int8 speed", "Expected drop", "Kept"]
    return {"deploy": table(header, rows)}
