"""Whether memory stays flat over many images, and over many sizes of input."""

import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np

import ferry
from bench.folder import generated_photos
from bench.networks import RESNET18, exported
from bench.support import FERRY, output_of, table

IMAGES = 10_000
SIZES = 1_000


def resident_mebibytes(process: int | str) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) / 1024


def checkpoints(total: int) -> tuple[int, ...]:
    """After a tenth, a half, and just before the end, when the process is still there."""
    return total // 10, total // 2, total * 99 // 100


def over_images(cache: Path) -> list[float]:
    photos = generated_photos(cache)
    repeats = IMAGES // len(list(photos.iterdir()))
    command = [FERRY, "run", exported(cache, RESNET18), *[photos] * repeats, "--json"]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        return [
            resident_mebibytes(process.pid)
            for count, _ in enumerate(process.stdout, 1)
            if count in checkpoints(IMAGES)
        ]


def over_sizes(path: str) -> list[float]:
    model = ferry.Model(path)
    sides = range(64, 257)
    sizes = random.Random(0).sample([(h, w) for h in sides for w in sides], SIZES)
    readings = []
    for count, size in enumerate(sizes, 1):
        model.run({"input": np.ones((1, 3, *size), np.float32)})
        if count in checkpoints(SIZES):
            readings.append(resident_mebibytes("self"))
    return readings


def measure(cache: Path) -> dict[str, str]:
    free = exported(cache, RESNET18, free_size=True)
    readings = {
        f"`ferry run`, {IMAGES:,} images": over_images(cache),
        # In a process of its own, which has not loaded PyTorch.
        f"`ferry.Model`, {SIZES:,} sizes from 64x64 to 256x256": json.loads(
            output_of(sys.executable, "-m", "bench.memory", free)
        ),
    }
    rows = [[name, *(f"{size:.0f}" for size in sizes)] for name, sizes in readings.items()]
    return {"memory": table(["Resident MiB", "After 10%", "After 50%", "After 99%"], rows)}


if __name__ == "__main__":
    print(json.dumps(over_sizes(sys.argv[1])))
