"""Images and recipes, in the forms that Python programs hold them."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ferry import _core

if TYPE_CHECKING:
    from PIL.Image import Image

FilePath: TypeAlias = str | PathLike[str]
FileBytes: TypeAlias = bytes | bytearray | memoryview
ImageSource: TypeAlias = (
    "FilePath | FileBytes | NDArray[np.uint8] | NDArray[np.uint16] | WithAlpha | Frame | Image"
)
RecipeSource: TypeAlias = Mapping[str, Any] | FilePath
Task: TypeAlias = Literal[
    "classify", "multilabel", "regress", "embed", "detect", "segment", "pose", "obb", "raw"
]


@dataclass(frozen=True, eq=False)
class WithAlpha:
    """Pixels of shape (height, width, 4) whose fourth channel is alpha, and not padding."""

    rgba: NDArray[np.uint8] | NDArray[np.uint16]


@dataclass(frozen=True, eq=False)
class Frame:
    """A camera's frame, which is read where it lies.

    Args:
        data: Its bytes, in any contiguous buffer or array.
        width: In pixels.
        height: Likewise.
        format: "nv12", "nv21", "i420", "yuyv", "bgrx", "gray12le" or another of docs/images.md.
        matrix: For YUV: "bt601", "bt709", "bt601_full" or "bt709_full".
        stride: Bytes from one row to the next; 0 if the rows have no gaps.
    """

    data: FileBytes | NDArray[Any]
    width: int
    height: int
    format: str
    matrix: str | None = None
    stride: int = 0

    def __post_init__(self) -> None:
        if self.stride < 0 or not memoryview(self.data).c_contiguous:  # type: ignore[arg-type]
            raise _core.Error(
                "a Frame takes its whole contiguous buffer, and a stride of 0 or more"
            )

    @property
    def _frame_format(self) -> str:
        return ",".join(filter(None, (self.format, f"{self.width}x{self.height}", self.matrix)))

    @property
    def _bytes(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.data, np.uint8)


def read_image(source: FilePath | FileBytes, recipe: RecipeSource | None = None) -> NDArray[Any]:
    """Decodes a file, or a file's bytes, to RGB pixels of shape (height, width, 3).

    The image is as a person sees it, or else as `recipe` says that it was in training. It is
    uint8, or uint16 if the file has 16 bits and the recipe a depth.
    """
    if not isinstance(source, str | PathLike | FileBytes):
        raise _core.Error(f"expected a path or a file's bytes, got {type(source).__name__}")
    file = source if isinstance(source, str | PathLike) else bytes(source)
    return _core.read_image(file, None if recipe is None else recipe_json(recipe))


def preprocess(picture: ImageSource, recipe: RecipeSource) -> NDArray[Any]:
    """The array that a model with this recipe is fed for the image, as a batch of one.

    `recipe` is a dict such as `Model.recipe`, a preset's name, or a JSON file's path.
    """
    text = recipe_json(recipe)
    return _core.preprocess(plain_image(picture, json.loads(text)), text)


def recipe_of(recipe: RecipeSource | None) -> _core.Recipe | None:
    return None if recipe is None else _required(recipe)


def meaning_of(
    task: str | None, head: str | None = None, answer: str | None = None, scores: str | None = None
) -> _core.Meaning:
    return _core.Meaning(task or "", head or "", scores or "", answer or "")


def recipe_json(recipe: RecipeSource | None) -> str:
    return _required(recipe).to_json()


def _required(recipe: RecipeSource | None) -> _core.Recipe:
    if isinstance(recipe, Mapping):
        fields = dict(recipe)
        if not str(fields.get("tokenizer", "{")).lstrip().startswith("{"):
            fields["tokenizer"] = Path(fields["tokenizer"]).read_text("utf-8-sig")
        return _core.Recipe.from_json(json.dumps(fields))
    if isinstance(recipe, str | PathLike):
        return _core.Recipe.load(recipe)
    raise _core.Error(f"a recipe is a dict, a preset's name or a JSON file's path, got {recipe!r}")


def plain_image(picture: Any, recipe: Mapping[str, Any]) -> Any:
    """The image as a path, bytes or an array."""
    if isinstance(picture, bytearray | memoryview):
        return bytes(picture)
    # Whoever holds a PIL image has imported PIL, so ferry need not depend on it.
    pillow = sys.modules.get("PIL.Image")
    if pillow is not None and isinstance(picture, pillow.Image):
        return _pixels_of(picture, upright=recipe.get("orientation", "exif") == "exif")
    return picture


def _pixels_of(image: Image, *, upright: bool) -> NDArray[Any] | WithAlpha:
    """Gives the pixels that the image's file would. Alpha is kept, for the recipe to deal with."""
    from PIL import ExifTags, ImageOps

    if upright and image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        return np.asarray(image)
    if image.mode in ("I", "F"):
        raise _core.Error(
            f"a PIL image of mode {image.mode} has no fixed range; scale it to 8 bits first"
        )
    mode = "RGBA" if image.has_transparency_data else "RGB"
    pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    return WithAlpha(pixels) if mode == "RGBA" else pixels
