// Quantize, dequantize and requantize kernels.
#pragma once

#include <optional>

#include "cpu/kernels/activation.h"

namespace ferry::cpu {

/// Exactly as ONNX defines QuantizeLinear and DequantizeLinear.
void quantize(Isa isa, const View& input, const Int8View& output, Range pixels);
void dequantize(Isa isa, const Int8View& input, const View& output, Range pixels);

/// The epilogue of an int8 convolution: activation(sum * scale + bias + residual).
struct Requantization {
  const float* scales = nullptr;  ///< One for each output channel.
  const float* bias = nullptr;    ///< Likewise.
  Activation activation;

  /// The output is one of these two. Only int8 takes a residual, and only float a curve.
  Int8View bytes;
  View floats;

  Int8View residual;  ///< Shaped like the output, and may alias it. Null data for none.
  /// Set if the model quantizes the convolution's result before it adds the residual.
  std::optional<Quantization> addend;

  const Dims& dims() const { return bytes.data != nullptr ? bytes.dims : floats.dims; }
};

/// Finished accumulators for a range of output pixels and channels.
template <typename T>
struct Sums {
  const T* data = nullptr;
  Index stride = 0;
  Range pixels;
  Range channels;  ///< Starts on a whole vector.
};

void requantize(Isa isa, const Sums<std::int32_t>& sums, const Requantization& requantization);
void requantize(Isa isa, const Sums<float>& sums, const Requantization& requantization);

}  // namespace ferry::cpu
