#pragma once

#include "cpu/layers/layer.h"

namespace ferry::cpu {

/// Concat along the channels. The planner has most inputs written straight into their place in the
/// output, so this copies only the rest.
class Concat : public Layer {
 public:
  Traits traits() const override { return {.selects = true, .concatenates = true}; }
  Dims output_dims(std::span<const Dims> inputs) const override;
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;
};

}  // namespace ferry::cpu
