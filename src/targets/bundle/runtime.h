// The part of a bundle that is the same for every model.
#pragma once

#include <filesystem>

#include "ferry/bundle.h"

namespace ferry::bundling {

/// There is no ONNX Runtime for 32-bit ARM.
inline bool is_standalone(const std::string& target, bool was_asked_for) {
  return was_asked_for || target == "armv7";
}

/// Refuses at once a target, a runtime or an ONNX Runtime that `bundle` would refuse.
void check_runtime(const BundleOptions& options);

/// Fills an empty folder with the runtime, and notes in the report what that needs to run.
void place_runtime(const BundleOptions& options, const std::filesystem::path& folder,
                   BundleReport& report);

}  // namespace ferry::bundling
