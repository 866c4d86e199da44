// What a graph proves about the numbers in an output, whatever its input is.
#pragma once

#include <cmath>

#include "ir/graph.h"

namespace ferry {

struct OutputRange {
  double least = -INFINITY;
  double most = INFINITY;
  bool is_hidden = false;   ///< A loop, a function or an unknown operator may narrow it.
  bool is_softmax = false;  ///< A Softmax's results or their logarithms, at most moved or averaged.
  bool is_logarithm = false;         ///< Of probabilities.
  bool is_of_probabilities = false;  ///< Made of nothing but those and constants.
  bool is_index = false;             ///< An ArgMax's results.

  bool is_probability() const;
};

/// Follows the output back only as far as its range depends on what comes before.
OutputRange prove_range(const ir::Value& output);

}  // namespace ferry
