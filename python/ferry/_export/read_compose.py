"""Reads torchvision's transforms, v1 and v2, and timm's, which are built from them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from .network import Array
from .recipe import Reading

_TO_SCALED_TENSOR = {"ToTensor", "MaybeToTensor"}
_TO_BYTE_TENSOR = {"PILToTensor", "MaybePILToTensor", "ToImage"}
_RETYPING = {"ConvertImageDtype", "ToDtype"}
_WITHOUT_EFFECT = {"Identity", "ToPureTensor", "RGB", "ToPILImage"}
_PRESETS = {"ImageClassification", "SemanticSegmentation", "ObjectDetection"}
AUGMENTING = ("Rand", "Augment", "AugMix", "Jitter", "Elastic", "GaussianBlur", "GaussianNoise")
_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "area"}


def read_compose(transform: Any) -> Reading:
    steps = list(_flattened(transform))
    names = [_library_name(step) for step in steps]
    converts = not (_TO_SCALED_TENSOR | _TO_BYTE_TENSOR | _PRESETS).isdisjoint(names)
    # A pipeline with no step that makes a tensor is one for decode_image's.
    takes_tensor = names[:1] == ["ToPILImage"] or (
        not converts and not (_RETYPING | {"Normalize"}).isdisjoint(names)
    )

    def apply(image: Any) -> Array:
        if takes_tensor:
            image = torch.tensor(np.atleast_3d(np.array(image))).permute(2, 0, 1)
        return np.asarray(transform(image))

    reader = _Reader(Reading(apply), "bytes" if takes_tensor else "image")
    for step, name in zip(steps, names, strict=True):
        reader.read(step, name)
    return reader.reading


def is_from_library(transform: Any) -> bool:
    """A module of the user's own is a function like any other."""
    return _library_name(transform) not in ("", "Module")


def filter_name(interpolation: Any) -> str:
    """From an InterpolationMode, or one of Pillow's numbers."""
    value = getattr(interpolation, "value", interpolation)
    return "area" if value == "box" else _FILTERS.get(value, str(value))


def _flattened(transform: Any) -> Iterator[Any]:
    if _library_name(transform) in ("Compose", "Sequential"):
        for step in getattr(transform, "transforms", transform):
            yield from _flattened(step)
    else:
        yield transform


def _library_name(step: Any) -> str:
    """The name of the library's class that the step is, or derives from."""
    for kind in type(step).__mro__:
        if kind.__module__.partition(".")[0] in ("torch", "torchvision", "timm"):
            return kind.__name__
    return ""


class _Reader:
    def __init__(self, reading: Reading, form: str) -> None:
        self.reading = reading
        self.recipe = reading.recipe
        self.form = form
        """What the next step gets: a PIL "image", or a tensor of "bytes" or "floats"."""

    def read(self, step: Any, name: str) -> None:
        own_name = getattr(step, "__name__", type(step).__name__)
        if any(word in own_name for word in AUGMENTING):
            self.reading.random_steps.append(own_name)
        elif not self._read_known(step, name):
            self.reading.unknown_steps.append(own_name)

    def _read_known(self, step: Any, name: str) -> bool:
        if name in _PRESETS:
            self._preset(step)
        elif name == "Resize" and "resize" not in self.recipe:
            if "crop" in self.recipe and "window" not in self.recipe:
                self.recipe["window"] = self.recipe.pop("crop")
            is_v2 = ".v2." in type(step).__module__
            self._resize(step.size, step.interpolation, step.max_size, step.antialias, is_v2)
        elif name == "CenterCrop" and "crop" not in self.recipe:
            self._crop(step.size)
        elif name == "Pad" and self.recipe.keys().isdisjoint(["window", "resize", "crop"]):
            self._pad(step.padding, step.fill)
        elif name in _TO_SCALED_TENSOR or name in _RETYPING:
            if self.form != "floats" and getattr(step, "scale", True):
                self.recipe["scale"] = 1 / 255
            self.form = "floats"
        elif name in _TO_BYTE_TENSOR:
            self.form = "bytes" if self.form == "image" else self.form
        elif name == "Normalize" and "mean" not in self.recipe:
            self._normalize(step.mean, step.std)
        elif name == "Grayscale":
            self.recipe["color"] = "grey" if step.num_output_channels == 1 else "grey3"
        elif name == "ToPILImage":
            self.form = "image"
        else:
            return name in _WITHOUT_EFFECT
        return True

    def _preset(self, preset: Any) -> None:
        """What torchvision's `weights.transforms()` returns."""
        if getattr(preset, "resize_size", None):
            self._resize(preset.resize_size, preset.interpolation, None, preset.antialias, False)
        if hasattr(preset, "crop_size"):
            self._crop(preset.crop_size)
        if hasattr(preset, "mean"):
            self._normalize(preset.mean, preset.std)
        self.recipe["scale"] = 1 / 255
        self.form = "floats"

    def _resize(
        self, size: Any, interpolation: Any, max_size: int | None, antialias: Any, is_v2: bool
    ) -> None:
        sides = [] if size is None else [int(side) for side in np.ravel(size)]
        resize: dict[str, Any] = {"filter": filter_name(interpolation)}
        if len(sides) == 2:
            resize |= {"rule": "stretch", "height": sides[0], "width": sides[1]}
        elif sides:
            resize |= {"rule": "short_side", "size": sides[0], "max_size": max_size}
        else:
            resize |= {"rule": "fit", "height": max_size, "width": max_size}
        if self.form != "image":
            resize["arithmetic"] = "torch" if is_v2 and self.form == "bytes" else "torch_float"
            resize["antialias"] = bool(antialias)
        self.recipe["resize"] = resize

    def _pad(self, padding: Any, fill: Any) -> None:
        """The check finds a fill that is no grey level, and a mode that is not constant."""
        left, top, right, bottom = map(int, np.resize(padding, 4))
        level = fill[0] if isinstance(fill, list | tuple) else fill
        self.recipe["window"] = {
            "rule": "padded",
            "width": left + right,
            "height": top + bottom,
            "anchor": "top_left",
            "x": -left,
            "y": -top,
            "fill": level if isinstance(level, int) else 0,
        }

    def _crop(self, size: Any) -> None:
        sides = np.ravel(size)
        self.recipe["crop"] = {"height": int(sides[0]), "width": int(sides[-1])}

    def _normalize(self, mean: Any, std: Any) -> None:
        for key, values in (("mean", mean), ("std", std)):
            # Through text, so that float32's 0.485 is not stored as 0.48500001430511475.
            numbers = [float(str(number)) for number in np.asarray(values).ravel()]
            self.recipe[key] = numbers if len(numbers) > 1 else numbers[0]
