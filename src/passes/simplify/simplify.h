#pragma once

#include <filesystem>
#include <string>

#include "base/output.h"
#include "ferry/simplify.h"
#include "graph/graph.h"

namespace ferry::passes {

struct Simplified {
  graph::Module module;
  SimplifyReport report;
};

/// `name` stands for the model in messages.
Simplified simplify(graph::Module module, const std::string& name, const SimplifyOptions& options);

/// The same, and writes the result. `input` is empty for a model in memory. `writer` may protect
/// files that the options' samples came from.
SimplifyReport simplify_to_file(graph::Module module, const std::filesystem::path& input,
                                const std::filesystem::path& output, const SimplifyOptions& options,
                                OutputWriter writer = {});

}  // namespace ferry::passes
