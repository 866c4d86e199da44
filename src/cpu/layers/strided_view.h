// Strided views of a buffer. Reshape, Transpose and Slice change only the view.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cpu/kernels/view.h"

namespace ferry::cpu {

using Integers = std::vector<std::int64_t>;

/// Which of ONNX's axes is the engine's channels.
enum class Layout {
  channels_first,  ///< The second: [N,C], [N,C,W] or [N,C,H,W].
  channels_last,   ///< The last, as in a transformer. Axes beyond four count as the batch.
};

Dims dims_of(std::span<const std::int64_t> shape, Layout layout);

/// For a rank of at most 4.
Integers shape_of(const Dims& dims, int rank, Layout layout);

/// A stride or offset in pixels and channels, since the buffer's pixel stride is chosen later.
struct Step {
  Index pixels = 0;
  Index channels = 0;

  Index elements(Index pixel_stride) const { return pixels * pixel_stride + channels; }
  Step operator*(Index count) const { return {pixels * count, channels * count}; }
  Step operator+(Step other) const { return {pixels + other.pixels, channels + other.channels}; }
  bool operator==(const Step&) const = default;
};

class StridedView {
 public:
  struct Factor {
    Index size = 1;
    Step step;

    bool operator==(const Factor&) const = default;
  };

  /// An axis is a mixed-radix number with one (size, stride) factor per digit, the most significant
  /// first. Factors are merged where possible, and none has size 1.
  using Factors = std::vector<Factor>;

  /// A tensor that fills a buffer of dims_of(shape, layout).
  static StridedView of(std::span<const std::int64_t> shape, Layout layout);

  /// A contiguous row-major tensor, stored as one long pixel, so that any reshape is free.
  static StridedView dense(std::span<const std::int64_t> shape);

  Integers shape() const;
  Step origin() const { return origin_; }
  const std::vector<Factors>& axes() const { return axes_; }

  /// The axis's stride, if it has a single one. Zero for a size of 1.
  std::optional<Step> step_along(std::size_t axis) const;

  StridedView transposed(std::span<const std::int64_t> permutation) const;

  // These return nullopt if the result needs a copy.
  std::optional<StridedView> reshaped(std::span<const std::int64_t> shape) const;
  std::optional<StridedView> sliced(std::size_t axis, Index first, Index count, Index stride) const;

  bool operator==(const StridedView&) const = default;

 private:
  Step origin_;
  std::vector<Factors> axes_;
};

}  // namespace ferry::cpu
