// Puts the most sensitive layers back to float until the budget holds.
#pragma once

#include <functional>
#include <vector>

#include "accuracy/accuracy.h"
#include "passes/quantize/layers.h"

namespace ferry::passes::quantization {

struct Candidate {
  Module module;
  std::vector<Layer> int8_layers;
  std::vector<Layer> float_layers;  ///< The most sensitive first.
  Accuracy accuracy;
};

/// Makes the model with these layers in int8. They are in the order in which they run.
using Writer = std::function<Module(const std::vector<Layer>&)>;

/// If the budget holds for no choice that has an int8 layer, all of them are int8.
Candidate fit_to_budget(const std::vector<Layer>& layers, const Writer& write,
                        const verification::Judge& judge, const verification::Engine& engine);

}  // namespace ferry::passes::quantization
