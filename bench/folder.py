"""`ferry run` on a folder of photos, beside a loop over OpenCV and ONNX Runtime."""

import json
import random
import statistics
import sys
import time
from pathlib import Path

import ferry
from bench.networks import RESNET18, exported
from bench.support import FERRY, ROOT, output_of, table

ROUNDS = 5


def generated_photos(cache: Path) -> Path:
    """250 JPEG files of ImageNet's usual size, cut from scikit-image's photos."""
    import skimage.data
    from PIL import Image

    folder = cache / "photos"
    folder.mkdir(exist_ok=True)
    sources = [skimage.data.chelsea(), skimage.data.coffee(), skimage.data.astronaut()]
    chance = random.Random(0)
    for number in range(250):
        photo = Image.fromarray(sources[number % len(sources)])
        box = (chance.randrange(100), chance.randrange(75), photo.width, photo.height)
        photo.resize((500, 375), box=box).save(folder / f"{number:03}.jpg", quality=92)
    return folder


def against_timm(model: Path, photos: list[Path]) -> tuple[list[int], float]:
    """timm's own answers, and how far ferry's tensors are from timm's at most."""
    import timm
    import torch
    from PIL import Image

    net = timm.create_model(RESNET18.removeprefix("timm:"), pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
    recipe = ferry.Model(model).recipe
    assert recipe is not None
    answers, distance = [], 0.0
    for photo in photos:
        tensor = transform(Image.open(photo).convert("RGB"))[None]
        distance = max(distance, float(abs(ferry.preprocess(photo, recipe) - tensor.numpy()).max()))
        with torch.no_grad():
            answers.append(int(net(tensor).argmax()))
    return answers, distance


def measure(cache: Path, folder: Path | None) -> dict[str, str]:
    model = exported(cache, RESNET18)
    folder = folder or generated_photos(cache)
    if (folder / "test").is_dir():
        folder /= "test"
    photos = sorted(folder.iterdir())
    expected, distance = against_timm(model, photos)

    our_times, their_times = [], []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        lines = output_of(FERRY, "run", model, folder, "--json", "--top", 1).splitlines()
        our_times.append(time.perf_counter() - start)
        loop = json.loads(output_of(sys.executable, ROOT / "bench/opencv_loop.py", model, folder))
        their_times.append(loop["seconds"])

    def speed(times: list[float]) -> str:
        return f"{statistics.median(b / a for a, b in zip(times, their_times, strict=True)):.2f}x"

    def row(name: str, times: list[float], answers: list[int]) -> list[str]:
        same = sum(a == b for a, b in zip(answers, expected, strict=True))
        rate = len(photos) / statistics.median(times)
        return [name, f"{rate:.1f}", f"**{speed(times)}**", f"{same} of {len(photos)}"]

    rows = [
        row("OpenCV and ORT in a loop", their_times, loop["answers"]),
        row("`ferry run`", our_times, [json.loads(line)["top"][0]["class"] for line in lines]),
    ]
    header = ["", "Images a second", "Speed", "timm's top-1 answer"]
    note = f"ferry's input tensors differ from timm's by at most {distance:.1g}."
    return {"folder": f"{table(header, rows)}\n\n{note}", "folder-speed": speed(our_times)}
