// A convolution's weights, in the order in which the matrix product reads them.
#pragma once

#include <vector>

#include "cpu/layers/layer.h"

namespace ferry::cpu {

/// Weights as the model has them: [outputs][inputs / groups][taps].
struct SourceFilters {
  const float* weights = nullptr;
  Index outputs = 0;
  Index inputs = 0;
  Index groups = 1;
  Index taps = 1;
};

/// The weights for as many output channels as fit in the register tile. Where those belong to
/// several groups, the panel reads the inputs of them all, and is zero off the diagonal.
struct Panel {
  Range outputs;
  Range inputs;
  Index vectors = 0;
  const float* weights = nullptr;  ///< [taps][inputs][vectors * lanes]
};

std::vector<Panel> pack_panels(const SourceFilters& filters, const Machine& machine,
                               WeightStore& store);

/// [channels / lanes][taps][lanes]
const float* pack_depthwise(const SourceFilters& filters, const Machine& machine,
                            WeightStore& store);

/// A convolution with its weights packed and its tensors placed.
struct PackedConvolution {
  std::span<const Panel> panels;
  View input;
  View output;
  Window window;
  Epilogue epilogue;
  const float* zeros = nullptr;  ///< One input pixel of them.
};

}  // namespace ferry::cpu
