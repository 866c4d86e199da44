"""A recipe as a dict in the shape of its JSON (docs/recipe.md), and a transform read as one."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ferry import _core
from ferry._images import recipe_json

from .errors import require, summary
from .network import Array
from .request import Shape

Recipe = dict[str, Any]


class NoEquivalentError(Exception):
    """A transform does something that a recipe cannot."""


@dataclass
class Reading:
    """What a transform seems to do, and a way to see what it really does to a PIL image."""

    apply: Callable[[Any], Array]
    recipe: Recipe = field(default_factory=lambda: {"version": 2, "scale": 1.0})
    unknown_steps: list[str] = field(default_factory=list)
    """Left out of the recipe. They are harmless if the two still agree."""
    random_steps: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    is_opaque: bool = False
    """Its steps could not be read, so `recipe` says nothing."""
    assumes_rgb: bool = False
    """It takes only arrays, and nothing shows that they are RGB."""
    may_be_channels_last: bool = False
    """It gives the channels last, and `apply` puts them first."""

    def run(self, pixels: Array, *, is_grey: bool = False) -> Array:
        """On RGB pixels. A model of one channel may have had a data set of grey images."""
        image = require("PIL.Image").fromarray(pixels)
        for mode in ("RGB", "L") if is_grey else ("RGB",):
            try:
                made = self.apply(image.convert(mode))
            except NoEquivalentError:
                raise
            except Exception as error:
                if mode == "L" or not is_grey:
                    raise NoEquivalentError(f"it fails on a PIL image: {summary(error)}") from error
                continue
            if made.shape[:1] == (1,):
                break
        return made


def canonical(recipe: Recipe) -> Recipe:
    checked: Recipe = json.loads(recipe_json(recipe))
    return checked


def as_dict(recipe: _core.Recipe | None) -> Recipe | None:
    return json.loads(recipe.to_json()) if recipe else None


def room_for(recipe: Recipe) -> tuple[int, int]:
    """The height and width of the smallest image that the recipe can cut without padding."""
    frame = recipe.get("window") or (None if recipe.get("resize") else recipe.get("crop")) or {}
    if frame.get("rule") == "padded":
        return 0, 0
    return frame.get("y", 0) + frame.get("height", 0), frame.get("x", 0) + frame.get("width", 0)


def shape_of(recipe: Recipe) -> Shape:
    """The shape of a batch of images that went through the recipe."""
    text = _core.Recipe.from_json(json.dumps(recipe))
    # Wide and tall, small and large.
    sizes = [_core.geometry_of(*size, text) for size in ((64, 48), (1500, 2000), (4000, 500))]
    widths, heights = ({axes[index][0] for axes in sizes} for index in (0, 1))
    sides = [
        each.pop() if len(each) == 1 else word
        for each, word in ((heights, "height"), (widths, "width"))
    ]
    channels = 1 if recipe.get("color") == "grey" else 3
    is_planar = recipe.get("layout", "nchw") == "nchw"
    return ("batch", channels, *sides) if is_planar else ("batch", *sides, channels)
