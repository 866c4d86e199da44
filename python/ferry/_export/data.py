"""Reads --data: pictures, NumPy files, and ONNX's test_data_set_N folders."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import onnx
from onnx import numpy_helper

from ferry._core import Error, list_folder, preprocess

from .errors import refuse, summary
from .journal import Journal
from .network import Array
from .recipe import Recipe
from .report import format_shape
from .signature import Input

MOST_SAMPLES = 32
_ARRAYS = {".npy", ".npz"}
_TEST_SET = "test_data_set_"

T = TypeVar("T")


@dataclass(frozen=True)
class Sample:
    title: str
    arrays: list[Array]


def read_data(
    paths: Sequence[Path], inputs: Sequence[Input], recipe: Recipe | None, journal: Journal
) -> list[Sample]:
    """At most MOST_SAMPLES, spread evenly over what there is."""
    items = _spread([item for path in paths for item in _items(path)], MOST_SAMPLES)
    samples: list[Sample] = []
    for item in items:
        if item.is_dir() or item.suffix.lower() in _ARRAYS:
            arrays = _in_order(item, _read_arrays(item), inputs)
        elif recipe is None or len(inputs) != 1:
            refuse(
                f"{item}: pictures need a model with one input and a recipe; "
                "give --transform or --recipe, or give the data as .npy or .npz"
            )
        else:
            try:
                picture = preprocess(item, json.dumps(recipe))
            except Error as error:
                journal.warn(f"left out of the check: {error}")
                continue
            batch = inputs[0].shape[0]
            arrays = [picture.repeat(batch, 0) if isinstance(batch, int) else picture]
        samples += _split(item, arrays, inputs, MOST_SAMPLES // len(items))
    if paths and not samples:
        refuse(f"--data: nothing could be read: {journal.warnings[-1]}")
    return samples


def _spread(items: Sequence[T], most: int) -> list[T]:
    count = min(len(items), most)
    return [items[index * len(items) // count] for index in range(count)]


def _items(path: Path) -> list[Path]:
    if not path.is_dir() or any(path.glob("input_0.pb")):
        return [path]
    return sorted(path.glob(f"{_TEST_SET}*")) or list_folder(path)


def _read_arrays(path: Path) -> dict[str, Array]:
    try:
        if path.is_dir():
            count = len(list(path.glob("input_*.pb")))
            tensors = [onnx.load_tensor(path / f"input_{index}.pb") for index in range(count)]
            return {t.name or f"arr_{n}": numpy_helper.to_array(t) for n, t in enumerate(tensors)}
        content = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(content, np.ndarray):
            return {"arr_0": content}
        with content:
            return dict(content)
    except Exception as error:
        refuse(f"{path}: cannot be read as tensors: {summary(error)}")


def _in_order(path: Path, arrays: dict[str, Array], inputs: Sequence[Input]) -> list[Array]:
    names = [each.name for each in inputs]
    if set(names) <= set(arrays):
        return [arrays[name] for name in names]
    is_ordered = len(names) == 1 or path.is_dir() or "arr_0" in arrays
    if len(arrays) != len(names) or not is_ordered:
        refuse(
            f"{path}: holds {', '.join(arrays) or 'nothing'}, but the model's inputs are "
            f"{', '.join(names)}; save them with np.savez under those names"
        )
    return list(arrays.values())


def _split(path: Path, arrays: list[Array], inputs: Sequence[Input], most: int) -> Iterator[Sample]:
    """Cuts a stack of samples into the batches that the model takes."""
    arrays = [
        array[None] if array.ndim + 1 == len(each.shape) else array
        for array, each in zip(arrays, inputs, strict=True)
    ]
    lead = inputs[0].shape[:1]
    rows = len(arrays[0]) if arrays[0].ndim else 1
    step = 1 if lead == ("batch",) else lead[0] if lead and isinstance(lead[0], int) else rows
    for start in _spread(range(0, max(rows - step + 1, 1), max(step, 1)), most):
        cut = []
        for array, each in zip(arrays, inputs, strict=True):
            is_stacked = lead and array.ndim and each.shape[:1] == lead
            part = array[start : start + step] if is_stacked else array
            fits = part.ndim == len(each.shape) and all(
                size > 0 if isinstance(axis, str) else size == axis
                for axis, size in zip(each.shape, part.shape, strict=True)
            )
            if not fits or part.dtype.kind != each.example.dtype.kind:
                refuse(f"{path}: gives {array.dtype} {format_shape(array.shape)}, but {each}")
            cut.append(np.array(part, each.example.dtype, order="C"))
        yield Sample(f"{path}, row {start}" if rows > step else str(path), cut)
