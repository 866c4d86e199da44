#include "ir/builder.h"

#include <algorithm>
#include <utility>

#include "ir/facts.h"

namespace ferry::ir {

Value& Builder::add_input(Graph& graph, std::string_view name, ElementType type,
                          const Shape& shape) {
  Value& input = add_value(graph, name);
  Declaration declared{static_cast<int>(type), std::vector<DeclaredAxis>()};
  for (const std::int64_t size : shape) {
    declared.shape->push_back({size < 0 ? std::nullopt : std::optional(size)});
  }
  declare(input, std::move(declared));
  add_input(input);
  seed_facts(input);
  return input;
}

Value& Builder::add_constant(Graph& graph, std::string_view name, Tensor tensor) {
  Value& constant = add_value(graph, name);
  set_initializer(constant, {.dense = std::move(tensor)});
  seed_facts(constant);
  return constant;
}

Value& Builder::append(Graph& graph, NodeLabel label, const std::vector<Value*>& inputs,
                       std::vector<Attribute> attributes) {
  Value& output = add_value(graph, label.name);
  Node& node = add_node(graph, std::move(label));
  for (Value* input : inputs) set_input(node, node.inputs_.size(), input);
  node.attributes_ = std::move(attributes);
  add_output(node, &output);
  link(node, graph, nullptr);
  return output;
}

Graph& Builder::add_graph(Node& owner) {
  Module& module = owner.graph().module();
  Graph& graph = module.graphs_.emplace_back();
  graph.module_ = &module;
  graph.owner_ = &owner;
  return graph;
}

Value& Builder::add_value(Graph& graph, std::string_view name) {
  Value& value = graph.module_->values_.emplace_back();
  value.id_ = graph.module_->values_.size() - 1;
  value.name_ = name;
  value.graph_ = &graph;
  return value;
}

Node& Builder::add_node(Graph& graph, NodeLabel label) {
  Node& node = graph.module_->nodes_.emplace_back();
  node.id_ = graph.module_->nodes_.size() - 1;
  node.graph_ = &graph;
  node.is_standard_ = label.domain.empty() || label.domain == "ai.onnx";
  node.op_ = std::move(label.op);
  node.domain_ = std::move(label.domain);
  node.name_ = std::move(label.name);
  node.overload_ = std::move(label.overload);
  node.rest_ = std::move(label.rest);
  return node;
}

void Builder::link(Node& node, Graph& graph, Node* before) {
  node.graph_ = &graph;
  node.next_ = before;
  node.previous_ = before ? before->previous_ : graph.last_;
  (node.previous_ ? node.previous_->next_ : graph.first_) = &node;
  (before ? before->previous_ : graph.last_) = &node;

  constexpr std::uint64_t gap = std::uint64_t{1} << 36;
  constexpr std::uint64_t step = std::uint64_t{1} << 18;
  const std::uint64_t after = node.previous_ ? node.previous_->position_ : 0;
  node.position_ = after + (before ? std::min((before->position_ - after) / 2, step) : gap);
  if (node.position_ > after) return;
  std::uint64_t position = 0;
  for (Node* each = graph.first_; each; each = each->next_) each->position_ = position += gap;
}

void Builder::unlink(Node& node) {
  (node.previous_ ? node.previous_->next_ : node.graph_->first_) = node.next_;
  (node.next_ ? node.next_->previous_ : node.graph_->last_) = node.previous_;
  node.previous_ = node.next_ = nullptr;
}

void Builder::set_input(Node& node, std::size_t index, Value* value) {
  if (index >= node.inputs_.size()) {
    node.inputs_.resize(index + 1);
    node.use_positions_.resize(index + 1);
  }
  if (Value* old = node.inputs_[index]) {
    // Swap with the last use and pop, so that removal is O(1).
    const std::size_t gap = node.use_positions_[index];
    const Use last = old->uses_.back();
    old->uses_[gap] = last;
    last.node->use_positions_[last.index] = gap;
    old->uses_.pop_back();
  }
  node.inputs_[index] = value;
  if (value) {
    node.use_positions_[index] = value->uses_.size();
    value->uses_.push_back({&node, index});
  }
}

void Builder::add_output(Node& node, Value* value) {
  node.outputs_.push_back(value);
  if (value) value->producer_ = &node;
}

void Builder::add_attribute(Node& node, Attribute attribute) {
  node.attributes_.push_back(std::move(attribute));
}

void Builder::add_input(Value& value) {
  value.is_input_ = true;
  value.graph_->inputs_.push_back(&value);
}

void Builder::add_output(Value& value) {
  ++value.output_count_;
  value.graph_->outputs_.push_back(&value);
}

void Builder::set_initializer(Value& value, StoredTensor tensor) {
  if (!value.initializer_) value.graph_->initializers_.push_back(&value);
  tensor.name.clear();
  value.initializer_ = std::make_shared<const StoredTensor>(std::move(tensor));
}

void Builder::declare(Value& value, Declaration declaration) {
  if (!value.declaration_) {
    value.declaration_ = std::move(declaration);
  } else {
    value.second_declaration_ =
        std::make_shared<const std::optional<Declaration>>(std::move(declaration));
  }
}

void Builder::set_label(Graph& graph, std::string name, std::string rest) {
  graph.name_ = std::move(name);
  graph.rest_ = std::move(rest);
}

void Builder::seed_facts(Value& value) { value.facts_ = given_facts(value); }

}  // namespace ferry::ir
