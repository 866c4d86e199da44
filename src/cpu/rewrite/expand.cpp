#include <algorithm>
#include <utility>

#include "cpu/rewrite/rewrite.h"

namespace ferry::cpu {
namespace {

using Integers = std::vector<std::int64_t>;
using Attributes = std::map<std::string, Attribute>;

class Expansion {
 public:
  Expansion(const Node& node, std::vector<Value>& values) : node_(node), values_(values) {}

  std::vector<Node> take() && {
    if (node_.op == "Split") split();
    if (node_.op == "com.microsoft.Gelu" || node_.op == "com.microsoft.BiasGelu") gelu("none");
    if (node_.op == "com.microsoft.FastGelu") gelu("tanh");
    if (node_.op == "com.microsoft.SkipLayerNormalization") skip_normalization();
    if (node_.op == "com.microsoft.MultiHeadAttention") attention();
    if (parts_.empty()) parts_.push_back(node_);
    return std::move(parts_);
  }

 private:
  ValueId output(std::size_t index) const {
    return index < node_.outputs.size() ? node_.outputs[index] : no_value;
  }

  ValueId add(const std::string& op, std::vector<ValueId> inputs, Attributes attributes = {},
              ValueId result = no_value) {
    if (result == no_value) {
      result = static_cast<ValueId>(values_.size());
      values_.push_back({node_.name, Value::Type::float32});
    }
    parts_.push_back({node_.name, op, std::move(inputs), {result}, std::move(attributes)});
    return result;
  }

  ValueId with_bias(ValueId bias) {
    return bias == no_value ? node_.input(0) : add("Add", {node_.input(0), bias});
  }

  void split() {
    Attributes attributes = node_.attributes;
    attributes["parts"] = std::int64_t{std::ssize(node_.outputs)};
    for (std::int64_t part = 0; part < std::ssize(node_.outputs); ++part) {
      attributes["part"] = part;
      add("ferry.Part", node_.inputs, attributes, output(part));
    }
  }

  void gelu(const std::string& approximate) {
    add("Gelu", {with_bias(node_.input(1))}, {{"approximate", approximate}}, output(0));
  }

  void skip_normalization() {
    if (output(1) != no_value || output(2) != no_value) return;
    const ValueId sum = add("Add", {with_bias(node_.input(4)), node_.input(1)}, {}, output(3));
    add("LayerNormalization", {sum, node_.input(2), node_.input(3)},
        {{"epsilon", node_.attribute("epsilon", 1e-12F)}}, output(0));
  }

  void attention() {
    constexpr std::size_t mask = 5;
    for (std::size_t i = 0; i < std::max(node_.inputs.size(), mask); ++i) {
      if (i != mask && (node_.input(i) != no_value) != (i < 3)) return;
    }
    const auto is_used = [](ValueId value) { return value != no_value; };
    const auto heads = node_.attribute<std::int64_t>("num_heads", 0);
    if (std::ranges::count_if(node_.outputs, is_used) != 1 || heads < 1 ||
        node_.attribute<std::int64_t>("unidirectional", 0) != 0) {
      return;
    }
    const auto by_head = [&](std::size_t input, const Integers& permutation) {
      const Attributes shape{{"shape", Integers{0, 0, heads, -1}}, {"input_rank", std::int64_t{3}}};
      return add("Transpose", {add("Reshape", {node_.input(input)}, shape)},
                 {{"perm", permutation}});
    };
    const Integers swap{0, 2, 1, 3};
    std::vector inputs{by_head(0, swap), by_head(1, {0, 2, 3, 1}), by_head(2, swap)};
    if (node_.input(mask) != no_value) inputs.push_back(node_.input(mask));
    const ValueId result =
        add("ferry.Attention", inputs, {{"scale", node_.attribute("scale", 0.0F)}});
    add("Reshape", {add("Transpose", {result}, {{"perm", swap}})}, {{"shape", Integers{0, 0, -1}}},
        output(0));
  }

  const Node& node_;
  std::vector<Value>& values_;
  std::vector<Node> parts_;
};

}  // namespace

std::vector<Node> expand(const Node& node, std::vector<Value>& values) {
  return Expansion(node, values).take();
}

Graph rewritten(Graph graph) {
  for (const Node& node : std::exchange(graph.nodes, {})) {
    std::ranges::move(expand(node, graph.values), std::back_inserter(graph.nodes));
  }
  contract(graph);
  return graph;
}

}  // namespace ferry::cpu
