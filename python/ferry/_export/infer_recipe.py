"""Finds the recipe of code that cannot be read, from what it does to sample images.

Flat colours give the channel order, the scale, the mean and the std. Ramps show which part of an
image lands where. Of the geometries that agree with that, noise picks one, and the filter.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product

import numpy as np

from ferry import _core

from .infer_geometry import Run, likely_geometries
from .network import Array
from .read_function import refuse_if_random
from .recipe import NoEquivalentError, Reading, Recipe, room_for
from .recipe_check import sample_image

_Choice = tuple[Recipe, Recipe]
"""A geometry and a method of resizing."""

_METHODS: list[Recipe] = [
    *({"filter": each} for each in ("bilinear", "bicubic", "nearest", "area", "lanczos")),
    *(
        {"filter": each, "arithmetic": "opencv"}
        for each in ("bilinear", "nearest", "area", "bicubic", "lanczos")
    ),
    {"filter": "nearest", "arithmetic": "torch"},
    *(
        {"filter": each, "arithmetic": arithmetic, "antialias": antialias}
        for arithmetic in ("torch", "torch_float")
        for each in ("bilinear", "bicubic")
        for antialias in (True, False)
    ),
]


def infer_recipe(reading: Reading, *, is_grey: bool) -> Recipe:
    """The closest one. It has yet to be checked."""
    run = partial(reading.run, is_grey=is_grey)
    refuse_if_random(partial(run, sample_image(413, 610)))
    values, fill, in_levels = _values(run)
    geometries = likely_geometries(lambda pixels: in_levels(run(pixels)), fill)
    if not geometries:
        raise NoEquivalentError("it resizes, crops or pads in a way that no recipe does")
    return _closest(run, values, geometries)


def _values(run: Run) -> tuple[Recipe, int | str, Callable[[Array], Array]]:
    """With the padding's level, and a function that gives a tensor's first channel in levels."""
    colours = ((0, 0, 0), (255, 255, 255), (255, 0, 0))
    black, white, red = (run(np.full((1500, 2300, 3), c, np.uint8)).astype(float) for c in colours)
    contrast = (white - black)[0]
    if black.ndim != 3 or len(black) not in (1, 3) or not contrast.max() > 0:
        raise NoEquivalentError("its values do not rise with the pixels' in a straight line")
    inside = np.argwhere(contrast > 0.5 * contrast.max())
    middle, edge = inside.mean(0).astype(int), np.unravel_index(contrast.argmin(), contrast.shape)
    low, high, reddish = (each[:, middle[0], middle[1]] for each in (black, white, red))
    slope = (high - low) / 255
    redness = (reddish - low) / (high - low)
    color = (
        "grey"
        if len(low) == 1
        else "rgb"
        if redness[0] > 0.9
        else "bgr"
        if redness[2] > 0.9
        else "grey3"
    )

    forms: list[Recipe] = [
        {
            "scale": scale,
            "mean": _tidy(-low / slope * scale, 255 * scale),
            "std": _tidy(scale / slope, 0),
        }
        for scale in (1 / 255, 1.0)
    ]
    plainest = min(
        forms,
        key=lambda form: len(str([form["mean"], form["std"]])) + 9 * (max(form["std"]) < 0.01),
    )
    padding = black[:, edge[0], edge[1]]
    levels = (padding - low) / slope
    is_level = np.abs(levels - round(levels[0])).max() < 0.01 and 0 <= round(levels[0]) <= 255
    fill = round(levels[0]) if is_level else "mean" if not padding.any() else 0
    return (
        {"version": 2, "color": color} | plainest,
        fill,
        lambda made: (made[0] - low[0]) / slope[0],
    )


def _tidy(numbers: Array, magnitude: float) -> list[float]:
    """The shortest decimals that float32 cannot tell from them."""

    def shortest(number: float) -> float:
        near = 2e-6 * (magnitude or abs(number))
        return next(n for digits in range(30) if abs((n := round(number, digits)) - number) <= near)

    return [shortest(float(number)) + 0.0 for number in numbers]


def _closest(run: Run, values: Recipe, geometries: list[Recipe]) -> Recipe:
    down, across = (max(side) for side in zip(*map(room_for, geometries), strict=True))

    def sample(height: int, width: int) -> tuple[Array, Array]:
        pixels = sample_image(height + down, width + across)
        return pixels, run(pixels)

    samples = [sample(413, 610), sample(529, 350), sample(150, 203)]

    def error_of(choice: _Choice, enough: float = np.inf) -> float:
        text = json.dumps(_joined(values, *choice))
        total = 0.0
        for pixels, theirs in samples:
            try:
                ours = _core.preprocess(pixels, text)[0]
            except _core.Error:
                return np.inf
            if ours.shape != theirs.shape:
                return np.inf
            total += float(np.abs(ours - theirs).mean())
            if total >= enough:
                break
        return total

    def better(best: _Choice, others: Iterable[_Choice]) -> _Choice:
        """Of two that are as close, the earlier is the plainer."""
        least = error_of(best)
        for choice in others:
            enough = 0.98 * least - 1e-6
            if enough > 0 and (error := error_of(choice, enough)) < enough:
                best, least = choice, error
        return best

    best = geometries[0], _METHODS[0]
    # The wrong filter can favour a neighbouring size, so each is looked for more than once.
    for _ in range(4):
        before = best
        best = better(best, product(geometries, [best[1]]))
        best = better(best, product([best[0]], _METHODS))
        best = better(best, product(_neighbours(best[0]), [best[1]]))
        if best is before:
            break
    # Two ways to round a side or a margin agree on most images. Another size tells them apart.
    tie = 1.02 * error_of(best) + 1e-6
    for rival in [*_roundings(best[0]), *geometries]:
        is_as_close = error_of((rival, best[1]), tie) < tie
        if is_as_close and (size := _where_they_differ(best[0], rival, down, across)):
            samples.append(sample(*size))
            best = better(best, [(rival, best[1])])
            tie = 1.02 * error_of(best) + 1e-6
    return _joined(values, *best)


def _joined(values: Recipe, geometry: Recipe, method: Recipe) -> Recipe:
    resize = geometry.get("resize")
    return values | geometry | ({"resize": resize | method} if resize else {})


def _where_they_differ(a: Recipe, b: Recipe, down: int, across: int) -> tuple[int, int] | None:
    first, second = (_core.Recipe.from_json(json.dumps({"version": 2} | each)) for each in (a, b))
    for height, width in np.random.default_rng(0).integers(30, 700, (2000, 2)).tolist():
        size = width + across, height + down
        if _core.geometry_of(*size, first) != _core.geometry_of(*size, second):
            return height, width
    return None


def _roundings(geometry: Recipe) -> Iterator[Recipe]:
    choices = {"window": ("even", "down"), "crop": ("even", "down")}
    options = [
        [
            {step: fields | {"rounding": each}}
            for each in choices.get(step, ("torchvision", "nearest", "down"))
        ]
        for step, fields in geometry.items()
        if "rounding" in fields
    ]
    for changes in product(*options):
        yield geometry | {step: fields for change in changes for step, fields in change.items()}


def _neighbours(geometry: Recipe) -> Iterator[Recipe]:
    """The ramps give sizes and places only to a pixel or two."""
    groups = (["size"], ["width"], ["height"], ["width", "height"], ["x"], ["y"])
    for step in ("window", "resize"):
        fields = geometry.get(step, {})
        for keys in (group for group in groups if fields.keys() >= set(group)):
            for change in (-1, 1, -2, 2):
                yield geometry | {step: fields | {key: fields[key] + change for key in keys}}
