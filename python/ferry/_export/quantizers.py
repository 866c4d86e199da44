"""Writes quantization-aware training's fake quantizers as QuantizeLinear and DequantizeLinear."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from .errors import refuse


@contextmanager
def with_plain_quantizers(module: torch.nn.Module) -> Iterator[None]:
    """Their observers are off meanwhile, so the ranges stay those that training found."""
    kind = getattr(sys.modules.get("torch.ao.quantization.fake_quantize"), "FakeQuantizeBase", ())
    places = [
        (parent, name, child)
        for parent in module.modules()
        for name, child in parent._modules.items()
        if isinstance(child, kind)
    ]
    try:
        for parent, name, quantizer in places:
            parent._modules[name] = _stand_in(quantizer, is_for_weights=name.startswith("weight"))
        yield
    finally:
        for parent, name, quantizer in places:
            parent._modules[name] = quantizer


def has_quantizers(module: torch.nn.Module) -> bool:
    return any(isinstance(part, _Quantizer) for part in module.modules())


def _stand_in(quantizer: Any, *, is_for_weights: bool) -> torch.nn.Module:
    if not quantizer.fake_quant_enabled.any():
        return torch.nn.Identity()
    observer = quantizer.activation_post_process
    if not torch.isfinite(getattr(observer, "min_val", torch.zeros(1))).any():
        refuse(
            "the model's fake quantizers have seen no data, so they have no ranges; "
            "train or calibrate it first, or give its weights with --checkpoint"
        )
    if (
        not -128
        <= observer.quant_min
        < observer.quant_max
        <= (127 if observer.quant_min < 0 else 255)
    ):
        refuse(
            f"a fake quantizer runs from {observer.quant_min} to {observer.quant_max}, past 8 bits"
        )
    return _Quantizer(quantizer, is_for_weights)


class _Quantizer(torch.nn.Module):
    def __init__(self, quantizer: Any, is_for_weights: bool) -> None:
        super().__init__()
        observer = quantizer.activation_post_process
        self.least, self.most = int(observer.quant_min), int(observer.quant_max)
        self.type = torch.int8 if self.least < 0 else torch.uint8
        self.scale = quantizer.scale.detach().float().squeeze()
        self.zero_point = quantizer.zero_point.detach().float().round().to(self.type).squeeze()
        self.axis = int(getattr(quantizer, "ch_axis", -1)) if self.scale.ndim else -1
        self.is_for_weights = is_for_weights
        if self.axis >= 0 and not is_for_weights:
            refuse("a fake quantizer has a scale for each channel of an activation; use one in all")
        self.bounds = [
            float(((end - self.zero_point.float()) * self.scale).max())
            for end in (self.least, self.most)
        ]
        self.weights: torch.Tensor | None = None

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        grid = self.scale, self.zero_point, self.axis
        if self.is_for_weights:
            # They are rounded in the first run, which is not traced, and so the file has integers.
            if self.weights is None:
                self.weights = _Quantize.apply(values.detach(), *grid).clamp(self.least, self.most)
            return _Dequantize.apply(self.weights, *grid)
        if self.most - self.least < 255:
            values = values.clamp(*self.bounds)
        return _Dequantize.apply(_Quantize.apply(values, *grid), *grid)


def _along(numbers: torch.Tensor, axis: int, like: torch.Tensor) -> torch.Tensor:
    return (
        numbers.float() if axis < 0 else numbers.float().reshape(-1, *[1] * (like.ndim - axis - 1))
    )


def _node(graph: Any, op: str, values: Any, scale: Any, zero_point: Any, axis: int) -> Any:
    return graph.op(op, values, scale, zero_point, **({"axis_i": axis} if axis >= 0 else {}))


class _Quantize(torch.autograd.Function):
    @staticmethod
    def forward(
        _: Any, values: torch.Tensor, scale: torch.Tensor, zero_point: torch.Tensor, axis: int
    ) -> torch.Tensor:
        steps = (values * (1 / _along(scale, axis, values))).round() + _along(
            zero_point, axis, values
        )
        limits = torch.iinfo(zero_point.dtype)
        return steps.clamp(limits.min, limits.max).to(zero_point.dtype)

    @staticmethod
    def symbolic(graph: Any, *arguments: Any) -> Any:
        return _node(graph, "QuantizeLinear", *arguments)


class _Dequantize(torch.autograd.Function):
    @staticmethod
    def forward(
        _: Any, steps: torch.Tensor, scale: torch.Tensor, zero_point: torch.Tensor, axis: int
    ) -> torch.Tensor:
        return (steps.float() - _along(zero_point, axis, steps)) * _along(scale, axis, steps)

    @staticmethod
    def symbolic(graph: Any, *arguments: Any) -> Any:
        return _node(graph, "DequantizeLinear", *arguments)
