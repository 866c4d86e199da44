"""Presents any module as ONNX sees it: a list of tensors in, and named tensors out."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils import _pytree as pytree

from .errors import refuse
from .user_code import required_parameters

Array = NDArray[Any]
Watch = Callable[[Sequence[torch.Tensor]], Sequence[AbstractContextManager[Any]]]


@dataclasses.dataclass(frozen=True)
class Call:
    """The arguments of one call, which may nest tensors and hold constants."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @staticmethod
    def of(example: Any, module: torch.nn.Module) -> "Call":
        if isinstance(example, Call):
            return example
        if isinstance(example, Mapping):
            names = parameter_names(module)
            if len(names) == 1 and names[0] not in example:
                return Call((dict(example),), {})
            if isinstance(module, torch.jit.ScriptModule):
                # Its graph takes them in the order of its parameters.
                example = {name: example[name] for name in names if name in example} | dict(example)
            return Call((), dict(example))
        if isinstance(example, list) and not isinstance(module, torch.jit.ScriptModule):
            spreads = len(required_parameters(module.forward)) > 1
            return Call(tuple(example) if spreads else (example,), {})
        return Call(example if isinstance(example, tuple) else (example,), {})


def parameter_names(module: torch.nn.Module) -> list[str]:
    if isinstance(module, torch.jit.ScriptModule):
        return [argument.name for argument in module.forward.schema.arguments[1:]]
    parameters = inspect.signature(module.forward).parameters.values()
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


class Network(torch.nn.Module):
    def __init__(self, module: torch.nn.Module, call: Call, wanted_outputs: Sequence[str]) -> None:
        super().__init__()
        self.wrapped = module
        self.wanted_outputs = wanted_outputs
        self.watch: Watch | None = None
        leaves, self.structure = pytree.tree_flatten((call.args, call.kwargs))
        self.constants = [None if _is_tensor(leaf) else leaf for leaf in leaves]
        self.places = [index for index, leaf in enumerate(leaves) if _is_tensor(leaf)]
        self.examples = [_as_tensor(leaves[index]) for index in self.places]

        names = parameter_names(module)
        names += [f"input_{index}" for index in range(len(names), len(call.args))]
        named = list(_named_tensors(dict(zip(names, call.args, strict=False)) | call.kwargs))
        if not self.examples or len(named) != len(self.examples):
            refuse(
                "the example must be a tensor, or tensors in tuples, lists and dicts; "
                f"got {', '.join(type(leaf).__name__ for leaf in leaves) or 'nothing'}"
            )
        is_plain = len(named) == 1 and not call.kwargs
        self.input_names = ["input"] if is_plain else [name for name, _ in named]

    def train(self, mode: bool = True) -> "Network":
        """The exporters call this; `evaluating` alone decides the module's mode."""
        self.training = mode
        return self

    @contextmanager
    def watched(self, watch: Watch) -> Iterator[None]:
        """Meanwhile, the module is called in the contexts that `watch(inputs)` gives."""
        self.watch = watch
        try:
            yield
        finally:
            self.watch = None

    def call_with(self, tensors: Sequence[torch.Tensor]) -> Call:
        leaves = list(self.constants)
        for place, tensor in zip(self.places, tensors, strict=True):
            leaves[place] = tensor
        return Call(*pytree.tree_unflatten(leaves, self.structure))

    def named_outputs(self, tensors: Sequence[torch.Tensor]) -> list[tuple[str, torch.Tensor]]:
        call = self.call_with(tensors)
        with ExitStack() as stack:
            for context in self.watch(tensors) if self.watch else ():
                stack.enter_context(context)
            result = self.wrapped(*call.args, **call.kwargs)
        named = list(_named_tensors(result))
        named = [pair for pair in named if pair[0] in self.wanted_outputs] or named
        return [(name if name[:1].isalpha() else _join("output", name), t) for name, t in named]

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(tensor for _, tensor in self.named_outputs(tensors))

    def run(self, arrays: Sequence[Array]) -> list[tuple[str, Array]]:
        """PyTorch's answer. It copies both ways, since a module may write to its input."""
        with torch.no_grad():
            named = self.named_outputs([torch.tensor(array) for array in arrays])
        return [(name, tensor.detach().numpy().copy()) for name, tensor in named]


@contextmanager
def evaluating(module: torch.nn.Module) -> Iterator[torch.nn.Module]:
    """Gives the module in eval mode on the CPU, and leaves it as it was."""
    tensors = list(chain(module.parameters(), module.buffers()))
    if any(tensor.dtype == torch.bfloat16 for tensor in tensors):
        refuse("the model is in bfloat16, which ONNX Runtime's CPU cannot run; call model.float()")
    if any(tensor.device.type != "cpu" for tensor in tensors):
        module = copy.deepcopy(module).cpu()
    modes = [(part, part.training) for part in module.modules() if hasattr(part, "training")]
    # Attention's fused path has no ONNX form, and gives other values at padded positions.
    had_fast_path = torch.backends.mha.get_fastpath_enabled()
    try:
        torch.backends.mha.set_fastpath_enabled(False)
        with suppress(NotImplementedError):  # An ExportedProgram's mode is fixed.
            module.eval()
        yield module
    finally:
        torch.backends.mha.set_fastpath_enabled(had_fast_path)
        with suppress(NotImplementedError):
            module.train(bool(modes and modes[0][1]))
        for part, mode in modes:
            part.training = mode


def _is_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor | np.ndarray)


def _as_tensor(value: Any) -> torch.Tensor:
    return torch.tensor(value.copy()) if isinstance(value, np.ndarray) else value.detach().cpu()


def _join(name: str, part: object) -> str:
    return f"{name}_{part}".strip("_") if name else str(part)


def _named_tensors(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    parts: Any = ()
    if isinstance(value, np.ndarray | torch.Tensor):
        yield name, value
    elif isinstance(value, Mapping):
        parts = value.items()
    elif dataclasses.is_dataclass(value):
        parts = [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        parts = zip(value._fields, value, strict=True)
    elif isinstance(value, tuple | list):
        parts = enumerate(value)
    for key, part in parts:
        yield from _named_tensors(part, _join(name, key))
