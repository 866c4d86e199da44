#pragma once

#include "cpu/plan/program.h"

namespace ferry::cpu {

/// A region's layers with their weights packed, for inputs of any size. It keeps nothing of the
/// graph that it was made from.
struct Network {
  struct Port {
    ValueId value = no_value;
    std::string name;
    int rank = 0;
  };

  std::vector<Call> calls;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::size_t value_count = 0;

  /// Throws if the engine cannot run one of the nodes.
  Network(const Graph& graph, const Machine& machine, WeightStore& store);
};

}  // namespace ferry::cpu
