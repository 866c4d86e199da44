#pragma once

#include "cpu/layers/lowering.h"
#include "os/thread_pool.h"

namespace ferry::cpu {

/// A region's layers with their weights packed, for inputs of any size. It keeps the graph, but
/// not the graph's weights.
struct Network {
  struct Operation {
    std::string name;
    std::string op;
    Lowered lowered;
    const Value* output = nullptr;
  };

  struct Port {
    const Value* value = nullptr;
    std::optional<int> rank;  ///< If the operations rely on it.
    Index length = 0;         ///< Of integers.

    bool holds_integers() const { return value->type() == ElementType::int64; }
    bool is_signed() const { return value->type() == ElementType::int8; }
  };

  /// A constant that an operation reads as an ordinary input, and not as packed weights.
  struct Constant {
    Integers shape;
    const void* floats = nullptr;
    Integers integers;
  };

  ir::Module module;
  std::vector<Operation> operations;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<const Value*, Constant> constants;

  /// Throws if the engine cannot run one of the nodes.
  Network(ir::Module region, const Machine& machine, WeightStore& store, Threads& threads);
};

}  // namespace ferry::cpu
