// Changes to a model's inputs and outputs that the user asks for.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace ferry::passes {

/// Applies `--shape` arguments. A free axis that is given a size gets it in every input.
void set_input_shapes(graph::Module& module, const std::vector<std::string>& arguments);

/// Makes these values the outputs, and drops the inputs that they do not depend on.
void cut_at(graph::Module& module, const std::vector<std::string>& names);

void drop_outputs(graph::Module& module, const std::vector<std::string>& names);

/// Takes initializers off the inputs, which makes them constant.
void freeze_initializers(graph::Module& module);

}  // namespace ferry::passes
