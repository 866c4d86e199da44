// How much to shrink each channel of a tensor, and grow the weights that read it, before both are
// quantized.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "passes/common/matrix.h"
#include "passes/quantize/histogram.h"
#include "passes/quantize/layers.h"

namespace ferry::passes::quantization {

/// What calibration has seen of each channel of a layer's input.
class ChannelStatistics {
 public:
  explicit ChannelStatistics(const Layer& reader);

  /// Takes in sample number `index` of `count`.
  void add(const Tensor& tensor, std::size_t index, std::size_t count);

  bool is_finite() const { return is_finite_; }
  const Matrix& rows() const { return rows_; }  ///< At some positions.
  /// Of the even samples, and of the odd ones, so that each can test what is chosen from the other.
  const std::array<std::vector<Range>, 2>& halves() const { return halves_; }
  std::size_t positions() const { return positions_; }

 private:
  bool has_channels_last_;
  Matrix rows_;
  std::array<std::vector<Range>, 2> halves_;
  std::size_t positions_ = 0;
  bool is_finite_ = true;
};

struct ChannelScales {
  std::vector<float> divisors;  ///< Their geometric mean is 1.
  double gain_db = 0;           ///< In the noise that is predicted for the readers' outputs.
};

ChannelScales choose_channel_scales(const ChannelStatistics& statistics,
                                    std::span<const Layer* const> readers,
                                    const Settings& settings);

}  // namespace ferry::passes::quantization
