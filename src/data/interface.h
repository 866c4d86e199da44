// A module's inputs, in the runtime's terms.
#pragma once

#include <optional>
#include <string>

#include "bench/generated_inputs.h"
#include "graph/graph.h"
#include "model_file/header.h"

namespace ferry::verification {

/// The value as it is declared, if that is as a tensor of numbers.
std::optional<TensorInfo> declared_info(const graph::Value& value);

/// Only the name, the inputs and the metadata are filled in.
ModelHeader interface_of(const graph::Module& module, const std::string& name);

/// A copy whose inputs have these sizes, where they are not -1, and whose shapes are inferred.
graph::Module with_shapes(const graph::Module& module, const InputShapes& shapes);

/// A copy with its shapes inferred, in which the values that rewrites have made have names too.
graph::Module with_named_values(const graph::Module& module);

InputShapes shapes_of(const Tensors& tensors);

/// A copy with the bodies of its local functions in place of their calls, if they can be.
graph::Module without_functions(const graph::Module& module);

/// The values of the node's own graph and outer ones that it reads, in its subgraphs too.
std::vector<const graph::Value*> values_read_by(const graph::Node& node);

}  // namespace ferry::verification
