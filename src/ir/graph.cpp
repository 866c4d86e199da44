#include "ir/graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "ir/tensors.h"

namespace ferry::ir {
namespace {

bool is_default_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

void append_nodes(const Graph& graph, std::vector<Node*>& all) {
  for (Node* node : graph.nodes()) {
    all.push_back(node);
    for (const Graph* nested : node->subgraphs()) append_nodes(*nested, all);
  }
}

}  // namespace

Node* Value::produced_by(std::string_view op) const {
  return producer_ && producer_->is(op) ? producer_ : nullptr;
}

Node* Value::only_user() const {
  return uses_.size() == 1 && !is_output() ? uses_[0].node : nullptr;
}

bool Value::is_available_at(const Node& node) const {
  const Node* holder = &node;
  while (holder && holder->graph_ != graph_) holder = holder->graph_->owner();
  if (!holder) return false;
  if (!producer_) return is_input_ || initializer_;
  return !producer_->is_erased_ && producer_->position_ < holder->position_;
}

const Tensor* Value::constant() const {
  const StoredTensor* stored = is_input_ ? nullptr : initializer_.get();
  if (const Node* node = produced_by("Constant")) stored = node->get<StoredTensor>("value");
  return stored && stored->dense ? &*stored->dense : nullptr;
}

std::optional<Ints> Value::integers() const {
  if (const Tensor* tensor = constant()) return to_integers(*tensor);
  return facts_.elements ? to_numbers(*facts_.elements) : std::nullopt;
}

std::optional<std::int64_t> Value::rank() const {
  return facts_.shape ? std::optional(std::ssize(*facts_.shape)) : std::nullopt;
}

Dim Value::dim(std::int64_t axis) const {
  const std::int64_t count = rank().value_or(0);
  if (axis < -count || axis >= count) return {};
  return (*facts_.shape)[axis < 0 ? axis + count : axis];
}

const Tensor* Node::constant_input(std::size_t i) const {
  return input(i) ? input(i)->constant() : nullptr;
}

const Attribute* Node::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes_, name, &Attribute::name);
  return found == attributes_.end() ? nullptr : &*found;
}

std::int64_t Node::get_int(std::string_view name, std::int64_t otherwise) const {
  const auto* found = get<std::int64_t>(name);
  return found ? *found : otherwise;
}

float Node::get_float(std::string_view name, float otherwise) const {
  const auto* found = get<float>(name);
  return found ? *found : otherwise;
}

std::string Node::get_string(std::string_view name, std::string_view otherwise) const {
  const auto* found = get<std::string>(name);
  return found ? *found : std::string(otherwise);
}

Ints Node::get_ints(std::string_view name, Ints otherwise) const {
  if (const auto* found = get<Ints>(name)) return *found;
  return otherwise;
}

std::optional<Ints> Node::ints_from(std::string_view name, std::size_t input_index,
                                    Ints otherwise) const {
  if (const Value* given = input(input_index)) return given->integers();
  return get_ints(name, std::move(otherwise));
}

std::vector<Graph*> Node::subgraphs() const {
  std::vector<Graph*> graphs;
  for (const Attribute& attribute : attributes_) {
    if (const auto* one = std::get_if<Graph*>(&attribute.content)) graphs.push_back(*one);
    if (const auto* many = std::get_if<std::vector<Graph*>>(&attribute.content)) {
      graphs.insert(graphs.end(), many->begin(), many->end());
    }
  }
  return graphs;
}

std::vector<Value*> Graph::required_inputs() const {
  std::vector<Value*> required = inputs_;
  std::erase_if(required, [](const Value* value) { return value->initializer(); });
  return required;
}

std::vector<Value*> Graph::initializers() const {
  std::vector<Value*> live = initializers_;
  std::erase_if(live, [](const Value* value) { return !value->initializer(); });
  return live;
}

std::vector<Node*> Graph::nodes() const {
  std::vector<Node*> list;
  for (Node* node = first_; node; node = node->next_) list.push_back(node);
  return list;
}

std::vector<Node*> Graph::all_nodes() const {
  std::vector<Node*> all;
  append_nodes(*this, all);
  return all;
}

void ModuleInfo::set_metadata(const std::string& key, const std::string& value) {
  std::erase_if(metadata, [&](const auto& entry) { return entry.first == key; });
  metadata.emplace_back(key, value);
}

Module::Module() : main_(&graphs_.emplace_back()) { main_->module_ = this; }

Module::Module(Module&& other) noexcept { *this = std::move(other); }

Module& Module::operator=(Module&& other) noexcept {
  info = std::move(other.info);
  graphs_ = std::move(other.graphs_);
  nodes_ = std::move(other.nodes_);
  values_ = std::move(other.values_);
  main_ = std::exchange(other.main_, nullptr);
  for (Graph& graph : graphs_) graph.module_ = this;
  return *this;
}

Module::~Module() = default;

Module Module::clone() const {
  Module copy;
  copy.info = info;
  copy.graphs_ = graphs_;
  copy.nodes_ = nodes_;
  copy.values_ = values_;
  copy.main_ = &copy.graphs_.front();

  // The copies still point into this module.
  std::unordered_map<const Graph*, Graph*> twins;
  for (std::size_t i = 0; i < graphs_.size(); ++i) twins[&graphs_[i]] = &copy.graphs_[i];
  const auto move_graph = [&](Graph*& graph) { graph = twins.at(graph); };
  const auto move_node = [&](Node*& node) { node = node ? &copy.nodes_[node->id_] : nullptr; };
  const auto move_values = [&](std::vector<Value*>& list) {
    for (Value*& value : list) value = value ? &copy.values_[value->id_] : nullptr;
  };
  for (Graph& graph : copy.graphs_) {
    graph.module_ = &copy;
    for (Node** node : {&graph.owner_, &graph.first_, &graph.last_}) move_node(*node);
    for (auto* list : {&graph.inputs_, &graph.outputs_, &graph.initializers_}) move_values(*list);
  }
  for (Node& node : copy.nodes_) {
    move_graph(node.graph_);
    move_node(node.previous_);
    move_node(node.next_);
    move_values(node.inputs_);
    move_values(node.outputs_);
    for (Attribute& attribute : node.attributes_) {
      if (auto* one = std::get_if<Graph*>(&attribute.content)) move_graph(*one);
      if (auto* many = std::get_if<std::vector<Graph*>>(&attribute.content)) {
        std::ranges::for_each(*many, move_graph);
      }
    }
  }
  for (Value& value : copy.values_) {
    move_graph(value.graph_);
    move_node(value.producer_);
    for (Use& use : value.uses_) move_node(use.node);
  }
  return copy;
}

std::int64_t Module::opset(std::string_view domain) const {
  std::int64_t version = 0;
  for (const Opset& entry : info.opsets) {
    if (entry.domain == domain || (is_default_domain(domain) && is_default_domain(entry.domain))) {
      version = entry.version;
    }
  }
  return version;
}

std::string qualified_op(std::string_view domain, std::string_view op) {
  return is_default_domain(domain) ? std::string(op) : fmt::format("{}::{}", domain, op);
}

std::string describe(const Node& node) {
  if (!node.name().empty()) return fmt::format("{} \"{}\"", node.op(), node.name());
  for (const Value* output : node.outputs()) {
    if (output && !output->name().empty()) {
      return fmt::format("{} that makes \"{}\"", node.op(), output->name());
    }
  }
  return node.op();
}

std::string describe(const Facts& facts) {
  return fmt::format("{} {}", facts.type ? to_string(*facts.type) : "?",
                     facts.shape ? describe(*facts.shape) : "of any shape");
}

}  // namespace ferry::ir
