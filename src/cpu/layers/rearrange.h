#pragma once

#include "cpu/layers/layer.h"
#include "cpu/layers/strided_view.h"

namespace ferry::cpu {

/// A strided copy from one arrangement to another. A chain of Reshape, Transpose and Slice costs at
/// most one.
class Rearrange : public Layer {
 public:
  /// Each axis of `to` has one factor at most.
  Rearrange(StridedView from, StridedView to, const Dims& output)
      : from_(std::move(from)), to_(std::move(to)), output_(output) {}

  Traits traits() const override { return {.selects = true}; }
  std::optional<Index> channel_slice(const Dims& input) const override;
  Index pixel_period() const override;
  Dims output_dims(std::span<const Dims> /*inputs*/) const override { return output_; }
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;

 private:
  StridedView from_;
  StridedView to_;
  Dims output_;
};

}  // namespace ferry::cpu
