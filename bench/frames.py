"""A 1080p NV12 frame to a tensor, beside OpenCV's cvtColor, resize and blobFromImage."""

import statistics
import timeit
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import ferry
from bench.support import table

WIDTH, HEIGHT = 1920, 1080
SIZES = [(224, 224), (640, 360), (1280, 720)]
ROUNDS = 40


def compare(planes: Any, width: int, height: int) -> list[str]:
    resize = {"rule": "stretch", "width": width, "height": height, "arithmetic": "opencv"}

    def theirs() -> Any:
        small = cv2.resize(cv2.cvtColor(planes, cv2.COLOR_YUV2RGB_NV12), (width, height))
        return cv2.dnn.blobFromImage(small, 1 / 255)

    def ours() -> Any:
        frame = ferry.Frame(planes, WIDTH, HEIGHT, "nv12", "bt601")
        return ferry.preprocess(frame, {"version": 2, "resize": resize})

    rounds = [
        [timeit.timeit(each, number=10) * 100 for each in (theirs, ours)] for _ in range(ROUNDS)
    ]
    before, after = map(statistics.median, zip(*rounds, strict=True))
    levels = 255 * np.abs(ours() - theirs()).max()
    return [
        f"{width}x{height}",
        f"{before:.2f}",
        f"{after:.2f}",
        f"**{before / after:.2f}x**",
        f"{levels:.0f}",
    ]


def measure(_: Path) -> dict[str, str]:
    planes = np.random.default_rng(0).integers(0, 256, (HEIGHT * 3 // 2, WIDTH), np.uint8)
    header = ["Tensor", "OpenCV, ms", "ferry, ms", "Speed", "Largest difference, levels"]
    return {"frames": table(header, [compare(planes, *size) for size in SIZES])}
