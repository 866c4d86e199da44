"""A folder that runs a model on another machine."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Literal

from ferry import _core
from ferry._arguments import Shapes, shape_arguments
from ferry._pictures import FilePath, RecipeSource, recipe_of
from ferry._report import Report


@dataclass(frozen=True)
class BundleReport(Report):
    """The fields are those of `ferry bundle --json`."""

    folder: str
    target: str
    onnxruntime: str
    glibc: str
    system_libraries: list[str]
    model_bytes: int
    runtime_bytes: int
    ferry_bytes: int
    samples: int
    tested: bool
    warnings: list[str]


def bundle(
    model: FilePath,
    folder: FilePath,
    *,
    target: Literal["aarch64", "x86_64"],
    runtime: FilePath | None = None,
    ort_library: FilePath | None = None,
    minimal: bool = False,
    data: FilePath | Sequence[FilePath] = (),
    shapes: Shapes | None = None,
    recipe: RecipeSource | None = None,
) -> BundleReport:
    """Writes a folder that runs the model on a machine with nothing installed but glibc.

    Args:
        model: The ONNX file.
        folder: Where to write. An earlier bundle there is replaced.
        target: The CPU of the machine that will run it.
        runtime: The .zip or folder that `./dev build --target` wrote; else the one left in place.
        ort_library: Another libonnxruntime.so. The provider libraries beside it come along.
        minimal: Also write model.ort, and what a reduced build of ONNX Runtime needs.
        data: The self-test's inputs, as `--data` takes them. Else they are generated.
        shapes: Sizes for generated inputs, as in `{"image": [1, 3, 224, 224]}`.
        recipe: To store in the bundle's model, in place of its own.
    """
    encoded, text = _core.bundle(
        model,
        folder,
        target,
        runtime,
        ort_library,
        minimal,
        [data] if isinstance(data, str | PathLike) else list(data),
        shape_arguments(shapes),
        recipe_of(recipe),
    )
    return BundleReport(**json.loads(encoded), _text=text)
