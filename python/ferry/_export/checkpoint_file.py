"""Reads the weights out of a checkpoint, without running any of its pickled code."""

import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from ferry._core import Error

from .errors import refuse, require, summary

Weights = Mapping[str, Any]
"""A state_dict, which may have modules' extra state, and the attribute `_metadata`."""


def read_weights(path: Path) -> dict[str, Weights]:
    """Every state_dict in the file, by the keys that lead to it, as in "ema/state_dict".

    Averaged weights that cannot be read are there as an empty one.
    """
    kind = file_kind(path)
    if kind in ("torchscript", "pt2"):
        refuse(f"{path}: is a whole program, not a checkpoint; give it as the model to export")
    try:
        if kind == "safetensors":
            content = require("safetensors.torch").load_file(path)
        else:
            content = _unpickle(path)
    except Exception as error:
        refuse(f"{path}: is damaged, cut off, or not a checkpoint ({summary(error)})")

    found = _find_weights(content)
    if not any(found.values()):
        if isinstance(content, _Inert) or (
            isinstance(content, Mapping) and isinstance(content.get("model"), _Inert)
        ):
            refuse(
                f"{path}: holds a pickled object, whose code ferry does not run; if you trust it, "
                "load it in Python and save its weights with torch.save(model.state_dict(), FILE)"
            )
        refuse(f"{path}: holds no weights; save them with torch.save(model.state_dict(), FILE)")
    return found


def file_kind(path: Path) -> str:
    """Tells "torchscript", "pt2", "safetensors", "pickle" and "unknown" apart by content."""
    try:
        with path.open("rb") as file:
            start = file.read(64)
        names = []
        if start.startswith(b"PK"):
            with zipfile.ZipFile(path) as archive:
                names = [Path(name).name for name in archive.namelist()]
    except OSError as error:
        refuse(f"{path}: cannot be read: {error.strerror}")
    except zipfile.BadZipFile:
        refuse(f"{path}: is damaged or cut off; copy or download it again")
    if not start:
        refuse(f"{path}: is empty")
    if start.startswith(b"version https://git-lfs"):
        refuse(f"{path}: is a git-LFS pointer, not the file itself; run `git lfs pull`")
    if "constants.pkl" in names:
        return "torchscript"
    if "archive_format" in names or "serialized_exported_program.json" in names:
        return "pt2"
    if start[8:9] == b"{":
        return "safetensors"
    return "pickle" if names or start.startswith(b"\x80") else "unknown"


def refuse_to_replace_weights(output: Path) -> None:
    """The model's own code may load a checkpoint that the export is not told of."""
    try:
        kind = file_kind(output)
    except Error:
        return
    if kind != "unknown":
        refuse(f"{output}: holds PyTorch weights, which would be lost; name another file")


def _find_weights(content: Any, place: str = "", depth: int = 0) -> dict[str, Weights]:
    """Every dict of tensors, by where it lies."""
    if isinstance(content, list | tuple):
        content = {
            str(index): each for index, each in enumerate(content[:32]) if isinstance(each, Mapping)
        }
    if not isinstance(content, Mapping) or depth > 3:
        return {}
    found: dict[str, Weights] = {}
    for key, value in content.items():
        if (
            isinstance(key, str)
            and not key.startswith(("optim", "callbacks"))
            and not key.endswith("_extra_state")
        ):
            inner = f"{place}/{key}".lstrip("/")
            found |= _find_weights(value, inner, depth + 1) or (
                {inner: {}} if _is_hidden_average(key, value) else {}
            )
    # A wrapper may keep a tensor or two, such as the best loss, beside the weights.
    has_weights = all(isinstance(key, str) for key in content) and any(
        isinstance(value, torch.Tensor) and value.ndim for value in content.values()
    )
    return ({place: content} if has_weights else {}) | found


def _is_hidden_average(key: str, value: Any) -> bool:
    """Averaged weights in a pickled module, or in a list with no names, as torch_ema's."""
    is_named_so = not {"ema", "swa", "shadow"}.isdisjoint(re.split("[^a-z]", key.lower()))
    is_list = isinstance(value, list) and any(isinstance(each, torch.Tensor) for each in value)
    return is_named_so and (is_list or isinstance(value, _Inert))


def _unpickle(path: Path) -> Any:
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        # PyTorch gives up at the first object that it does not know. Ours steps over them.
        reader = SimpleNamespace(
            __name__=__name__,
            Unpickler=_InertUnpickler,
            load=lambda file, **options: _InertUnpickler(file, **options).load(),
        )
        return torch.load(path, map_location="cpu", weights_only=False, pickle_module=reader)


class _Inert:
    """Stands in for a class or function that a pickle names, and does nothing with its data."""

    def _ignore(self, *arguments: Any, **options: Any) -> None:
        pass

    __init__ = __setstate__ = __setitem__ = __call__ = append = extend = add = _ignore


_TENSOR_BUILDERS = ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_parameter")


class _InertUnpickler(pickle.Unpickler):
    """Builds tensors and plain containers. It imports and calls nothing else."""

    def find_class(self, module: str, name: str) -> Callable[..., Any]:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch._utils" and name in _TENSOR_BUILDERS:
            # A pickle can set attributes on what it is given, so it gets a function of its own.
            return lambda *arguments: getattr(torch._utils, name)(*arguments)
        return type("Inert", (_Inert,), {})
