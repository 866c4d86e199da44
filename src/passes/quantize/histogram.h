#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace ferry::passes::quantization {

/// It always holds 0, which every grid must represent exactly.
struct Range {
  double low = 0;
  double high = 0;

  double magnitude() const { return std::max(-low, high); }
};

/// Bins floats by their top 16 bits. So a bin is under 1% of its value wide, no range is needed
/// beforehand, and the order of the samples makes no difference.
class Histogram {
 public:
  struct Bin {
    double low, high, count;

    double middle() const { return (low + high) / 2; }
  };

  /// Returns the range of these values, with NaN at an end if they hold any.
  Range add(std::span<const float> values);

  Range range() const { return range_; }
  /// Those that are not empty, in rising order.
  std::vector<Bin> bins() const;

 private:
  std::vector<std::uint64_t> counts_ = std::vector<std::uint64_t>(1 << 16);
  Range range_;
};

}  // namespace ferry::passes::quantization
