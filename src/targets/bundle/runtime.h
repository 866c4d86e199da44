// The part of a bundle that is the same for every model.
#pragma once

#include <filesystem>

#include "ferry/bundle.h"

namespace ferry::bundling {

/// Refuses at once a target, a runtime or an ONNX Runtime that `bundle` would refuse.
void check_runtime(const BundleOptions& options);

/// Fills an empty folder with the runtime, and notes in the report what that needs to run.
void place_runtime(const BundleOptions& options, const std::filesystem::path& folder,
                   BundleReport& report);

}  // namespace ferry::bundling
