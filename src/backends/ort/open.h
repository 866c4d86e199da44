#pragma once

#include "backends/backend.h"

namespace ferry {

/// For any provider but the native one.
std::unique_ptr<Backend> open_ort_backend(const ModelFile& file, const Options& options,
                                          Backend::Voice voice);

}  // namespace ferry
