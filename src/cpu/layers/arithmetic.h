#pragma once

#include "cpu/kernels/elementwise.h"
#include "cpu/layers/arrangement.h"
#include "cpu/layers/layer.h"

namespace ferry::cpu {

/// Add, Sub, Mul, Div or PRelu, with broadcasting. One of the two operands may be a weight.
class ArithmeticLayer : public Layer {
 public:
  struct Weight {
    const float* elements = nullptr;  ///< Dead once the layer is prepared.
    Dims dims;
    Layout layout = Layout::planes;
    bool comes_first = false;
  };

  ArithmeticLayer(Arithmetic arithmetic, const std::optional<Weight>& weight)
      : arithmetic_(arithmetic), weight_(weight) {}

  bool combines_two_inputs(Arithmetic arithmetic) const {
    return arithmetic_ == arithmetic && !weight_;
  }

  /// Whether the result depends on the elements of the inputs alone, and not on where they are.
  bool is_uniform() const { return !weight_ || weight_->dims == Dims{}; }

  /// One element of a uniform result, from those of the first and the last input.
  float apply(float first, float last) const;

  Abilities abilities() const override {
    return {.activation = true,
            .in_place = true,
            .bytes = !weight_,
            .pointwise = weight_ && weight_->dims.pixels() == 1};
  }
  void prepare(const Machine& machine, WeightStore& store) override;
  Dims output_dims(std::span<const Dims> inputs) const override;
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;

 private:
  Arithmetic arithmetic_;
  std::optional<Weight> weight_;
  View packed_weight_;
};

}  // namespace ferry::cpu
