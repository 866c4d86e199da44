#pragma once

#include <filesystem>
#include <string>

#include "ferry/simplify.h"
#include "graph/graph.h"

namespace ferry::passes {

struct Simplified {
  graph::Module module;
  SimplifyReport report;
};

/// `name` stands for the model in messages.
Simplified simplify(graph::Module module, const std::string& name, const SimplifyOptions& options);

/// The same, and writes the result.
SimplifyReport simplify_to_file(graph::Module module, const std::string& name,
                                const std::filesystem::path& output,
                                const SimplifyOptions& options);

}  // namespace ferry::passes
