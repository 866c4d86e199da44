// Weights to int8, symmetric, with a scale for each channel.
#pragma once

#include <optional>
#include <vector>

#include "passes/common/covariance.h"
#include "passes/quantize/layers.h"

namespace ferry::passes::quantization {

struct RoundedWeights {
  Tensor values;  ///< int8, in the shape of the float weight.
  std::vector<float> scales;
  std::vector<float> bias;  ///< Empty if the layer has none.
};

struct WeightLimit {
  int largest = 127;
  /// Two weights of one sign, for input channels 2i and 2i + 1, add up to `largest_pair` at most.
  bool bounds_pairs = false;
};

/// 255 times this fits in 16 bits.
constexpr int largest_pair = 128;

WeightLimit limit_for(const Layer& layer, const Settings& settings);

/// With an `input_scale`, no scale is so fine that the bias would overflow int32.
RoundedWeights round_to_nearest(const Layer& layer, WeightLimit limit,
                                std::optional<float> input_scale = std::nullopt);

/// Rounds the weights again, so that the error in the layer's output is least for such inputs.
void compensate(RoundedWeights& weights, const Layer& layer, WeightLimit limit,
                const Covariance& covariance, const Multiplier& multiplier);

}  // namespace ferry::passes::quantization
