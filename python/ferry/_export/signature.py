"""Settles the model's inputs: their names, their types, and which axes are dynamic."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import torch

from .errors import refuse
from .network import Array, Call, Network, parameter_names
from .report import format_shape
from .request import Request, Shape
from .source import Source

Sizes = dict[str, int]


@dataclass(frozen=True)
class Input:
    name: str
    shape: Shape
    example: Array
    stated: bool = False
    """The user gave this shape, so ferry does not change it."""

    def shape_at(self, sizes: Sizes) -> tuple[int, ...]:
        return tuple(sizes[axis] if isinstance(axis, str) else axis for axis in self.shape)

    def with_fixed(self, sizes: Sizes) -> "Input":
        shape = [sizes.get(axis, axis) if isinstance(axis, str) else axis for axis in self.shape]
        return replace(self, shape=tuple(shape))

    def __str__(self) -> str:
        return f'input "{self.name}" takes {self.example.dtype} {format_shape(self.shape)}'


def example_sizes(inputs: Sequence[Input]) -> Sizes:
    """Each dynamic axis, with its size in the example."""
    sizes: Sizes = {}
    for each in inputs:
        for axis, size in zip(each.shape, each.example.shape, strict=True):
            if isinstance(axis, str):
                sizes.setdefault(axis, size)
    return sizes


def batch_axis(inputs: Sequence[Input]) -> str | None:
    if "batch" in example_sizes(inputs):
        return "batch"
    first = inputs[0].shape[:1]
    return first[0] if first and isinstance(first[0], str) else None


def distinct_names(
    role: str, given: Sequence[str], usual: Sequence[str], taken: Sequence[str] = ()
) -> list[str]:
    if given and len(given) != len(usual):
        refuse(
            f"got {len(given)} {role} names ({', '.join(given)}), "
            f"but the model has {len(usual)} {role}s ({', '.join(usual)})"
        )
    names: list[str] = []
    for name in given or usual:
        while name in names or name in taken:
            if given:
                refuse(f'the name "{name}" is used twice; each input and output needs its own')
            name += f"_{role}"
        names.append(name)
    return names


def make_network(
    module: torch.nn.Module, source: Source, request: Request, image: Shape | None
) -> tuple[Network, list[Input]]:
    """`image` is the shape that the recipe gives, if there is one."""
    stated = request.named_shapes
    example = source.example if request.example is None else request.example
    usual_names, usual_shapes = source.input_names, source.shapes
    if example is not None:
        network = Network(module, Call.of(example, module), source.wanted_outputs)
        if request.example is not None and len(usual_shapes) != len(network.examples):
            usual_shapes = ()
    else:
        sides = image[1:] if image else source.image_shape
        if not stated and not sides:
            refuse(
                f"{source.name}: its input's shape is not known; "
                "give it as in --shape input:batch,3,224,224, or give an example or a transform"
            )
        named = stated or [("", (source.batch, *(sides or ())))]
        network = _network_for_shapes(module, source, named, request.input_names)
        usual_shapes = [shape for _, shape in named]
        if all(name for name, _ in named) and not usual_names:
            usual_names = [name for name, _ in named]

    names = distinct_names("input", request.input_names, usual_names or network.input_names)
    examples = [tensor.numpy() for tensor in network.examples]
    shapes = usual_shapes or _with_free_batch(examples)
    inputs = [Input(*fields) for fields in zip(names, shapes, examples, strict=True)]
    for position, (name, shape) in enumerate(stated):
        if name not in names and (name or len(stated) != len(names)):
            found = f'there is no input "{name}"' if name else "it needs an input's name"
            refuse(f"--shape: {found}; {source.name} has {', '.join(names)}")
        index = names.index(name) if name else position
        if len(shape) != examples[index].ndim:
            refuse(f"--shape gives {format_shape(shape)}, but {inputs[index]}")
        inputs[index] = replace(inputs[index], shape=shape, stated=True)
    return network, inputs


def _with_free_batch(examples: Sequence[Array]) -> list[Shape]:
    batch = next((example.shape[:1] for example in examples if example.ndim), None)
    return [
        ("batch", *example.shape[1:]) if example.shape[:1] == batch else example.shape
        for example in examples
    ]


def _network_for_shapes(
    module: torch.nn.Module,
    source: Source,
    shapes: Sequence[tuple[str, Shape]],
    input_names: Sequence[str],
) -> Network:
    """A shape has no type, so this takes the first mix of types that PyTorch accepts."""
    random = np.random.default_rng(0)
    names = [name for name, _ in shapes]
    by_keyword = len(names) > 1 and not input_names and set(names) <= set(parameter_names(module))
    floating = next((p.dtype for p in module.parameters() if p.is_floating_point()), torch.float32)
    sizes: Sizes = {}
    choices = []
    for _, shape in shapes:
        for index, axis in enumerate(shape):
            if isinstance(axis, str):
                is_batch = index == 0 or axis == "batch"
                sizes.setdefault(axis, 1 if is_batch else 224 if len(shape) == 4 else 16)
        concrete = [sizes[axis] if isinstance(axis, str) else axis for axis in shape]
        bits = torch.tensor(random.integers(2, size=concrete))
        choices.append([torch.tensor(random.normal(size=concrete)).to(floating), bits, bits.bool()])

    def network_for(tensors: tuple[torch.Tensor, ...]) -> Network:
        call = Call((), dict(zip(names, tensors, strict=True))) if by_keyword else Call(tensors, {})
        return Network(module, call, source.wanted_outputs)

    if source.image_shape is None:
        for tensors in itertools.islice(itertools.product(*choices), 81):
            network = network_for(tensors)
            with suppress(Exception):
                network.run([tensor.numpy() for tensor in tensors])
                return network
    return network_for(tuple(choice[0] for choice in choices))
