"""Builds QDQ models whose scales are powers of two.

Float arithmetic on those is exact, so ONNX Runtime with its optimizer off, which dequantizes and
runs the float operators, is a reference to the bit, ties included.
"""

import numpy as np
from onnx import helper

from provider_support import make_model


class Builder:
    def __init__(self, seed, activations=np.uint8, weights=np.int8, per_channel=True):
        self.random = np.random.default_rng(seed)
        self.activations, self.weight_type, self.per_channel = activations, weights, per_channel
        self.nodes, self.constants, self.scales = [], {}, {}

    def node(self, op, *inputs, **attributes):
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, list(inputs), [name], name, **attributes))
        return name

    def constant(self, array):
        name = f"constant{len(self.constants)}"
        self.constants[name] = array
        return name

    def zero_points(self, dtype, shape=()):
        middle = 128 if dtype == np.uint8 else 0
        return self.random.integers(middle - 40, middle + 40, shape).astype(dtype)

    def rounded(self, value, scale=None, zero=None):
        """QuantizeLinear and DequantizeLinear."""
        scale = scale or 2.0 ** -self.random.integers(4, 6)
        zero = self.zero_points(self.activations) if zero is None else self.activations(zero)
        parameters = self.constant(np.float32(scale)), self.constant(zero)
        name = self.node(
            "DequantizeLinear", self.node("QuantizeLinear", value, *parameters), *parameters
        )
        self.scales[name] = scale
        return name

    def weights(self, shape, axis=0):
        """They keep a layer's outputs about as large as its inputs."""
        limits = np.iinfo(self.weight_type)
        integers = self.random.integers(limits.min, limits.max + 1, shape).astype(self.weight_type)
        each = (shape[axis],) if self.per_channel else ()
        exponent = round(np.log2(74 * np.sqrt(np.prod(shape) / shape[axis])))
        scales = (2.0 ** -self.random.integers(exponent, exponent + 2, each)).astype(np.float32)
        symmetric = self.weight_type == np.int8
        zeros = np.zeros(each, np.int8) if symmetric else self.zero_points(np.uint8, each)
        inputs = map(self.constant, (integers, scales, zeros))
        return self.node("DequantizeLinear", *inputs, axis=axis), scales

    def bias(self, value, scales, outputs):
        integers = self.random.integers(-5000, 5000, outputs).astype(np.int32)
        scales = (scales * self.scales.get(value, 2.0**-5)).astype(np.float32)
        return self.node("DequantizeLinear", self.constant(integers), self.constant(scales), axis=0)

    def conv(self, value, inputs, outputs, kernel=3, group=1, axes=2, **attributes):
        weights, scales = self.weights((outputs, inputs // group, *[kernel] * axes))
        attributes.setdefault("pads", [kernel // 2] * 2 * axes)
        bias = self.bias(value, scales, outputs)
        return self.node("Conv", value, weights, bias, group=group, **attributes)

    def layer(self, value, inputs, outputs, **attributes):
        return self.rounded(self.conv(value, inputs, outputs, **attributes))

    def model(self, shape, *outputs):
        return make_model(self.nodes, {"x": shape}, outputs, self.constants)
