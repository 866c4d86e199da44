// ferry's engine with no ONNX Runtime.
#pragma once

#include "backends/backend.h"
#include "base/declined.h"

namespace ferry {

/// The ferry provider's option that says how the engine runs.
constexpr const char* backend_option = "backend";
std::string_view wanted_backend(const Options& options);  ///< "auto", "native" or "plugin".

/// Declines a model that it cannot run whole, with all that it lacks, and options that only the
/// plugin heeds. It takes checked_options().
OrDeclined<std::unique_ptr<Backend>> open_native_backend(const ModelFile& file,
                                                         const Options& options);

/// The same, but refuses in place of declining. A weight that is also an input stays as it is.
std::unique_ptr<Backend> insist_on_native_backend(const ModelFile& file, const Options& options);

/// Profiles a model that it takes. Layers come in execution order.
std::vector<LayerTime> time_native_layers(const ModelFile& file, const Options& options,
                                          const Tensors& inputs, int runs);

}  // namespace ferry
