#include "cpu/layers/int8/constant.h"

namespace ferry::cpu {

int integer_at(const Tensor& constant, Index index) {
  switch (constant.type()) {
    case ElementType::uint8: return static_cast<const std::uint8_t*>(constant.data())[index];
    case ElementType::int8: return static_cast<const std::int8_t*>(constant.data())[index];
    default: return static_cast<const std::int32_t*>(constant.data())[index];
  }
}

OrDeclined<QuantizedConstant> QuantizedConstant::read(const ir::Node& dequantize,
                                                      std::size_t first_input) {
  const Tensor& integers = *dequantize.constant_input(first_input);
  if (integers.size() == 0 ||
      (!is_8_bit(integers.type()) && integers.type() != ElementType::int32) ||
      dequantize.output()->type() != ElementType::float32 ||
      dequantize.get_int("block_size", 0) != 0) {
    return Declined{
        "its weights are in blocks, not of 8 or 32 bits, or not dequantized to float32"};
  }
  QuantizedConstant constant;
  constant.integers_ = &integers;
  constant.scales_ = elements_of<float>(dequantize.input(first_input + 1));
  const Index slices = std::ssize(constant.scales_);
  if (slices != 1) {
    const Index rank = std::ssize(integers.shape());
    const Index stated = dequantize.get_int("axis", 1);
    const Index axis = stated < 0 ? stated + rank : stated;
    if (axis < 0 || axis >= rank || integers.shape()[axis] != slices) {
      return Declined{"it has neither one constant scale, nor one for each slice of an axis"};
    }
    constant.axis_ = axis;
  }

  constant.zeros_.resize(slices);
  if (!dequantize.input(first_input + 2)) return constant;
  const Tensor* zeros = dequantize.constant_input(first_input + 2);
  if (!zeros || zeros->type() != integers.type() || zeros->size() != constant.zeros_.size()) {
    return Declined{"it does not have a constant zero point for each scale"};
  }
  for (Index slice = 0; slice < slices; ++slice) constant.zeros_[slice] = integer_at(*zeros, slice);
  return constant;
}

std::span<const float> QuantizedConstant::floats() const {
  if (!floats_.empty()) return floats_;
  floats_.resize(integers_->size());
  Index stretch = std::ssize(floats_);
  for (int axis = 0; scales_.size() > 1 && axis <= axis_; ++axis)
    stretch /= integers_->shape()[axis];
  for (Index first = 0; first < std::ssize(floats_); first += stretch) {
    const float step = scale(first / stretch);
    const std::int64_t origin = zero(first / stretch);
    for (Index i = first; i < first + stretch; ++i) {
      floats_[i] = static_cast<float>(integer_at(*integers_, i) - origin) * step;
    }
  }
  return floats_;
}

}  // namespace ferry::cpu
