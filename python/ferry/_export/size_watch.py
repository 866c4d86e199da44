"""Notices where a model decides something in Python from a size, and what it computed to decide.

In a trace, a size is a tensor. Whatever turns one into a Python value is fixed in the file.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from .place import Place
from .value_watch import READS, name_of, tensors_in

_SIZES = {"shape", "size", "numel", "nelement"}
_ROW_BY_ROW = {"__len__", "__iter__", "unbind"}


@dataclass(frozen=True, eq=False)
class Size:
    """Of some tensor's axis."""

    value: int


@dataclass(frozen=True, eq=False)
class Formula:
    """Its operands are sizes, formulas and constants."""

    function: Callable[..., Any] | None
    """None, if it is no arithmetic on single numbers."""
    operands: tuple[Any, ...]
    options: Mapping[str, Any]

    def sizes(self) -> Iterator[Size]:
        for operand in self.operands:
            if isinstance(operand, Formula):
                yield from operand.sizes()
            elif isinstance(operand, Size):
                yield operand

    def evaluate(self, sizes: Mapping[Size, torch.Tensor]) -> Any:
        """At many sizes at once. Raises if it cannot be."""
        if self.function is None:
            raise NotImplementedError
        operands = [
            each.evaluate(sizes) if isinstance(each, Formula) else each for each in self.operands
        ]
        operands = [sizes[each].clone() if isinstance(each, Size) else each for each in operands]
        return self.function(*operands, **self.options)


@dataclass(frozen=True)
class Decision:
    place: Place
    formula: Formula
    outcome: str

    @property
    def is_branch(self) -> bool:
        return self.outcome in ("True", "False")


class SizeWatch(torch.overrides.TorchFunctionMode):
    def __init__(self, decisions: list[Decision]) -> None:
        super().__init__()
        self._origins = WeakIdKeyDictionary()
        self._decisions = decisions

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        name = name_of(func)
        if name in _SIZES:
            for size in tensors_in(list(result) if isinstance(result, tuple) else result):
                self._origins[size] = Size(int(size))
        elif name in _ROW_BY_ROW or name == "split":
            self._note_count(name, *args, **kwargs)
        elif formula := self._formula(func, args, kwargs):
            if name in READS:
                self._note(_as_read(name, formula), result)
            for tensor in tensors_in(result):
                self._origins[tensor] = formula
        return result

    def _formula(self, func: Any, args: Any, kwargs: Any) -> Formula | None:
        """None, unless it is computed from sizes alone."""
        tensors = tensors_in((args, kwargs))
        known = [self._origins[tensor] for tensor in tensors if tensor in self._origins]
        if not known or any(each.dim() > 0 and each not in self._origins for each in tensors):
            return None
        plain = [each for each in args if isinstance(each, torch.Tensor) and each.dim() == 0]
        if len(plain) < len(tensors):
            return Formula(None, tuple(size for each in known for size in _sizes_of(each)), {})
        return Formula(func, tuple(map(self._origin, args)), kwargs)

    def _origin(self, value: Any) -> Any:
        return self._origins.get(value, value) if isinstance(value, torch.Tensor) else value

    def _note_count(self, name: str, tensor: torch.Tensor, *args: Any, **kwargs: Any) -> None:
        """The number of pieces that a tensor is cut into."""
        given = [*args, *(kwargs[key] for key in sorted(kwargs, key=lambda key: key == "dim"))]
        piece, axis, *_ = [*given, 0] if name == "split" else [1, *given, 0]
        if isinstance(piece, list | tuple):
            return
        size = Size(int(tensor.size(axis)))
        formula = Formula(lambda a, b: -(-a // b), (size, self._origin(piece)), {})
        self._note(formula, -(-size.value // max(int(piece), 1)))

    def _note(self, formula: Formula, outcome: object) -> None:
        self._decisions.append(Decision(Place.of_caller(), formula, repr(outcome)))


def _sizes_of(origin: Size | Formula) -> list[Size]:
    return [origin] if isinstance(origin, Size) else list(dict.fromkeys(origin.sizes()))


def _as_read(name: str, call: Formula) -> Formula:
    """The conversion to a Python value, as a formula that works on many sizes at once."""
    functions = {"__bool__": torch.Tensor.bool, "__int__": torch.Tensor.long}
    is_plain = call.function is not None and len(call.operands) == 1
    return Formula(functions.get(name, torch.clone) if is_plain else None, call.operands, {})
