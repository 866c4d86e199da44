// The vectorized loops of resizing, over pixels of three bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "image/resize/weights.h"
#include "os/isa.h"

namespace ferry {

/// The kernels read and write whole vectors, so their rows need this many spare bytes at the end.
constexpr std::size_t row_slack = 64;

/// Fixed-point weights, arranged for the instruction that multiplies pairs of 16-bit numbers and
/// adds each pair. Pillow's weights need 24 bits, so each is split as high * 2^low_bits + low.
struct PairedTaps {
  static constexpr int low_bits = 12;  ///< Enough for all of an OpenCV weight.

  struct Pair {
    std::uint32_t high;  ///< Of two neighbouring taps, the first in the lower half.
    std::uint32_t low;
  };

  explicit PairedTaps(const Taps<std::int32_t>& taps);

  std::span<const Pair> pairs_of(std::size_t pixel) const {
    return std::span(pairs).subspan(pixel * pairs_per_pixel, pairs_per_pixel);
  }

  /// How many bytes of a source row the horizontal kernels may read.
  std::size_t reach() const;

  std::size_t pairs_per_pixel;
  std::vector<int> first;  ///< Padded to a multiple of four pixels, whose weights are zero.
  std::vector<Pair> pairs;
};

struct ResizeKernels {
  /// Filters `rows_at_once` rows horizontally, one in each 128-bit block of a vector.
  using Horizontal = void (*)(const std::uint8_t* const* from, const PairedTaps&,
                              std::uint8_t* const* to);
  /// Blends two such rows for each pair of weights into `count` bytes.
  using Vertical = void (*)(const std::uint8_t* const* from, std::span<const PairedTaps::Pair>,
                            std::size_t count, std::uint8_t* to);
  struct Passes {
    Horizontal horizontal;
    Vertical vertical;
    int sample_size;  ///< In bytes, between the two passes.
  };

  static constexpr int most_rows_at_once = 4;
  int rows_at_once;
  Passes pillow;
  Passes opencv;

  /// In floating point, vertically first: `sums += weight * from`. This one needs no slack.
  void (*add_row)(const std::uint8_t* from, float weight, std::size_t count, float* sums);
  /// `sums` starts at the source pixel `taps.first[0]`.
  void (*filter_sums)(const float* sums, const Taps<double>& taps, std::uint8_t* to);
};

const ResizeKernels& resize_kernels(Isa isa);

}  // namespace ferry
