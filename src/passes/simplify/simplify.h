#pragma once

#include <filesystem>
#include <string>

#include "ferry/simplify.h"
#include "graph/graph.h"
#include "os/output.h"

namespace ferry::passes {

struct Simplified {
  graph::Module module;
  SimplifyReport report;
};

/// A model that is to be shipped, as it is or with less precision, is also run as users will run
/// it.
enum class Purpose { to_ship, to_work_on };

/// `name` stands for the model in messages.
Simplified simplify(graph::Module module, const std::string& name, const SimplifyOptions& options,
                    Purpose purpose = Purpose::to_ship);

/// The same, and writes the result. `input` is empty for a model in memory. `writer` may protect
/// files that the options' samples came from.
SimplifyReport simplify_to_file(graph::Module module, const std::filesystem::path& input,
                                const std::filesystem::path& output, const SimplifyOptions& options,
                                OutputWriter writer = {});

}  // namespace ferry::passes
