// Quantize, dequantize and requantize kernels.
#pragma once

#include <optional>

#include "cpu/kernels/activation.h"

namespace ferry::cpu {

/// Exactly as ONNX defines QuantizeLinear and DequantizeLinear.
void quantize(Isa isa, const View& input, const Int8View& output, Range pixels);
void dequantize(Isa isa, const Int8View& input, const View& output, Range pixels);

constexpr bool is_applied_in_registers(const Activation& activation) {
  using enum Activation::Curve;
  return activation.curve == none || activation.curve == hard_swish || activation.curve == silu;
}

/// The epilogue of an int8 convolution: activation(sum * scale + bias + residual) * factor.
struct Requantization {
  const float* scales = nullptr;  ///< One for each output channel.
  const float* bias = nullptr;    ///< Likewise.
  Activation activation;          ///< For int8, one that is_applied_in_registers().

  /// The output is one of these two.
  Int8View bytes;
  View floats;

  /// Shaped like the output, of its type, and may alias it. Null data for none. An int8 one
  /// excludes a curve and factors.
  Int8View residual;
  /// Set if the model quantizes the convolution's result before it adds the residual.
  std::optional<Quantization> addend;
  View float_residual;

  const float* factors = nullptr;  ///< For int8: one for each channel, or null.

  /// For floats, if each row of the input has a RowGrid of its own: those, and for each channel the
  /// result of a row of ones.
  ViewOf<std::uint8_t> grids;
  const float* weight_sums = nullptr;

  const Dims& dims() const { return bytes.data != nullptr ? bytes.dims : floats.dims; }

  /// Whether the output's steps are an affine function of the sums, before they saturate.
  bool is_affine() const {
    return bytes.data != nullptr && activation.curve == Activation::Curve::none &&
           factors == nullptr;
  }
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
