#pragma once

#include "cpu/kernels/elementwise.h"
#include "cpu/layers/layer.h"
#include "cpu/layers/strided_view.h"

namespace ferry::cpu {

/// Add, Sub, Mul, Div or PRelu, with broadcasting. One of the two operands may be a weight.
class ArithmeticLayer : public Layer {
 public:
  struct Weight {
    const float* elements = nullptr;  ///< Dangles after prepare().
    Dims dims;
    Layout layout = Layout::channels_first;
    bool comes_first = false;
  };

  ArithmeticLayer(Arithmetic arithmetic, const std::optional<Weight>& weight)
      : arithmetic_(arithmetic), weight_(weight) {}

  Traits traits() const override {
    return {.fuses_activation = true,
            .supports_in_place = true,
            .supports_int8 = !weight_,
            .is_pointwise = weight_ && weight_->dims.pixels() == 1,
            .maps_elements = !weight_ || weight_->dims == Dims{}};
  }
  std::optional<Arithmetic> binary_operation() const override {
    return weight_ ? std::nullopt : std::optional(arithmetic_);
  }
  std::span<const float> channel_factors() const override { return row_for(Arithmetic::multiply); }
  std::span<const float> channel_offsets() const override { return row_for(Arithmetic::add); }
  float map_element(float first, float last) const override;
  void prepare(const Machine& machine, WeightStore& store) override;
  Dims output_dims(std::span<const Dims> inputs) const override;
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;

 private:
  std::span<const float> row_for(Arithmetic wanted) const;

  Arithmetic arithmetic_;
  std::optional<Weight> weight_;
  View packed_weight_;
};

}  // namespace ferry::cpu
