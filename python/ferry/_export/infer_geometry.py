"""Which windows, resizes, crops and letterboxes put an image where a function does."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np

from ferry import _core

from .network import Array
from .recipe import NoEquivalentError, Recipe, room_for

Run = Callable[[Array], Array]
Size = tuple[int, int]
"""An image's width and height."""

_WIDE, _TALL, _SMALL, _LONG = (2300, 1500), (1100, 1700), (131, 97), (1900, 301)
_ANCHORS = ("center", "top_left", "top_right", "bottom_left", "bottom_right")
_MOST_SIDE = 16384


class Axis(NamedTuple):
    """Along one direction of the tensor. `start` and `end` are places in the image."""

    size: int
    padding: float
    shown: float
    start: float
    end: float

    @property
    def scale(self) -> float:
        return self.shown / (self.end - self.start)


Axes = tuple[Axis, Axis]


def likely_geometries(levels_of: Run, fill: int | str) -> list[Recipe]:
    """Plainest first. `levels_of` gives the function's first channel, in grey levels."""
    measured: dict[Size, Axes] = {}
    for size in (_WIDE, _TALL, _SMALL, _LONG):
        with suppress(NoEquivalentError):  # It may not take a small image.
            measured[size] = _measure(levels_of, size)
    if _WIDE not in measured:
        return []
    # Limits and roundings show only at some sizes.
    shapes: dict[Size, Size] = {}
    for width, height in [
        (4200, 3100),
        *np.random.default_rng(0).integers(40, 1400, (30, 2)).tolist(),
    ]:
        with suppress(NoEquivalentError):
            rows, columns = levels_of(np.zeros((height, width, 3), np.uint8)).shape
            shapes[width, height] = columns, rows
    candidates = [*_of_one_size(measured[_WIDE], fill), *_of_many_sizes(measured, shapes, fill)]
    return [each for each in candidates if _agrees(each, measured, shapes)]


