"""What a detector or a segmentation model finds, in the pixels of the image that it was given."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Box: TypeAlias = tuple[float, float, float, float]
Point: TypeAlias = tuple[float, float]


@dataclass(frozen=True)
class Detection:
    """A class's number and name, its score, and its box as x0, y0, x1, y1."""

    index: int
    label: str
    score: float
    box: Box
    _mask: tuple[int, int, NDArray[np.uint8]] | None = field(repr=False, compare=False)
    _size: tuple[int, int] = field(repr=False, compare=False)

    @property
    def mask(self) -> NDArray[np.bool_] | None:
        """Of the image's shape, (height, width), if the model gives masks. Made on each use."""
        if self._mask is None:
            return None
        x, y, pixels = self._mask
        mask = np.zeros(self._size, bool)
        mask[y : y + pixels.shape[0], x : x + pixels.shape[1]] = pixels
        return mask


@dataclass(frozen=True)
class Pose:
    """An object, with x, y and a score for each of its keypoints."""

    index: int
    label: str
    score: float
    box: Box
    keypoints: list[tuple[float, float, float]]


@dataclass(frozen=True)
class OrientedDetection:
    """An object in a rectangle that is turned clockwise about its centre, by `angle` radians."""

    index: int
    label: str
    score: float
    center: Point
    size: Point
    angle: float
    corners: list[Point]


@dataclass(frozen=True)
class Segment:
    """The pixels of one class, connected or not: their number, and the box around them."""

    index: int
    label: str
    pixels: int
    box: Box


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Each pixel's class, or -1 for none, and the classes that are present, largest first."""

    classes: NDArray[np.int16] = field(repr=False)
    segments: list[Segment]
