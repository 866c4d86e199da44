"""A recipe as a dict in the shape of its JSON (docs/recipe.md), and a transform read as one."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ferry._pictures import recipe_json

from .network import Array
from .request import Shape

Recipe = dict[str, Any]


class NoEquivalentError(Exception):
    """A transform does something that a recipe cannot."""


@dataclass
class Reading:
    """What a transform seems to do, and a way to see what it really does to a PIL image."""

    apply: Callable[[Any], Array]
    recipe: Recipe = field(default_factory=lambda: {"version": 1, "scale": 1.0})
    unknown_steps: list[str] = field(default_factory=list)
    """Left out of the recipe. They are harmless if the two still agree."""
    random_steps: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)


def canonical(recipe: Recipe) -> Recipe:
    checked: Recipe = json.loads(recipe_json(recipe))
    return checked


def shape_of(recipe: Recipe) -> Shape:
    """The shape of a batch of pictures that went through the recipe."""
    resize = recipe.get("resize") or {}
    frame = recipe.get("crop") or recipe.get("letterbox")
    frame = frame or (resize if resize.get("rule") == "stretch" else None)
    sides = (frame["height"], frame["width"]) if frame else ("height", "width")
    channels = 1 if recipe.get("color") == "grey" else 3
    is_planar = recipe.get("layout", "nchw") == "nchw"
    return ("batch", channels, *sides) if is_planar else ("batch", *sides, channels)
