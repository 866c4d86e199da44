#include <algorithm>

#include "cpu/rewrite/rewrite.h"
#include "ir/builder.h"

namespace ferry::cpu {
namespace {

using ir::Builder;
using ir::Ints;
using ir::Node;
using ir::Value;
using Attributes = std::vector<ir::Attribute>;

constexpr std::size_t mask_input = 5;  // Of MultiHeadAttention.

class Decomposition {
 public:
  explicit Decomposition(Node& node) : node_(node) {}

  std::vector<Node*> take() && {
    const std::string op = qualified_op(node_);
    if (op == "Split") split();
    if (op == "com.microsoft::Gelu" || op == "com.microsoft::BiasGelu") gelu("none");
    if (op == "com.microsoft::FastGelu") gelu("tanh");
    if (op == "com.microsoft::SkipLayerNormalization") skip_normalization();
    if (op == "com.microsoft::MultiHeadAttention") attention();
    if (parts_.empty()) return {&node_};
    for (std::size_t i = 0; i < node_.inputs().size(); ++i) Builder::set_input(node_, i, nullptr);
    Builder::unlink(node_);
    return std::move(parts_);
  }

 private:
  /// With no `result`, it makes a new one.
  Value* add(const std::string& op, const std::vector<Value*>& inputs,
             const Attributes& attributes = {}, Value* result = nullptr, const char* domain = "") {
    Node& part = Builder::add_node(node_.graph(), {op, domain, node_.name()});
    for (Value* input : inputs) Builder::set_input(part, part.inputs().size(), input);
    for (const ir::Attribute& attribute : attributes) Builder::add_attribute(part, attribute);
    if (!result) {
      result = &Builder::add_value(node_.graph(), node_.name());
      Builder::set_facts(*result, {ElementType::float32});
    }
    Builder::add_output(part, result);
    Builder::link(part, node_.graph(), &node_);
    parts_.push_back(&part);
    return result;
  }

  Value* with_bias(Value* bias) {
    return bias ? add("Add", {node_.input(0), bias}) : node_.input(0);
  }

  void split() {
    const std::int64_t parts = std::ssize(node_.outputs());
    for (std::int64_t part = 0; part < parts; ++part) {
      Attributes attributes = node_.attributes();
      attributes.insert(attributes.end(), {{"part", part}, {"parts", parts}});
      add("Part", node_.inputs(), attributes, node_.output(part), engine_domain);
    }
  }

  void gelu(const std::string& approximate) {
    add("Gelu", {with_bias(node_.input(1))}, {{"approximate", approximate}}, node_.output());
  }

  void skip_normalization() {
    Value* sum = add("Add", {with_bias(node_.input(4)), node_.input(1)}, {}, node_.output(3));
    add("LayerNormalization", {sum, node_.input(2), node_.input(3)},
        {{"epsilon", node_.get_float("epsilon", 1e-12F)}}, node_.output());
  }

  void attention() {
    const std::int64_t heads = node_.get_int("num_heads", 0);
    const auto by_head = [&](std::size_t input, const Ints& permutation) {
      const Attributes shape{{"shape", Ints{0, 0, heads, -1}}, {"input_rank", std::int64_t{3}}};
      return add("Transpose", {add("Reshape", {node_.input(input)}, shape)},
                 {{"perm", permutation}});
    };
    const Ints swap{0, 2, 1, 3};
    std::vector inputs{by_head(0, swap), by_head(1, {0, 2, 3, 1}), by_head(2, swap)};
    if (node_.input(mask_input)) inputs.push_back(node_.input(mask_input));
    Value* result =
        add("Attention", inputs, {{"scale", node_.get_float("scale", 0)}}, nullptr, engine_domain);
    add("Reshape", {add("Transpose", {result}, {{"perm", swap}})}, {{"shape", Ints{0, 0, -1}}},
        node_.output());
  }

  Node& node_;
  std::vector<Node*> parts_;
};

}  // namespace

std::optional<Declined> why_not_decomposed(const Node& node) {
  const std::string op = qualified_op(node);
  if (op == "com.microsoft::SkipLayerNormalization" && (node.output(1) || node.output(2))) {
    return Declined{"it gives its mean or its deviation"};
  }
  if (op != "com.microsoft::MultiHeadAttention") return std::nullopt;
  for (std::size_t i = 0; i < std::max(node.inputs().size(), mask_input); ++i) {
    if (i == mask_input || (node.input(i) != nullptr) == (i < 3)) continue;
    return Declined{"it has packed inputs, a bias, a key mask or a past"};
  }
  if (std::ranges::count_if(node.outputs(), std::identity()) != 1)
    return Declined{"it gives its keys and values, for a cache"};
  if (node.get_int("num_heads", 0) < 1) return Declined{"it does not state its heads"};
  if (node.get_int("unidirectional", 0) != 0) return Declined{"it is causal"};
  return std::nullopt;
}

std::vector<Node*> decompose(Node& node) {
  return why_not_decomposed(node) ? std::vector{&node} : Decomposition(node).take();
}

}  // namespace ferry::cpu
