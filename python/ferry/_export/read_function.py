"""Calls albumentations' transforms and plain functions, whichever way they take an image."""

import random
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .errors import require, summary
from .network import Array
from .read_compose import AUGMENTING
from .recipe import NoEquivalentError, Reading
from .recipe_check import sample_image

Call = Callable[[Any], Any]


def read_function(transform: Any) -> Reading:
    is_albumentations = any(
        kind.__module__.startswith("albumentations") for kind in type(transform).__mro__
    )
    calls: list[Call] = []

    def apply(sample: Any) -> Array:
        if not calls:
            calls.append(_way_to_call(transform, is_albumentations, reading))
        made = _as_array(calls[0](sample))
        if made.ndim == 3 and made.shape[2] in (1, 3) and made.shape[0] not in (1, 3):
            reading.may_be_channels_last = True
            return made.transpose(2, 0, 1)
        return made[None] if made.ndim == 2 else made

    reading = Reading(apply, is_opaque=True)
    if is_albumentations:
        reading.random_steps += _random_steps(transform)
    return reading


def refuse_if_random(run: Callable[[], Array]) -> None:
    """A step that is seldom taken still draws a number each time."""

    def states() -> tuple[Any, ...]:
        legacy: Any = np.random.get_state()
        return random.getstate(), legacy[1].tobytes(), legacy[2], torch.get_rng_state().tolist()

    before, first = states(), run()
    if states() != before or not all(np.array_equal(first, run(), True) for _ in range(4)):
        raise NoEquivalentError("it is random, as in a transform for training")


def _random_steps(step: Any) -> Iterator[str]:
    name = type(step).__name__
    chance = getattr(step, "p", 1)
    if chance > 0 and (
        chance < 1 or name.startswith(("OneOf", "SomeOf")) or any(w in name for w in AUGMENTING)
    ):
        yield name
    elif chance > 0:
        for part in getattr(step, "transforms", ()):
            yield from _random_steps(part)


def _way_to_call(transform: Any, is_albumentations: bool, reading: Reading) -> Call:
    if is_albumentations:
        return lambda sample: transform(image=np.array(sample))
    sample = require("PIL.Image").fromarray(sample_image(1200, 1600))

    def on_array(sample: Any) -> Any:
        return transform(np.array(sample))

    def on_tensor(sample: Any) -> Any:
        return transform(torch.tensor(np.atleast_3d(np.array(sample))).permute(2, 0, 1))

    def on_file(sample: Any) -> Any:
        with tempfile.TemporaryDirectory(prefix="ferry-") as folder:
            sample.save(path := Path(folder, "sample.png"), compress_level=0)
            return transform(str(path))

    faults = []
    for call in (transform, on_array, on_file, on_tensor):
        try:
            made = _as_array(call(sample))
        except Exception as error:
            faults.append(summary(error))
            continue
        if made.ndim in (2, 3):
            return _in_its_channel_order(transform, reading) if call is on_array else call
        faults.append(f"it gives an array of shape {list(made.shape)}")
    raise NoEquivalentError(f"it fails on a PIL image ({faults[0]}), an array, a path and a tensor")


def _in_its_channel_order(function: Any, reading: Reading) -> Call:
    """An array does not say whether it is RGB, or BGR from cv2.imread."""
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    names = getattr(code, "co_names", ())
    if any(name.startswith("COLOR_BGR2") for name in names):
        return lambda sample: function(np.array(sample.convert("RGB"))[..., ::-1].copy())
    if not any(name.startswith("COLOR_RGB2") for name in names):
        reading.assumes_rgb = True
    return lambda sample: function(np.array(sample))


def _as_array(made: Any) -> Array:
    if isinstance(made, Mapping):
        made = made.get("image", made.get("pixel_values"))
    elif isinstance(made, tuple):
        made = made[0]
    array = np.asarray(made)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"it gives {type(made).__name__}, and no array")
    return array[0] if array.ndim == 4 and len(array) == 1 else array
