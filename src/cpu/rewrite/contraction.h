#pragma once

#include "cpu/graph.h"

namespace ferry::cpu {

/// A graph in which patterns are being replaced by single nodes.
class Contraction {
 public:
  static constexpr int no_node = -1;

  explicit Contraction(Graph& graph);

  int size() const { return static_cast<int>(graph_.nodes.size()); }
  const Node& node(int index) const { return graph_.nodes[index]; }
  const Value& value(ValueId id) const { return graph_.values[id]; }
  int uses(ValueId id) const { return uses_[id]; }

  /// The node that makes a value, if it is an `op` and the value is used just that many times.
  int maker(ValueId id, std::string_view op, int uses = 1) const;

  /// A constant of one float, which cannot add to the rank of a matrix.
  std::optional<float> scalar(ValueId id) const;

  /// Puts the node in the place of `last`, with its output, and drops the `others`.
  void replace(int last, const std::vector<int>& others, Node replacement);

  /// Closes the gaps. For each node, the indices of those that it stands for.
  std::vector<std::vector<int>> finish() &&;

 private:
  Graph& graph_;
  std::vector<int> uses_;
  std::vector<int> makers_;
  std::vector<std::vector<int>> members_;
};

// The patterns, each in a file of its own.
void contract_attention(Contraction& graph);
void contract_gelu(Contraction& graph);
void contract_layer_norm(Contraction& graph);
void contract_products(Contraction& graph);

}  // namespace ferry::cpu
