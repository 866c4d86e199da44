#pragma once

#include "cpu/layers/layer.h"

namespace ferry::cpu {

/// x * scale + shift, which are computed for each image and channel. Its second input holds the
/// scales, and the shifts too if it is two pixels wide.
class ScaleChannels : public Layer {
 public:
  Traits traits() const override {
    return {.fuses_activation = true,
            .fuses_residual = true,
            .fuses_channel_terms = true,
            .supports_in_place = true};
  }
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;
};

}  // namespace ferry::cpu
