#pragma once

#include "cpu/layers/layer.h"

namespace ferry::cpu {

/// The scalar version. Unlike the kernels, it gives the same result on every instruction set.
float apply(const Activation& activation, float x);

/// An activation that could not be fused into the layer before it.
class ActivationLayer : public Layer {
 public:
  explicit ActivationLayer(const Activation& activation) : activation_(activation) {}

  Traits traits() const override {
    return {.supports_in_place = true, .is_pointwise = true, .maps_elements = true};
  }
  std::optional<Activation> activation() const override { return activation_; }
  float map_element(float x, float /*last*/) const override { return apply(activation_, x); }
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;

 private:
  Activation activation_;
};

}  // namespace ferry::cpu
