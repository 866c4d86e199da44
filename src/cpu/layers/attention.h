#pragma once

#include "cpu/layers/matrices.h"

namespace ferry::cpu {

/// softmax(scale Q K + mask) V, for each head. The scores of a few queries at a time stay in cache.
/// It reads strided inputs in place, and writes [batch, queries, heads * value_depth].
class Attention : public Layer {
 public:
  struct Sizes {
    Index batch = 1;
    Index heads = 1;
    Index queries = 1;
    Index keys = 1;
    Index depth = 1;
    Index value_depth = 1;
  };

  /// `inputs` are Q, K, V and an optional mask. With `zeroes_nan`, a fully masked query gives
  /// zeros.
  Attention(const Sizes& sizes, std::vector<MatrixSteps> inputs, float scale, bool zeroes_nan)
      : sizes_(sizes), inputs_(std::move(inputs)), scale_(scale), zeroes_nan_(zeroes_nan) {}

  Dims output_dims(std::span<const Dims> /*inputs*/) const override {
    return {sizes_.batch, 1, sizes_.queries, sizes_.heads * sizes_.value_depth};
  }
  std::optional<KeyMask> key_mask() const override;
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;

 private:
  Sizes sizes_;
  std::vector<MatrixSteps> inputs_;
  float scale_;
  bool zeroes_nan_;
};

}  // namespace ferry::cpu
