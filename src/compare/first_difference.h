// Finds the node at which a mismatch begins.
#pragma once

#include <optional>
#include <string>

#include "compare/runner.h"
#include "ferry/verify.h"
#include "ir/graph.h"

namespace ferry::verification {

/// A model, with the sample on which it failed to match.
struct Witness {
  const ir::Module& module;
  Tensors inputs;
};

/// Between two models on the reference engine, starting from an `output` of the second. A value
/// that differs is passed over if all that follows from it agrees again, as when a fusion has left
/// a name to another value. Values whose names have changed are matched by their contents.
std::optional<NodeDifference> first_difference_of_models(const Witness& first,
                                                         const Witness& second,
                                                         const std::string& output,
                                                         double min_snr_db);

/// Between two engines on one model. It bisects, cutting the model short each time, since to look
/// at every value at once would stop the very fusions that may be at fault.
std::optional<NodeDifference> first_difference_of_engines(const Witness& model, const Engine& first,
                                                          const Engine& second,
                                                          const std::string& output,
                                                          double min_snr_db);

}  // namespace ferry::verification
