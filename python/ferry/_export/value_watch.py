"""Notices where a model decides something in Python from its input's values.

A trace records only the path that the example took, and is wrong for inputs that take another.
PyTorch's own warning cannot tell that from a harmless look at a shape.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils.weak import WeakIdKeyDictionary

from .place import Place

READS = {"item", "tolist", "numpy", "equal", "allclose", "is_nonzero"} | {
    f"__{name}__" for name in ("bool", "int", "float", "index", "array", "contains")
}
_SHAPE_ONLY = {"shape", "size", "numel", "nelement", "new"}
_FIRST_ARGUMENT_ONLY = {"to", "type_as", "expand_as", "view_as", "reshape_as"}
# It counts its regions, but does not use the count when it is traced.
_HARMLESS = "torchvision/ops/poolers.py"


class ValueWatch(torch.overrides.TorchFunctionMode):
    def __init__(self, inputs: Sequence[torch.Tensor], places: list[str]) -> None:
        """Adds each such FILE:LINE to `places`."""
        super().__init__()
        self._derived = WeakIdKeyDictionary({tensor: True for tensor in inputs})
        self._places = places

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = name_of(func)
        used = args[:1] if name in _FIRST_ARGUMENT_ONLY else (args, kwargs)
        if not any(tensor in self._derived for tensor in tensors_in(used)):
            return result
        if name in READS:
            self._note_place()
        elif not (name in _SHAPE_ONLY or name.startswith("new_") or name.endswith("_like")):
            for tensor in tensors_in(args[0] if name == "__setitem__" else result):
                self._derived[tensor] = True
        return result

    def _note_place(self) -> None:
        place = Place.of_caller()
        is_known = str(place) in self._places
        if not (is_known or place.file.endswith(_HARMLESS) or place.only_raises()):
            self._places.append(str(place))


def name_of(func: Any) -> str:
    """Of a function, a method or a property."""
    name = getattr(func, "__name__", "")
    return getattr(func.__self__, "__name__", "") if name == "__get__" else name


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]
