#pragma once

#include "backends/backend.h"

namespace ferry {

/// Profiles the model on the backend that the options lead to. Layers come in execution order.
std::vector<LayerTime> time_layers(const ModelFile& file, const Options& options,
                                   const Tensors& inputs, int runs);

}  // namespace ferry