def _measure(levels_of: Run, size: Size) -> Axes:
    def levels_for(plane: Array) -> Array:
        return levels_of(np.broadcast_to(plane, (size[1], size[0], 3)).astype(np.uint8, order="C"))

    shown = levels_for(np.array(255)) - levels_for(np.array(0)) > 127
    axes = []
    for index, length in enumerate(size):
        ramp = np.rint((np.arange(length) + 0.5) * 255 / length)
        made = levels_for(ramp[:, None] if index == 0 else ramp[:, None, None])
        here, there = np.flatnonzero(shown.any(index)), np.flatnonzero(shown.any(1 - index))
        if len(here) < 4:
            raise NoEquivalentError("it shows too little of the image")
        inner = here[len(here) // 10 : len(here) - len(here) // 10]
        line = made.take(there[len(there) // 2], index)[inner] * length / 255
        slope, start = np.polyfit(inner - here[0] + 0.5, line, 1)
        if not slope > 0:
            raise NoEquivalentError("it mirrors or turns the image")
        axes.append(
            Axis(shown.shape[1 - index], int(here[0]), len(here), start, start + slope * len(here))
        )
    return axes[0], axes[1]


def _of_one_size(wide: Axes, fill: int | str) -> Iterator[Recipe]:
    x, y = wide
    frame = {"width": x.size, "height": y.size}
    resized = {"width": round(_WIDE[0] * x.scale), "height": round(_WIDE[1] * y.scale)}
    seen = {"width": round(x.end - x.start), "height": round(y.end - y.start)}
    longest = {"width": round(x.shown), "height": round(x.shown)}
    resizes: list[Recipe | None] = [
        None,
        {"rule": "stretch"} | frame,
        {"rule": "stretch"} | resized,
    ]
    resizes += [
        {"size": resized["height"], "rounding": each} for each in ("torchvision", "nearest")
    ]
    for box, rounding, direction in product(
        (frame, longest), ("torchvision", "down"), ("both", "shrink")
    ):
        resizes.append({"rule": "fit", "rounding": rounding, "direction": direction} | box)
    frames: list[Recipe] = [
        {},
        *({"crop": frame | {"rounding": each}} for each in ("even", "down")),
    ]
    frames += [{"letterbox": frame | {"anchor": each, "fill": fill}} for each in _ANCHORS]
    if any(axis.shown < axis.size for axis in wide):
        frames = frames[3:] + frames[:3]
    for resize, last in product(resizes, frames):
        yield ({"resize": resize} if resize else {}) | last

    rules: list[Recipe] = [
        {"rule": "short_side"},
        {"rule": "long_side", "fill": 0 if fill == "mean" else fill},
        seen,
    ]
    windows = [rule | {"rounding": "down"} for rule in rules]
    windows += [rule | {"anchor": anchor} for rule, anchor in product(rules, _ANCHORS)]
    windows.append(seen | {"anchor": "top_left", "x": round(x.start), "y": round(y.start)})
    for window in windows:
        yield {"window": window}
        yield {"window": window, "resize": {"rule": "stretch"} | frame}
        yield {
            "window": window,
            "resize": {"rule": "stretch"} | dict.fromkeys(frame, resized["height"]),
            "crop": frame,
        }


def _of_many_sizes(
    measured: dict[Size, Axes], shapes: dict[Size, Size], fill: int | str
) -> Iterator[Recipe]:
    if len(set(shapes.values())) < 2:
        return
    multiple = math.gcd(*(side for shape in shapes.values() for side in shape))
    is_padded = any(axis.shown < axis.size for axes in measured.values() for axis in axes)
    endings: list[tuple[Recipe, Recipe]] = [({}, {})]
    if is_padded:
        endings = [
            ({}, {"letterbox": {"stride": multiple, "anchor": each, "fill": fill}})
            for each in _ANCHORS
        ]
    elif multiple > 1:
        endings = [
            ({"multiple": multiple, "multiple_rounding": each}, {})
            for each in ("nearest", "down", "up")
        ]

    def limits(pick: Callable[[float, float], float]) -> list[int]:
        """Before it was rounded to a multiple, a limit may have been any round number nearby."""
        seen = {round(pick(x.shown, y.shown)) for x, y in measured.values()}
        reach = 1 if is_padded else multiple
        near = {
            n
            for side in seen
            for n in range(side - reach, side + reach + 1)
            if reach <= 1 or n % 50 == 0 or n == 1333
        }
        return [*sorted(seen), *sorted(n for n in near - seen if n > 0)]

    rules: list[Recipe] = []
    for rounding, direction in product(
        ("torchvision", "nearest", "down", "detr", "exact"), ("both", "shrink", "enlarge")
    ):
        how = {"rounding": rounding, "direction": direction}
        if rounding != "down":
            caps = [0, *limits(max)] if direction == "both" else [0]
            rules += [
                how | {"size": size, "max_size": cap} for size, cap in product(limits(min), caps)
            ]
        if rounding in ("torchvision", "down", "exact"):
            boxes = [(side, side) for side in limits(max)]
            boxes += [
                (_MOST_SIDE, round(measured[_WIDE][1].shown)),
                (round(measured[_WIDE][0].shown), _MOST_SIDE),
            ]
            rules += [
                how | {"rule": "fit", "width": width, "height": height} for width, height in boxes
            ]
    for rounded, last in endings:
        yield ({"resize": {"rule": "keep"} | rounded} if rounded else {}) | last
    for rule, (rounded, last) in product(rules, endings):
        yield {"resize": rule | rounded} | last


def _agrees(geometry: Recipe, measured: dict[Size, Axes], shapes: dict[Size, Size]) -> bool:
    down, across = room_for(geometry)
    try:
        recipe = _core.Recipe.from_json(json.dumps({"version": 2} | geometry))
        for size in (*measured, *shapes):
            if size != _WIDE and (size[0] < across or size[1] < down):
                continue
            x, y = (Axis(*each) for each in _core.geometry_of(*size, recipe))
            if size in measured and not all(map(_is_near, (x, y), measured[size], size)):
                return False
            if size in shapes and (x.size, y.size) != shapes[size]:
                return False
    except _core.Error:
        return False
    return True


def _is_near(ours: Axis, theirs: Axis, length: int) -> bool:
    slack = 2 / min(theirs.scale, 1) + 0.003 * length
    return (
        ours.size == theirs.size
        and max(abs(ours.padding - theirs.padding), abs(ours.shown - theirs.shown)) <= 1.5
        and max(abs(ours.start - theirs.start), abs(ours.end - theirs.end)) <= slack
    )
