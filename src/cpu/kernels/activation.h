#pragma once

#include <limits>

#include "cpu/kernels/view.h"
#include "os/isa.h"

namespace ferry::cpu {

/// A nonlinear function (the curve) or a clamp. Kernels clamp in registers, which covers ReLU and
/// Clip, and apply a curve in a second pass over the tile that they just stored.
struct Activation {
  enum class Curve {
    none,
    leaky,  ///< x < 0 ? alpha x : x
    sigmoid,
    silu,          ///< x sigmoid(x)
    hard_sigmoid,  ///< clamp(alpha x + beta, 0, 1)
    hard_swish,    ///< x hard_sigmoid(x)
    tanh,
    gelu,       ///< x Phi(x), with Phi the normal CDF
    gelu_tanh,  ///< x sigmoid(gelu_linear x + gelu_cubic x^3)
  };

  Curve curve = Curve::none;
  float alpha = 0;
  float beta = 0;
  /// With a curve, the bounds stay infinite.
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  bool operator==(const Activation&) const = default;
};

constexpr double gelu_linear = 1.5957691216057308;  ///< 2 sqrt(2 / pi)
constexpr double gelu_cubic = 0.044715 * gelu_linear;

/// The fused end of a convolution: activation(sum + bias + residual).
struct Epilogue {
  const float* bias = nullptr;  ///< One for each output channel.
  View residual;                ///< Shaped like the output, and may alias it. Null data for none.
  Activation activation;
};

void activate(Isa isa, const View& input, const View& output, const Activation& activation,
              Range pixels);

}  // namespace ferry::cpu
