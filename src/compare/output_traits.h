// What the graph tells of an output, for deciding whether two answers agree.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace ferry::verification {

struct OutputTraits {
  std::string name;
  bool is_numeric = true;       ///< Strings and sequences come only from the reference engine.
  bool is_map = false;          ///< As ZipMap gives. No engine hands those over.
  bool follows_inputs = false;  ///< It depends on their values, and not only on their sizes.
  bool is_probability = false;  ///< A Sigmoid's results, at most moved, averaged or multiplied.
  bool is_decided = false;      ///< It depends on a node that `decides`.
};

/// One for each output, even if the graph lists it twice. Shapes must have been inferred.
std::vector<OutputTraits> traits_of(const ir::Module& module);

/// Whether one ulp in a float input can flip the node's result, as in ArgMax or Floor.
bool decides(const ir::Node& node);

}  // namespace ferry::verification
