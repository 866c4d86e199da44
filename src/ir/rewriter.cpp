#include "ir/rewriter.h"

#include <algorithm>
#include <utility>

#include "ir/builder.h"
#include "ir/tensors.h"

namespace ferry::ir {
namespace {

std::int64_t bytes_of(const StoredTensor& tensor) {
  return static_cast<std::int64_t>(tensor.dense ? tensor.dense->byte_size() : tensor.rest.size());
}

/// Roughly what the node takes in a file.
std::int64_t bytes_of(const Node& node) {
  std::size_t bytes = 8 + node.op().size() + node.name().size() + node.rest().size();
  for (const auto* list : {&node.inputs(), &node.outputs()}) {
    for (const Value* value : *list) bytes += 2 + (value ? value->name().size() : 0);
  }
  const auto* tensor = node.get<StoredTensor>("value");
  return static_cast<std::int64_t>(bytes) + (tensor ? bytes_of(*tensor) : 0);
}

bool is_needed(const Node& node) {
  return std::ranges::any_of(node.outputs(), [](const Value* v) { return v && v->is_used(); });
}

/// Sibling graphs may use the same names, so one that moves out of its graph gets a new one.
void make_distinct(std::string& name, std::uint32_t id) {
  if (!name.empty()) name += "_" + std::to_string(id);
}

}  // namespace

Value& Rewriter::add_initializer(Graph& graph, StoredTensor tensor) {
  Value& value = Builder::add_value(graph, "");
  growth_ += bytes_of(tensor);
  Builder::set_initializer(value, std::move(tensor));
  Builder::seed_facts(value);
  return value;
}

Value* Rewriter::constant(const Node& near, Tensor tensor, std::string_view hint) {
  Value& value = add_initializer(near.graph(), {.dense = std::move(tensor)});
  value.name_ = hint;
  return &value;
}

Value* Rewriter::constant_ints(const Node& near, const Ints& list) {
  return constant(near, *from_integers(ElementType::int64, {std::ssize(list)}, list));
}

Value* Rewriter::add(Node& before, std::string_view op, const std::vector<Value*>& inputs,
                     std::vector<Attribute> attributes) {
  return add_node(before, "", op, inputs, std::move(attributes), 1).output();
}

Node& Rewriter::add_node(Node& before, std::string_view domain, std::string_view op,
                         const std::vector<Value*>& inputs, std::vector<Attribute> attributes,
                         std::size_t output_count) {
  Graph& graph = before.graph();
  Node& node = Builder::add_node(graph, {.op = std::string(op), .domain = std::string(domain)});
  node.attributes_ = std::move(attributes);
  for (std::size_t i = 0; i < inputs.size(); ++i) Builder::set_input(node, i, inputs[i]);
  for (std::size_t i = 0; i < output_count; ++i) {
    Builder::add_output(node, &Builder::add_value(graph, ""));
  }
  Builder::link(node, graph, &before);
  growth_ += bytes_of(node);
  infer(node);
  return node;
}

bool Rewriter::needs_identity(const Value& old, const Value& replacement) {
  return old.is_output() &&
         (old.graph_ != replacement.graph_ || replacement.is_input() || replacement.is_output());
}

void Rewriter::move_uses(Value& from, Value& to) {
  for (const Use& use : std::vector(from.uses_)) {
    if (use.node != to.producer_) Builder::set_input(*use.node, use.index, &to);
  }
}

void Rewriter::replace(Value& old, Value& replacement) {
  if (&old == &replacement) return;
  move_uses(old, replacement);
  if (old.is_input()) return;  // It keeps its name, and its place among the outputs.

  Value* heir = &replacement;
  if (needs_identity(old, replacement)) {
    Node& copy = Builder::add_node(*old.graph_, {.op = "Identity"});
    heir = &Builder::add_value(*old.graph_, "");
    heir->facts_ = replacement.facts_;
    Builder::set_input(copy, 0, &replacement);
    Builder::add_output(copy, heir);
    Builder::link(copy, *old.graph_, old.producer_);
  }
  Node* maker = heir->producer_;
  const bool is_new = heir->name_.empty() || (maker && maker == last_edited_);
  if (old.is_output() || (is_new && heir->graph_ == old.graph_ && !heir->is_output())) {
    std::swap(heir->name_, old.name_);
    heir->declaration_ = std::exchange(old.declaration_, std::nullopt);
  }
  if (old.is_output()) {
    std::ranges::replace(old.graph_->outputs_, &old, heir);
    heir->output_count_ = std::exchange(old.output_count_, 0);
  }
  if (is_new && maker && maker->name_.empty() && old.producer_ && !is_needed(*old.producer_) &&
      maker->graph_ == old.graph_) {
    maker->name_ = old.producer_->name_;
    if (maker->rest_.empty()) maker->rest_ = old.producer_->rest_;
  }
  last_edited_ = nullptr;
  release({&old});
}

void Rewriter::replace_with(Node& node, std::string_view op, const std::vector<Value*>& inputs,
                            std::vector<Attribute> attributes) {
  replace(*node.output(), *add(node, op, inputs, std::move(attributes)));
}

void Rewriter::replace_with_constant(Value& old, Tensor tensor) {
  replace_with_constant(old, StoredTensor{.dense = std::move(tensor)});
}

void Rewriter::replace_with_constant(Value& old, StoredTensor tensor) {
  Value& value = add_initializer(*old.graph_, std::move(tensor));
  replace(old, value);
  erase_if_unused(value);
}

void Rewriter::set_input(Node& node, std::size_t index, Value* value) {
  std::vector<Value*> inputs = node.inputs_;
  inputs.resize(std::max(inputs.size(), index + 1));
  inputs[index] = value;
  set_inputs(node, inputs);
}

void Rewriter::set_inputs(Node& node, const std::vector<Value*>& inputs) {
  std::vector<Value*> old = node.inputs_;
  std::size_t count = inputs.size();
  while (count > 0 && !inputs[count - 1]) --count;
  for (std::size_t i = 0; i < std::max(count, old.size()); ++i) {
    Builder::set_input(node, i, i < count ? inputs[i] : nullptr);
  }
  node.inputs_.resize(count);
  last_edited_ = &node;
  release(std::move(old));
}

void Rewriter::set_attribute(Node& node, std::string_view name, Attribute::Content content) {
  Attribute attribute{std::string(name), std::move(content)};
  const auto found = std::ranges::find(node.attributes_, attribute.name, &Attribute::name);
  (found == node.attributes_.end() ? node.attributes_.emplace_back() : *found) =
      std::move(attribute);
  last_edited_ = &node;
}

void Rewriter::remove_attribute(Node& node, std::string_view name) {
  std::erase_if(node.attributes_, [&](const Attribute& each) { return each.name == name; });
}

void Rewriter::remove_output(Node& node, std::size_t index) {
  if (!node.output(index)) return;
  std::exchange(node.outputs_[index], nullptr)->producer_ = nullptr;
  while (!node.outputs_.empty() && !node.outputs_.back()) node.outputs_.pop_back();
}

bool Rewriter::erase_if_unused(Node& node) {
  if (node.is_erased_ || is_needed(node)) return false;
  std::vector<Value*> released;
  erase(node, released);
  release(std::move(released));
  return true;
}

bool Rewriter::erase_if_unused(Value& initializer) {
  if (!initializer.initializer_ || initializer.is_used() || initializer.is_input()) return false;
  discard(initializer);
  return true;
}

void Rewriter::discard(Value& initializer) {
  growth_ -= bytes_of(*initializer.initializer_);
  initializer.initializer_.reset();
}

void Rewriter::release(std::vector<Value*> values) {
  while (!values.empty()) {
    Value* value = values.back();
    values.pop_back();
    if (!value || value->is_used()) continue;
    Node* node = value->producer_;
    if (!node) {
      erase_if_unused(*value);
    } else if (!node->is_erased_ && !is_needed(*node)) {
      erase(*node, values);
    }
  }
}

void Rewriter::erase(Node& node, std::vector<Value*>& released) {
  for (Graph* nested : node.subgraphs()) {
    for (Node* inner : nested->nodes()) erase(*inner, released);
    for (Value* initializer : nested->initializers()) discard(*initializer);
  }
  growth_ -= bytes_of(node);
  for (std::size_t i = 0; i < node.inputs_.size(); ++i) {
    released.push_back(node.inputs_[i]);
    Builder::set_input(node, i, nullptr);
  }
  Builder::unlink(node);
  node.attributes_ = {};
  node.is_erased_ = true;
}

void Rewriter::inline_graph(Node& node, Graph& body) {
  Graph& graph = node.graph();
  const auto adopt = [&](Value& value) {
    value.graph_ = &graph;
    value.output_count_ = 0;
    make_distinct(value.name_, value.id_);
  };
  for (Value* initializer : body.initializers()) {
    adopt(*initializer);
    graph.initializers_.push_back(initializer);
  }
  body.initializers_.clear();
  for (Node* inner : body.nodes()) {
    Builder::unlink(*inner);
    Builder::link(*inner, graph, &node);
    make_distinct(inner->name_, inner->id_);
    for (Value* output : inner->outputs_) {
      if (output) adopt(*output);
    }
  }

  // The node holds the results as inputs, so that each outlives the replacement of the others.
  const std::vector<Value*> results = std::exchange(body.outputs_, {});
  for (Value* result : results) Builder::set_input(node, node.inputs_.size(), result);
  for (std::size_t i = 0; i < results.size(); ++i) {
    Value* output = node.output(i);
    if (output && output->is_used()) replace(*output, *results[i]);
  }
  erase_if_unused(node);
}

void Rewriter::set_outputs(Graph& graph, const std::vector<Value*>& outputs) {
  std::vector<Value*> old = std::exchange(graph.outputs_, std::vector(outputs));
  for (Value* value : old) --value->output_count_;
  for (Value* value : graph.outputs_) ++value->output_count_;
  release(std::move(old));
}

void Rewriter::remove_inputs(Graph& graph, const std::vector<Value*>& inputs) {
  std::vector<Value*> removed = inputs;
  for (Value* value : removed) {
    value->is_input_ = false;
    if (!value->is_output()) value->declaration_.reset();
    Builder::seed_facts(*value);
  }
  std::erase_if(graph.inputs_, [](const Value* value) { return !value->is_input_; });
  release(std::move(removed));
}

void Rewriter::set_declaration(Value& value, std::optional<Declaration> declaration) {
  value.declaration_ = std::move(declaration);
  if (!value.is_input()) return;
  value.second_declaration_.reset();
  Builder::seed_facts(value);
}

void Rewriter::rename(Value& value, std::string name) { value.name_ = std::move(name); }

void Rewriter::infer(Node& node) {
  if (!module_.info.infer) return;
  std::vector<Facts> facts = module_.info.infer(node);
  for (std::size_t i = 0; i < facts.size(); ++i) {
    if (Value* output = node.output(i)) output->facts_ = std::move(facts[i]);
  }
}

void Rewriter::set_facts(Value& value, Facts facts) { value.facts_ = std::move(facts); }

}  // namespace ferry::ir
