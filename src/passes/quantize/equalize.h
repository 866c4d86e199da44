// Moves a factor for each channel from a layer's input into its weights, so that one grid suits all
// the input's channels. The float model's answers stay the same.
#pragma once

#include <span>
#include <vector>

#include "data/samples.h"
#include "passes/quantize/layers.h"

namespace ferry::passes::quantization {

struct Equalized {
  Module module;
  std::vector<Layer> layers;  ///< The same ones, in `module`.
  /// The results of the Muls that were added where no earlier weights could take the factors.
  std::vector<const Value*> scaled;
};

Equalized equalize(const Module& module, const std::vector<Layer>& layers,
                   std::span<const verification::Sample> samples, const Settings& settings);

/// In a rewritten clone of `equalized.module`, removes each of those Muls that only float layers
/// read.
void drop_needless_factors(Module& clone, const Equalized& equalized);

}  // namespace ferry::passes::quantization
