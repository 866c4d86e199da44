#pragma once

#include "ferry/inspect.h"
#include "graph/graph.h"

namespace ferry::inspection {

/// Fills in the nodes, parameters, FLOPs, operators and layers, for inputs of `report.shapes`.
/// If inference leaves shapes unknown and the model `can_run`, it is run to learn them.
void count_costs(const graph::Module& module, bool can_run, InspectReport& report);

/// "Conv", or "com.microsoft::Gelu".
std::string qualified_op(const graph::Node& node);

}  // namespace ferry::inspection
