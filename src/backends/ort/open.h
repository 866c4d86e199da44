#pragma once

#include "backends/backend.h"

namespace ferry {

struct LoadedProvider;

/// It takes checked_options().
std::unique_ptr<Backend> open_ort_backend(const ModelFile& file, const Options& options,
                                          const LoadedProvider& provider, Backend::Voice voice);

/// Profiles the model on the provider that the options name. Layers come in execution order, and a
/// fused region is broken into its layers if the provider reports them.
std::vector<LayerTime> time_ort_layers(const ModelFile& file, Options options,
                                       const Tensors& inputs, int runs);

}  // namespace ferry
