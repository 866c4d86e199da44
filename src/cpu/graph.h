// The description of a model that the engine takes. Operators have their ONNX names and meanings.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace ferry::cpu {

using ValueId = int;
constexpr ValueId no_value = -1;  ///< An optional input or output that is left out.

struct Value {
  enum class Type { float32, uint8, int8, int32, int64, other };

  std::string name;
  Type type = Type::other;
  /// Absent if not even the rank is known. A size that is not known is negative.
  std::optional<std::vector<std::int64_t>> shape;
  /// A weight's elements. They need last only until the region that uses them is built.
  const void* constant = nullptr;

  bool holds_bytes() const { return type == Type::uint8 || type == Type::int8; }

  /// How many elements a weight has. 0 for any other value.
  std::size_t constant_size() const {
    if (constant == nullptr || !shape) return 0;
    return std::reduce(shape->begin(), shape->end(), std::int64_t{1}, std::multiplies());
  }

  /// Empty unless it is a weight of that type.
  template <typename T>
  std::span<const T> elements(Type wanted) const {
    return {static_cast<const T*>(constant), type == wanted ? constant_size() : 0};
  }
};

using Attribute = std::variant<std::int64_t, float, std::string, std::vector<std::int64_t>>;

struct Node {
  std::string name;
  std::string op;  ///< After its domain, if it has one. Empty if the engine must leave it alone.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::map<std::string, Attribute> attributes;

  template <typename T>
  T attribute(const std::string& key, const T& otherwise) const {
    const auto found = attributes.find(key);
    const T* value = found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
    return value != nullptr ? *value : otherwise;
  }

  ValueId input(std::size_t index) const {
    return index < inputs.size() ? inputs[index] : no_value;
  }
};

struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;  ///< Each after those that it reads from.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;

  /// For each value, how many inputs of nodes and outputs of the graph it is.
  std::vector<int> count_uses() const {
    std::vector<int> uses(values.size());
    for (const ValueId output : outputs) ++uses[output];
    for (const Node& node : nodes) {
      for (const ValueId input : node.inputs) {
        if (input != no_value) ++uses[input];
      }
    }
    return uses;
  }
};

}  // namespace ferry::cpu
