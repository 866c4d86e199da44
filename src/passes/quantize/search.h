// Chooses each layer's precision, by the time that int8 saves against the error that it adds.
#pragma once

#include <functional>
#include <vector>

#include "accuracy/accuracy.h"
#include "passes/quantize/cycles.h"

namespace ferry::passes::quantization {

struct Candidate {
  Module module;
  std::vector<Layer> int8_layers;
  std::vector<QuantizeReport::FloatLayer> float_layers;  ///< The worst bargain first.
  Accuracy accuracy;
};

struct Search {
  const std::vector<Layer>& layers;  ///< In the order in which they run.
  std::vector<Cycles> cycles;
  /// Makes the model with some of the layers in int8.
  std::function<Module(const std::vector<Layer>&)> write;
  const verification::Judge& judge;
  verification::Engine engine;
  /// Within the budget too, a layer stays float if that buys much accuracy for little time.
  bool spares_bad_bargains = false;
};

/// If the budget holds for no choice that has an int8 layer, all that save time are int8.
Candidate choose_precisions(const Search& search);

}  // namespace ferry::passes::quantization
