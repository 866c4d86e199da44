// Before opset 17, exporters spell a layer norm out:
//   d = x - mean(x)
//   y = d / sqrt(mean(d^2) + epsilon) * scale + shift
#include "cpu/rewrite/contraction.h"

namespace ferry::cpu {
namespace {

constexpr int no_node = Contraction::no_node;

class Match {
 public:
  explicit Match(Contraction& graph) : graph_(graph) {}

  /// `last` is the Add of the shift.
  void contract(int last) {
    ValueId shift = no_value;
    ValueId scale = no_value;
    const int scaled = step(beside_row(last, shift), "Mul");
    const int divided = step(beside_row(scaled, scale), "Div");
    const int root = step(input(divided, 1), "Sqrt");
    const int padded = step(input(root, 0), "Add");
    const int epsilon_side = graph_.scalar(input(padded, 1)) ? 1 : 0;
    const std::optional<float> epsilon = graph_.scalar(input(padded, epsilon_side));
    const int variance = step(input(padded, 1 - epsilon_side), "ReduceMean");
    const int square = step(input(variance, 0), "Pow");
    const int centered = step(input(square, 0), "Sub", /*uses=*/2);
    const int mean = step(input(centered, 1), "ReduceMean");
    const ValueId x = input(mean, 0);
    if (x == no_value || input(centered, 0) != x || input(divided, 0) != input(square, 0) ||
        graph_.scalar(input(square, 1)) != 2.0F || !epsilon || !reduces_last_axis(mean) ||
        !reduces_last_axis(variance) || !has_channels_of(scale, x) || !has_channels_of(shift, x)) {
      return;
    }
    graph_.replace(last, members_,
                   {graph_.node(last).name,
                    "LayerNormalization",
                    {x, scale, shift},
                    {},
                    {{"axis", std::int64_t{-1}},
                     {"epsilon", *epsilon},
                     {"was_spelled_out", std::int64_t{1}}}});
  }

 private:
  ValueId input(int node, std::size_t index) const {
    return node == no_node ? no_value : graph_.node(node).input(index);
  }

  int step(ValueId value, std::string_view op, int uses = 1) {
    return members_.emplace_back(graph_.maker(value, op, uses));
  }

  /// The node's other input, if one is a constant vector, which it puts in `row`.
  ValueId beside_row(int node, ValueId& row) const {
    for (const int side : {1, 0}) {
      row = input(node, side);
      if (row != no_value && graph_.value(row).elements<float>(Value::Type::float32).size() > 1 &&
          graph_.value(row).shape->size() == 1) {
        return input(node, 1 - side);
      }
    }
    return no_value;
  }

  bool reduces_last_axis(int index) const {
    const Node& node = graph_.node(index);
    auto axes = node.attribute<std::vector<std::int64_t>>("axes", {});
    if (node.input(1) != no_value) {
      const auto listed = graph_.value(node.input(1)).elements<std::int64_t>(Value::Type::int64);
      axes.assign(listed.begin(), listed.end());
    }
    const auto& shape = graph_.value(node.input(0)).shape;
    return node.attribute<std::int64_t>("keepdims", 1) == 1 && axes.size() == 1 &&
           (axes[0] == -1 || (shape && axes[0] == std::ssize(*shape) - 1));
  }

  /// A last axis of 1 would be broadcast to the row's length. One of unknown size is not 1 in any
  /// useful model, and the layer refuses it if it is.
  bool has_channels_of(ValueId row, ValueId x) const {
    const auto& shape = graph_.value(x).shape;
    return !shape || (!shape->empty() &&
                      (shape->back() < 0 || shape->back() == graph_.value(row).shape->front()));
  }

  Contraction& graph_;
  std::vector<int> members_;
};

}  // namespace

void contract_layer_norm(Contraction& graph) {
  for (int index = 0; index < graph.size(); ++index) {
    if (graph.node(index).op == "Add") Match(graph).contract(index);
  }
}

}  // namespace ferry::cpu
