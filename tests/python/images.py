"""Images and recipes that several test files use."""

import io
import json
from pathlib import Path

import numpy as np
from PIL import Image

from ferry import _core

DATA = Path(__file__).resolve().parents[1] / "data" / "pictures"
MEAN = [0.485, 0.456, 0.406]
STD = [0.229, 0.224, 0.225]


def noise(width, height, channels=3, dtype=np.uint8):
    random = np.random.default_rng([width, height, channels])
    return random.integers(0, np.iinfo(dtype).max, (height, width, channels), dtype, endpoint=True)


def encode(image, format, **options):
    if isinstance(image, np.ndarray):
        image = Image.fromarray(image)
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def exif(orientation):
    tags = Image.Exif()
    tags[0x112] = orientation
    return tags


def preprocess(picture, **fields):
    return _core.preprocess(picture, json.dumps({"version": 1, **fields}))


def pixels_of(picture, **fields):
    """The recipe's geometry alone, as an image."""
    return preprocess(picture, scale=1, layout="nhwc", element_type="uint8", **fields)[0]
