// Runs the float model on the samples, one at a time, and collects calibration statistics.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "data/samples.h"
#include "passes/quantize/layers.h"
#include "passes/quantize/ranges.h"
#include "passes/quantize/rounding.h"
#include "passes/quantize/saturation.h"

namespace ferry::passes::quantization {

/// None of it depends on which layers end up int8, so one calibration serves every candidate.
struct Calibration {
  struct Activation {
    Range range;  ///< Of all its values. It may be infinite, and then `grid` means nothing.
    QuantParams grid;
  };
  struct Weights {
    RoundedWeights rounded;
    Saturates saturates = Saturates::never;
  };

  std::unordered_map<const Value*, Activation> activations;
  std::unordered_map<const Node*, Weights> weights;
};

/// Covers the layers, their inputs, and the `watched` float32 values of the main graph. Throws if
/// one of those holds NaN, naming the node that it comes from.
Calibration calibrate(const Module& module, const std::vector<Layer>& layers,
                      const std::vector<const Value*>& watched,
                      std::span<const verification::Sample> samples, const Settings& settings);

}  // namespace ferry::passes::quantization
