"""Reads --data, with the reader that the other commands use."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ferry import _core

from .errors import refuse
from .journal import Journal
from .network import Array
from .recipe import Recipe
from .signature import Input

MOST_SAMPLES = 32


@dataclass(frozen=True)
class Sample:
    title: str
    arrays: list[Array]


def read_data(
    paths: Sequence[Path], inputs: Sequence[Input], recipe: Recipe | None, journal: Journal
) -> list[Sample]:
    """At most MOST_SAMPLES, spread evenly over what there is."""
    if not paths:
        return []
    described = [
        (
            each.name,
            each.example,
            [-1 if isinstance(axis, str) else axis for axis in each.shape],
            [axis if isinstance(axis, str) else "" for axis in each.shape],
        )
        for each in inputs
    ]
    text = json.dumps(recipe) if recipe else None
    samples, problems = _core.read_data(paths, described, text, MOST_SAMPLES)
    for problem in problems:
        journal.warn(f"left out of the check: {os.fsdecode(problem)}")
    if not samples:
        refuse(f"--data: nothing could be read: {os.fsdecode(problems[-1])}")
    # Copies, since the model may write to its inputs.
    return [Sample(os.fsdecode(title), list(map(np.array, arrays))) for title, arrays in samples]
