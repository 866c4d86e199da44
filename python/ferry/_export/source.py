"""A model, with whatever its origin knows about using it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from .request import Shape


@dataclass
class Source:
    module: torch.nn.Module
    name: str
    """Stands for the model in messages."""

    example: Any = None
    shapes: Sequence[Shape] = ()
    """Of the example's tensors, if the dynamic axes are not just the batch."""
    image_shape: tuple[int, int, int] | None = None
    """Channels, height and width, for an image model that has no example."""
    batch: int | str = "batch"
    """Of an image model that has no example."""
    input_names: Sequence[str] = ()
    wanted_outputs: Sequence[str] = ()
    """If the model returns any of these fields, the others are left out."""

    transform: Any = None
    transform_for: Callable[[Shape], Any] | None = None
    """Makes the transform for other channels, height and width."""
    transform_name: str = ""
    text_recipe: dict[str, Any] | None = None
    labels: list[str] = field(default_factory=list)
    task: str | None = None
    task_origin: str = ""
    meaning: dict[str, Any] = field(default_factory=dict)
    """More that it knows of its outputs, in a recipe's words."""
    answer_index: int | None = None
    """Which of its outputs holds the answer."""
    class_count: int | None = None
    """Of a detector with logits, which may have one more for "no object"."""
    warnings: list[str] = field(default_factory=list)
