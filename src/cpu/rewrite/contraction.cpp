#include "cpu/rewrite/contraction.h"

#include <algorithm>
#include <utility>

#include "cpu/rewrite/rewrite.h"

namespace ferry::cpu {

Contraction::Contraction(Graph& graph)
    : graph_(graph), uses_(graph.count_uses()), makers_(graph.values.size(), no_node) {
  for (int index = 0; index < size(); ++index) {
    members_.push_back({index});
    if (node(index).outputs.size() == 1 && node(index).outputs[0] != no_value) {
      makers_[node(index).outputs[0]] = index;
    }
  }
}

int Contraction::maker(ValueId id, std::string_view op, int uses) const {
  const int index = id != no_value && uses_[id] == uses ? makers_[id] : no_node;
  return index != no_node && node(index).op == op ? index : no_node;
}

std::optional<float> Contraction::scalar(ValueId id) const {
  if (id == no_value) return std::nullopt;
  const std::span<const float> elements = value(id).elements<float>(Value::Type::float32);
  if (elements.size() != 1 || value(id).shape->size() > 1) return std::nullopt;
  return elements[0];
}

void Contraction::replace(int last, const std::vector<int>& others, Node replacement) {
  const auto count = [&](const Node& reader, int change) {
    for (const ValueId input : reader.inputs) {
      if (input != no_value) uses_[input] += change;
    }
  };
  count(replacement, 1);
  count(node(last), -1);
  replacement.outputs = node(last).outputs;
  graph_.nodes[last] = std::move(replacement);
  for (const int other : others) {
    count(std::exchange(graph_.nodes[other], {}), -1);
    std::ranges::copy(std::exchange(members_[other], {}), std::back_inserter(members_[last]));
  }
}

std::vector<std::vector<int>> Contraction::finish() && {
  std::vector<Node> nodes;
  for (int index = 0; index < size(); ++index) {
    if (!members_[index].empty()) nodes.push_back(std::move(graph_.nodes[index]));
  }
  graph_.nodes = std::move(nodes);
  std::erase(members_, std::vector<int>());
  return std::move(members_);
}

std::vector<std::vector<int>> contract(Graph& graph) {
  Contraction contraction(graph);
  contract_gelu(contraction);
  contract_layer_norm(contraction);
  contract_attention(contraction);
  contract_products(contraction);
  return std::move(contraction).finish();
}

}  // namespace ferry::cpu
