#pragma once

#include <filesystem>
#include <string>

#include "ferry/simplify.h"
#include "ir/graph.h"

namespace ferry::passes {

struct Simplified {
  ir::Module module;
  SimplifyReport report;
};

/// A model that will ship, as it is or at lower precision, is also run with default options.
enum class Purpose { to_ship, to_work_on };

/// `name` stands for the model in messages.
Simplified simplify(ir::Module module, const std::string& name, const SimplifyOptions& options,
                    Purpose purpose = Purpose::to_ship);

}  // namespace ferry::passes
