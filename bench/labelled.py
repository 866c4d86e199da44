"""The labelled photos that `--photos` names: calibration/, test/ and labels.csv."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ferry


def is_labelled(photos: Path) -> bool:
    return all((photos / name).exists() for name in ("calibration", "test", "labels.csv"))


def held_out(photos: Path, model: Path) -> tuple[list[NDArray[Any]], NDArray[Any]]:
    """The test photos as the model takes them, and their class numbers."""
    with (photos / "labels.csv").open() as file:
        classes = {Path(row[0]).name: row[1] for row in csv.reader(file)}
    images = sorted((photos / "test").iterdir())
    recipe = ferry.Model(model).recipe
    assert recipe is not None
    batches = [ferry.preprocess(image, recipe) for image in images]
    return batches, np.array([int(classes[image.name]) for image in images])
