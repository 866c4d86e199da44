"""Reads a Hugging Face image processor."""

from typing import Any

import numpy as np

from .read_compose import filter_name
from .recipe import Reading


def is_processor(transform: Any) -> bool:
    return any(kind.__name__ == "ImageProcessingMixin" for kind in type(transform).__mro__)


def read_processor(processor: Any) -> Reading:
    reading = Reading(
        lambda image: np.asarray(processor(image, return_tensors="pt")["pixel_values"][0])
    )
    recipe = reading.recipe

    def setting(name: str) -> Any:
        return getattr(processor, name, None)

    if setting("do_resize"):
        _read_resize(processor, reading)
    if setting("do_center_crop") and "crop" not in recipe:
        size = _sizes(processor.crop_size)
        recipe["crop"] = {"height": size["height"], "width": size["width"], "rounding": "down"}
    if setting("do_rescale"):
        recipe["scale"] = processor.rescale_factor
    if setting("do_normalize"):
        recipe["mean"] = np.asarray(processor.image_mean).tolist()
        recipe["std"] = np.asarray(processor.image_std).tolist()
    if setting("do_flip_channel_order"):
        recipe["color"] = "bgr"
    return reading


def _sizes(size: Any) -> dict[str, int]:
    if isinstance(size, int):
        return {"height": size, "width": size}
    fields = size if isinstance(size, dict) else vars(size)
    return {key: value for key, value in fields.items() if value}


def _read_resize(processor: Any, reading: Reading) -> None:
    size = _sizes(processor.size)
    short = size.get("shortest_edge")
    kept = getattr(processor, "crop_pct", None)
    resize: dict[str, Any]
    if short and kept:
        # ConvNeXt's processor, which the ResNets use too, crops below 384 and stretches from there.
        if short < 384:
            resize = {"rule": "short_side", "size": int(short / kept)}
            reading.recipe["crop"] = {"height": short, "width": short, "rounding": "down"}
        else:
            resize = {"rule": "stretch", "height": short, "width": short}
    elif short:
        resize = {"rule": "short_side", "size": short, "max_size": size.get("longest_edge")}
        if resize["max_size"]:
            resize["rounding"] = "detr"
    elif "height" in size:
        resize = {"rule": "stretch", "height": size["height"], "width": size["width"]}
    else:
        reading.unknown_steps.append(f"resizing to {size}")
        return

    resize["filter"] = filter_name(2 if processor.resample is None else processor.resample)
    bases = {kind.__name__ for kind in type(processor).__mro__}
    if bases & {"TorchvisionBackend", "BaseImageProcessorFast"} and resize["filter"] != "lanczos":
        resize |= {"arithmetic": "torch", "antialias": True}
    reading.recipe["resize"] = resize
