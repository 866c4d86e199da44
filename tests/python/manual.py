"""Reads the README and docs/, and makes the files that their examples name."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import detectors
import serving
import text_models
import tiny_models as tiny

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)

TRAINING = """
import torch
from torchvision import transforms

val_transform = transforms.Compose([transforms.Resize((32, 32)), transforms.ToTensor()])

class Net(torch.nn.Sequential):
    def __init__(self):
        nn = torch.nn
        super().__init__(nn.Conv2d(3, 8, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 3))
"""


class Example(NamedTuple):
    page: str
    text: str


def prose(page):
    return FENCE.sub("", page.read_text())


def spans(page):
    """What is between backticks, outside the blocks."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def blocks(*languages):
    return [
        Example(page.name, text)
        for page in PAGES
        for language, text in FENCE.findall(page.read_text())
        if language in languages
    ]


def commands(*languages):
    """The lines that start `ferry`, without their comments."""
    return [
        Example(page, " ".join(line.split()))
        for page, text in blocks(*languages)
        for line in re.findall(r"^(?:\$ )?(ferry \w[^#\n]*)", text.replace("\\\n", ""), re.M)
    ]


def anchors(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def save_classifier(path):
    """Its class is the image's colour, and it has channels to spare."""
    random = np.random.default_rng(0)
    first = np.eye(3, dtype="f")[np.arange(64) % 3, :, None, None] * np.ones((2, 2), "f") / 4
    second = np.eye(64, dtype="f")[:, :, None, None] + random.normal(0, 0.01, (64, 64, 1, 1))
    last = np.eye(3, dtype="f")[np.arange(64) % 3]
    graph = """(float[batch,3,height,width] input) => (float[batch,3] output) {
        a = Conv<strides = [4,4]>(input, first)
        b = Relu(a)
        c = Conv(b, second)
        d = Relu(c)
        e = GlobalAveragePool(d)
        f = Flatten(e)
        output = Gemm(f, last)
    }"""
    recipe = tiny.RECIPE | {"resize": {"rule": "stretch", "width": 32, "height": 32}}
    return tiny.save(path, graph, recipe, first=first, second=second.astype("f"), last=last)


def save_text_model(path):
    random = np.random.default_rng(0)
    graph = """(int64[batch,length] input_ids) => (float[batch,length,32] logits) {
        words = Gather(table, input_ids)
        logits = MatMul(words, weight)
    }"""
    table, weight = (random.standard_normal((rows, 32), "f") for rows in (8000, 32))
    return tiny.save(path, graph, table=table, weight=weight)


def furnish(folder):
    for name in ("net", "model", "resnet18", "resnet50", "simple", "small", "int8"):
        save_classifier(folder / f"{name}.onnx")
    for name in ("bert", "minilm"):
        save_text_model(folder / f"{name}.onnx")
    (folder / "minilm").mkdir()  # Stands for a deployed folder.
    text_models.save_text_model(folder / "minilm" / "model.onnx")
    (folder / "sentences.txt").write_text("the red\nthe blue\n")
    serving.save_detector(folder / "detr.onnx")
    head = {
        "rows": detectors.random_rows(0, 126, 3, 32).T[None].copy(),
        "prototypes": np.ones((1, 32, 16, 24), "f"),
    }
    recipe = detectors.LETTERBOX | {"task": "segment", "labels": tiny.COLOURS}
    detectors.save_constant(folder / "yolov8n-seg.onnx", recipe, head)

    random = np.random.default_rng(0)
    rows = ["file,label"]
    for number in range(48):
        colour = tiny.COLOURS[number % 3]
        pixels = random.integers(0, 100, (24, 32, 3), np.uint8)
        pixels[..., number % 3] += 150
        path = folder / "photos" / colour / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
        rows.append(f"{colour}/{number}.png,{colour}")
    for name in ("val", "calibration", "test"):
        shutil.copytree(folder / "photos", folder / name)
    for name in ("cat.jpg", "street.jpg", "chelsea.png", "coffee.png"):
        Image.fromarray(pixels).save(folder / name)

    (folder / "val.csv").write_text("\n".join(rows))
    (folder / "classes.txt").write_text("\n".join(tiny.COLOURS))
    (folder / "train.py").write_text(TRAINING)
    np.savez(folder / "inputs.npz", input=random.random((1, 3, 32, 32), "f"))
    np.savez(folder / "samples.npz", input_ids=random.integers(0, 100, (16, 12)))
