#pragma once

#include "ferry/bundle.h"

namespace ferry::bundling {

/// Copies the libraries and licences of the provider's Python package, to where a bundle looks.
void add_plugin(const BundleOptions& options, const std::filesystem::path& bundle);

}  // namespace ferry::bundling
