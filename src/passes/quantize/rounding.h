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

/// With an `input_scale`, no scale is so fine that the bias would overflow int32.
RoundedWeights round_to_nearest(const Layer& layer, int largest, std::optional<float> input_scale);

/// Rounds the weights again, so that the error in the layer's output is least for such inputs.
void compensate(RoundedWeights& weights, const Layer& layer, int largest,
                const Covariance& covariance, const Multiplier& multiplier);

}  // namespace ferry::passes::quantization
