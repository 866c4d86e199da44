"""Compares a recipe, as ferry's C++ runs it, with the transform that it stands for."""

import json

import numpy as np

from ferry._core import preprocess

from .network import Array
from .recipe import NoEquivalentError, Reading, Recipe, room_for
from .report import format_shape

# Wide, tall, small and long, with odd margins, so that a wrong rule or rounding shows.
_SAMPLE_SIZES = ((375, 501), (467, 322), (97, 131), (113, 301))
# In grey levels. Pillow's pixels are reproduced exactly, and other libraries' nearly.
_EXACT, _NEAR = 0.01, 2.01


def compare_with_transform(recipe: Recipe, reading: Reading, *, is_inferred: bool = False) -> float:
    """The largest difference in grey levels, if that is small enough."""
    is_grey = recipe["color"] == "grey"
    is_exact = (recipe.get("resize") or {}).get("arithmetic", "pillow") == "pillow"
    limit = _EXACT if is_exact and not recipe["color"].startswith("grey") else _NEAR
    per_level = abs(recipe["scale"]) / np.abs(recipe["std"]).max()
    largest = 0.0
    # Code that cuts with slices is not made for images that are smaller than the cut.
    down, across = room_for(recipe)
    own = _many_sizes() if is_inferred else _SAMPLE_SIZES
    sizes = {(height + down, width + across) for height, width in own}
    planar = recipe | {"layout": "nchw"} if reading.may_be_channels_last else recipe
    for height, width in sorted(sizes.union(() if is_inferred else _SAMPLE_SIZES), reverse=True):
        pixels = sample_image(height, width)
        ours = preprocess(pixels, json.dumps(planar))[0]
        theirs = reading.run(pixels, is_grey=is_grey)
        if theirs.shape != ours.shape or theirs.dtype.kind not in "fiu":
            raise NoEquivalentError(
                f"from a {width}x{height} image it makes {theirs.dtype} "
                f"{format_shape(theirs.shape)}, and the recipe {format_shape(ours.shape)}"
            )
        levels = float(np.abs(ours.astype(float) - theirs).max() / per_level)
        if not levels <= limit:
            raise NoEquivalentError(
                f"on a {width}x{height} image it differs from the recipe "
                f"by up to {levels:.1f} grey levels"
            )
        largest = max(largest, levels)
    return largest


def _many_sizes() -> list[tuple[int, int]]:
    """Heights and widths, the last of them smaller than any model's input."""
    sizes = np.random.default_rng(2).integers(100, 600, (20, 2))
    return [*((int(height), int(width)) for height, width in sizes), (45, 38)]


def sample_image(height: int, width: int) -> Array:
    """Gradients that differ between channels and sides, under noise that tells filters apart."""
    y, x = np.meshgrid(np.linspace(0, 1, height), np.linspace(0, 1, width), indexing="ij")
    smooth = np.stack([x, y, 0.5 + 0.5 * np.sin(9 * x + 5 * y)], axis=-1)
    noise = np.random.default_rng(0).uniform(size=smooth.shape)
    return np.asarray(16 + 184 * smooth + 40 * noise, np.uint8)
