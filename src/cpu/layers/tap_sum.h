#pragma once

#include "cpu/layers/layer.h"

namespace ferry::cpu {

/// Finishes a convolution whose GEMM gave each tap's products apart, as [taps][channels].
class TapSum : public Layer {
 public:
  /// A transposed window leads from the input to the output.
  TapSum(const Window& window, bool is_transposed, const Dims& output, std::vector<float> bias)
      : window_(window), is_transposed_(is_transposed), output_(output), bias_(std::move(bias)) {
    bias_.resize(round_up(output.c, cache_line_floats));
  }

  Traits traits() const override { return {.fuses_activation = true}; }
  Dims output_dims(std::span<const Dims> /*inputs*/) const override { return output_; }
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;

 private:
  Window window_;
  bool is_transposed_;
  Dims output_;
  std::vector<float> bias_;
};

}  // namespace ferry::cpu
