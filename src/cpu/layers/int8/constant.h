#pragma once

#include "base/declined.h"
#include "cpu/kernels/view.h"
#include "ir/graph.h"

namespace ferry::cpu {

inline bool is_8_bit(std::optional<ElementType> type) {
  return type == ElementType::uint8 || type == ElementType::int8;
}

/// Empty unless it is a constant of that type.
template <typename T>
std::span<const T> elements_of(const ir::Value* value) {
  const Tensor* tensor = value ? value->constant() : nullptr;
  return tensor && tensor->type() == element_type_of<T>() ? tensor->values<T>()
                                                          : std::span<const T>();
}

/// A weight behind a DequantizeLinear. It points into the graph.
class QuantizedConstant {
 public:
  /// Takes 8- or 32-bit integers, quantized per tensor or per axis.
  static OrDeclined<QuantizedConstant> read(const ir::Node& dequantize,
                                            std::size_t first_input = 0);

  const Tensor& integers() const { return *integers_; }
  /// For the same weights in another order. Slices then count round and round.
  void set_integers(const Tensor& integers) { integers_ = &integers; }

  /// Whether it is quantized per tensor, or along this axis.
  bool is_sliced_by(int axis) const { return scales_.size() == 1 || axis == axis_; }
  float scale(Index slice) const { return scales_[slice % scales_.size()]; }
  int zero(Index slice) const { return zeros_[slice % zeros_.size()]; }

  /// Dequantized on the first call.
  std::span<const float> floats() const;

 private:
  const Tensor* integers_ = nullptr;
  std::span<const float> scales_;
  std::vector<int> zeros_;
  int axis_ = 0;
  mutable std::vector<float> floats_;
};

/// An element of a weight of 8 or 32 bits.
int integer_at(const Tensor& constant, Index index);

}  // namespace ferry::cpu
