#pragma once

#include "cpu/layers/lowering.h"
#include "cpu/plan/program.h"

namespace ferry::cpu {

/// A region's layers with their weights packed, for inputs of any size. It keeps nothing of the
/// graph that it was made from.
struct Network {
  struct Port {
    ValueId value = no_value;
    std::string name;
    int rank = 0;
    bool is_signed = false;  ///< It holds int8.
  };

  std::vector<Call> calls;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Buffer> values;  ///< With no sizes yet.
  Layout layout = Layout::planes;

  /// Throws if the engine cannot run one of the nodes.
  Network(const Graph& graph, const Machine& machine, WeightStore& store);
};

}  // namespace ferry::cpu
