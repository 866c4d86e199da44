// A module's inputs, in the runtime's terms.
#pragma once

#include <optional>
#include <string>

#include "bench/generated_inputs.h"
#include "ir/graph.h"
#include "model_file/header.h"

namespace ferry::verification {

/// A copy whose inputs have these sizes, where they are not -1, and whose shapes are inferred.
ir::Module with_shapes(const ir::Module& module, const InputShapes& shapes);

/// A copy with its shapes inferred, in which the values that rewrites have made have names too.
ir::Module with_named_values(const ir::Module& module);

InputShapes shapes_of(const Tensors& tensors);

/// A copy with the bodies of its local functions in place of their calls, if they can be.
ir::Module without_functions(const ir::Module& module);

/// The values of the node's own graph and outer ones that it reads, in its subgraphs too.
std::vector<const ir::Value*> values_read_by(const ir::Node& node);

}  // namespace ferry::verification
