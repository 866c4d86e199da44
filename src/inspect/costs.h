#pragma once

#include "ferry/inspect.h"
#include "ir/graph.h"

namespace ferry::inspection {

/// Fills in the nodes, parameters, FLOPs, operators and layers, for inputs of `report.shapes`.
/// If inference leaves shapes unknown and the model `can_run`, it is run to learn them.
void count_costs(const ir::Module& module, bool can_run, InspectReport& report);

}  // namespace ferry::inspection
