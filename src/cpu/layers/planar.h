// To and from ONNX's layout, which has a plane for each channel.
#pragma once

#include "cpu/layers/layer.h"

namespace ferry::cpu {

/// Brings one of a region's inputs in, framed if a window is given (see Layer::frame()).
class Load : public Layer {
 public:
  /// `*source` is read at each run.
  Load(const float* const* source, const Dims& dims, const std::optional<Window>& frame)
      : source_(source), dims_(dims), frame_(frame) {}

  Dims output_dims(std::span<const Dims> inputs) const override;
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;

 private:
  const float* const* source_;
  Dims dims_;
  std::optional<Window> frame_;
};

/// Writes one of a region's outputs.
class Store : public Layer {
 public:
  /// `*target` is read at each run.
  explicit Store(float* const* target) : target_(target) {}

  Dims output_dims(std::span<const Dims> /*inputs*/) const override { return {.n = 0}; }
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;

 private:
  float* const* target_;
};

}  // namespace ferry::cpu
