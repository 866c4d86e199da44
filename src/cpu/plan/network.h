#pragma once

#include "cpu/layers/lowering.h"

namespace ferry::cpu {

/// A region's layers with their weights packed, for inputs of any size. It keeps nothing of the
/// graph that it was made from.
struct Network {
  struct Operation {
    std::string name;
    std::string op;
    Lowered lowered;
    ValueId output = no_value;
  };

  struct Port {
    ValueId value = no_value;
    std::string name;
    Value::Type type = Value::Type::float32;
    std::optional<int> rank;  ///< If the operations rely on it.
    Index length = 0;         ///< Of integers.

    bool holds_integers() const { return type == Value::Type::int64; }
  };

  /// One that an operation reads as it would a computed value.
  struct Constant {
    Integers shape;
    const void* floats = nullptr;
    Integers integers;
  };

  std::vector<Operation> operations;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<ValueId, Constant> constants;
  std::vector<bool> holds_bytes;  ///< For each value.

  /// Throws if the engine cannot run one of the nodes.
  Network(const Graph& region, const Machine& machine, WeightStore& store);
};

}  // namespace ferry::cpu
