// Into bytes and out of them.
#pragma once

#include <optional>

#include "cpu/kernels/activation.h"

namespace ferry::cpu {

/// Exactly as ONNX defines QuantizeLinear and DequantizeLinear.
void quantize(Isa isa, const View& input, const Int8View& output, Range pixels);
void dequantize(Isa isa, const Int8View& input, const View& output, Range pixels);

/// What a quantized convolution does to its sums: activation(sum * scale + bias + residual).
struct Requantization {
  const float* scales = nullptr;  ///< One for each output channel.
  const float* bias = nullptr;    ///< Likewise.
  Activation activation;

  /// One of the two has data. Only bytes take a residual, and only floats an activation's curve.
  Int8View bytes;
  View floats;

  Int8View residual;  ///< Shaped like the output, which it may be. No data for none.
  /// How the model rounds the convolution's own result before it adds the residual, if it does.
  std::optional<Quantization> addend;

  const Dims& dims() const { return bytes.data != nullptr ? bytes.dims : floats.dims; }
};

/// Finished sums for some channels of some neighbouring output pixels.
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
