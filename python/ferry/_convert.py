"""From ONNX to ncnn, checked by running the result."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ferry import _core
from ferry._arguments import Data, Shapes, shape_arguments, split_data
from ferry._pictures import FilePath, RecipeSource, recipe_of
from ferry._report import CheckedReport


@dataclass(frozen=True)
class Blob:
    onnx_name: str
    name: str
    shape: list[int]
    is_integer: bool


@dataclass(frozen=True)
class ConvertReport(CheckedReport):
    """The fields are those of `ferry convert --json`."""

    files: list[str]
    bytes: int
    inputs: list[Blob]
    outputs: list[Blob]
    layers: dict[str, int]
    int8_layers: int
    changed_scales: int
    phone_check: dict[str, Any]
    float32_layers: list[str]
    allows_fp16_arithmetic: bool
    warnings: list[str]


def convert(
    model: FilePath,
    prefix: FilePath,
    *,
    to: Literal["ncnn"] = "ncnn",
    shapes: Shapes | None = None,
    outputs: Sequence[str] = (),
    fp16: bool = False,
    data: Data | Sequence[Data] = (),
    recipe: RecipeSource | None = None,
    min_snr_db: float | None = None,
    threads: int = 0,
    force: bool = False,
) -> ConvertReport:
    """Writes PREFIX.param, PREFIX.bin and PREFIX.h, once ncnn has given the model's answers.

    Args:
        model: The ONNX file.
        prefix: The path of the three files, without an extension.
        to: The format.
        shapes: New shapes for inputs, as in `{"image": [1, 3, "height", "width"]}`.
        outputs: The values to cut the graph at, in place of its outputs.
        fp16: Whether to store the weights as 16-bit floats.
        data: What to check on, in place of generated inputs: paths, or dicts of arrays by input.
        recipe: For the header and for pictures, in place of the model's own.
        min_snr_db: The least signal to error that passes, in place of the precision's.
        threads: For the check. 0 is one for each CPU that the process may use.
        force: Whether to write a result that could not be checked.
    """
    paths, samples = split_data(data)
    encoded, text = _core.convert(
        model,
        prefix,
        to,
        shape_arguments(shapes),
        [outputs] if isinstance(outputs, str) else list(outputs),
        bool(fp16),
        paths,
        samples,
        recipe_of(recipe),
        min_snr_db,
        threads,
        bool(force),
    )
    fields = json.loads(encoded)
    for side in ("inputs", "outputs"):
        fields[side] = [Blob(**blob) for blob in fields[side]]
    return ConvertReport(**fields, _text=text)
