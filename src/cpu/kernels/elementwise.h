#pragma once

#include "cpu/kernels/activation.h"

namespace ferry::cpu {

enum class Arithmetic {
  add,
  subtract,
  multiply,
  divide,
  prelu,  ///< a < 0 ? a b : a
};

/// output = activation(a op b). Axes of size 1 in `a` or `b` are broadcast.
void binary_op(Isa isa, Arithmetic arithmetic, const View& a, const View& b, const View& output,
               const Activation& activation, Range pixels);

/// The same on int8 tensors: dequantize, compute, requantize. The activation is only a clamp.
void binary_op(Isa isa, Arithmetic arithmetic, const Int8View& a, const Int8View& b,
               const Int8View& output, const Activation& activation, Range pixels);

/// Multiplies by a scale for each channel, before the epilogue.
void scale_channels(Isa isa, const View& input, const float* scale, const Epilogue& epilogue,
                    const View& output, Range pixels);

}  // namespace ferry::cpu
