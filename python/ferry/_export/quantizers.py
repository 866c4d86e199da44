"""Writes quantization-aware training's fake quantizers as QuantizeLinear and DequantizeLinear."""

import copy
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from .errors import refuse

_Grid = tuple[torch.Tensor, torch.Tensor, int]
"""Scales, zero points, and the axis that they run along, or -1."""


@contextmanager
def with_plain_quantizers(module: torch.nn.Module) -> Iterator[None]:
    """Outside an exporter they work as before, but with their observers off."""
    kind = getattr(sys.modules.get("torch.ao.quantization.fake_quantize"), "FakeQuantizeBase", ())
    with ExitStack() as undo:
        for parent in list(module.modules()):
            for name, child in list(parent._modules.items()):
                if isinstance(child, kind):
                    undo.callback(parent._modules.__setitem__, name, child)
                    parent._modules[name] = _Quantizer(child, name.startswith("weight"))
            is_quantized = isinstance(getattr(parent, "weight_fake_quant", None), _Quantizer)
            if is_quantized and hasattr(parent, "_forward_approximate"):
                undo.callback(delattr, parent, "_forward")
                _fold_batch_norm(parent)
        yield


def has_quantizers(module: torch.nn.Module) -> bool:
    return any(isinstance(part, _Quantizer) for part in module.modules())


def _fold_batch_norm(layer: Any) -> None:
    """A fused ConvBn scales its weights by the norm, and then undoes that to train the norm."""
    norm, as_trained = layer.bn, layer._forward
    weight, bias = torch.nn.utils.fuse_conv_bn_weights(
        layer.weight,
        layer.bias,
        norm.running_mean,
        norm.running_var,
        norm.eps,
        norm.weight,
        norm.bias,
    )
    weight, bias = weight.detach(), bias.detach()

    def forward(values: torch.Tensor) -> Any:
        if not torch.onnx.is_in_onnx_export():
            return as_trained(values)
        return layer._conv_forward(values, layer.weight_fake_quant(weight), bias)

    layer._forward = forward


class _Quantizer(torch.nn.Module):
    def __init__(self, original: Any, is_for_weights: bool) -> None:
        super().__init__()
        self.original = copy.deepcopy(original)
        self.original.disable_observer()
        self.is_on = bool(original.fake_quant_enabled.any())
        self.is_for_weights = is_for_weights
        self.grid: _Grid | None = None

    def forward(self, values: torch.Tensor) -> Any:
        if not self.is_on:
            return values
        grid = self.grid = self.grid or self._read_grid(values.detach())
        if not torch.onnx.is_in_onnx_export():
            return self.original(values)
        if self.is_for_weights:
            return _Dequantize.apply(self.weights, *grid)
        clamped = values.clamp(*self.bounds) if self.bounds else values
        return _Dequantize.apply(_Quantize.apply(clamped, *grid), *grid)

    def _read_grid(self, values: torch.Tensor) -> _Grid:
        """In the first run, which is not traced, so that the file gets constants."""
        observer = self.original.activation_post_process
        least, most = int(observer.quant_min), int(observer.quant_max)
        if not torch.isfinite(getattr(observer, "min_val", torch.zeros(1))).any():
            refuse(
                "the model's fake quantizers have seen no data, so they have no ranges; "
                "train or calibrate it first, or give its weights with --checkpoint"
            )
        if not -128 <= least < most <= (127 if least < 0 else 255):
            refuse(f"a fake quantizer runs from {least} to {most}, which is past 8 bits")
        scale = self.original.scale.detach().float().squeeze()
        zero_point = self.original.zero_point.detach().float().round().squeeze()
        axis = int(self.original.ch_axis) if scale.ndim else -1
        grid = scale, zero_point.to(torch.int8 if least < 0 else torch.uint8), axis
        if self.is_for_weights:
            self.weights = _Quantize.apply(values, *grid).clamp(least, most)
        elif axis >= 0:
            refuse("a fake quantizer has a scale for each channel of an activation; use one in all")
        else:
            ends = [float((end - zero_point) * scale) for end in (least, most)]
            self.bounds = ends if most - least < 255 else None
        return grid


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
