#pragma once

#include "ferry/simplify.h"
#include "ir/graph.h"
#include "os/output.h"

namespace ferry::steps {

/// Simplifies a model and writes it. `input` is empty for a model in memory. `writer` may protect
/// files that the options' samples came from.
SimplifyReport simplify_to_file(ir::Module module, const std::filesystem::path& input,
                                const std::filesystem::path& output, const SimplifyOptions& options,
                                OutputWriter writer = {});

}  // namespace ferry::steps
