// Changes to a model's inputs and outputs that the user asks for.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace ferry::passes {

/// Applies `--shape` arguments. A dynamic axis that is given a size gets it in every input.
void set_input_shapes(ir::Module& module, const std::vector<std::string>& arguments);

/// Makes these values the outputs, and drops the inputs that they do not depend on.
void cut_at(ir::Module& module, const std::vector<std::string>& names);

void drop_outputs(ir::Module& module, const std::vector<std::string>& names);

/// Takes initializers off the inputs, which makes them constant.
void freeze_initializers(ir::Module& module);

}  // namespace ferry::passes
