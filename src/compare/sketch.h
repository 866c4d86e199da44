#pragma once

#include <array>
#include <cstdint>

#include "ferry/tensor.h"

namespace ferry::verification {

/// A count sketch of a tensor of any size: its elements summed into buckets, with random signs. The
/// distance between two sketches estimates that between their tensors.
class Sketch {
 public:
  explicit Sketch(const Tensor& tensor);

  const Shape& shape() const { return shape_; }

  /// The norm of the difference over the norm of this tensor. Infinite if the two differ in shape,
  /// or in where they have NaN and infinity.
  double relative_distance(const Sketch& other) const;

 private:
  Shape shape_;
  std::array<double, 32> buckets_{};
  std::uint64_t non_finite_hash_ = 0;
};

}  // namespace ferry::verification
