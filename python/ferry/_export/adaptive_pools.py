"""Adaptive pools at any size. PyTorch's exporters have them only where the sizes divide."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

Pool = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


@contextmanager
def general_adaptive_pools() -> Iterator[None]:
    functional = torch.nn.functional
    originals = {}
    for kind, pool in (("avg", _average), ("max", _maximum)):
        for rank in (1, 2, 3):
            name = f"adaptive_{kind}_pool{rank}d"
            originals[name] = getattr(functional, name)
            setattr(functional, name, partial(_pooled, originals[name], pool, rank))
    try:
        yield
    finally:
        for name, original in originals.items():
            setattr(functional, name, original)


def _pooled(
    original: Any,
    pool: Pool,
    rank: int,
    input: torch.Tensor,
    output_size: Any,
    *more: Any,
    **named: Any,
) -> Any:
    sizes = list(output_size) if isinstance(output_size, list | tuple) else [output_size] * rank
    wants_indices = any((*more, *named.values()))
    if wants_indices or all(isinstance(size, int) and size == 1 for size in sizes):
        return original(input, output_size, *more, **named)
    for axis, size in enumerate(sizes, input.ndim - rank):
        if size is not None:
            length, cells = input.shape[axis], torch.arange(size)
            starts, ends = cells * length // size, ((cells + 1) * length + size - 1) // size
            input = pool(input.transpose(axis, -1), starts, ends).transpose(axis, -1)
    return input


def _average(values: torch.Tensor, starts: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
    places = torch.arange(values.shape[-1])[:, None]
    covers = ((places >= starts) & (places < ends)).to(values.dtype)
    return values @ (covers / (ends - starts).to(values.dtype))


def _maximum(values: torch.Tensor, starts: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
    """A shorter window takes its last element again."""
    longest: Any = (ends - starts).float().max().long()
    places = starts[:, None] + torch.arange(longest)
    last = ends[:, None] - 1
    return values[..., torch.where(places > last, last, places)].amax(-1)
