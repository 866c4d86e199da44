#include "compare/sketch.h"

#include <cmath>
#include <limits>
#include <random>

#include "base/elements.h"

namespace ferry::verification {

Sketch::Sketch(const Tensor& tensor) : shape_(tensor.shape()) {
  std::mt19937_64 random(1);
  for (const double number : to_doubles(tensor)) {
    const std::uint64_t bits = random();
    if (std::isfinite(number)) {
      buckets_[bits % buckets_.size()] += bits >> 63 ? number : -number;
    } else {
      non_finite_hash_ += bits * (std::isnan(number) ? 1 : number > 0 ? 3 : 5);
    }
  }
}

double Sketch::relative_distance(const Sketch& other) const {
  if (shape_ != other.shape_ || non_finite_hash_ != other.non_finite_hash_) {
    return std::numeric_limits<double>::infinity();
  }
  double signal = 0;
  double noise = 0;
  for (std::size_t i = 0; i < buckets_.size(); ++i) {
    signal += buckets_[i] * buckets_[i];
    noise += (buckets_[i] - other.buckets_[i]) * (buckets_[i] - other.buckets_[i]);
  }
  return noise == 0 ? 0 : std::sqrt(noise / signal);
}

}  // namespace ferry::verification
