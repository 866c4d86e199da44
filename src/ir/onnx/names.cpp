#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/onnx/encode.h"

namespace ferry::ir {
namespace {

std::vector<const Value*> values_of(const Graph& graph) {
  std::vector<const Value*> values;
  for (const Value* input : graph.required_inputs()) values.push_back(input);
  for (const Value* initializer : graph.initializers()) values.push_back(initializer);
  for (const Node* node : graph.nodes()) {
    for (const Value* output : node->outputs()) {
      if (output) values.push_back(output);
    }
  }
  return values;
}

class Namer {
 public:
  explicit Namer(const Module& module)
      : names_(module.value_id_limit()), is_defined_(module.value_id_limit()) {
    note_names(module.graph());
    name_graph(module.graph());
  }

  std::vector<std::string> take() { return std::move(names_); }

 private:
  using Scope = std::unordered_map<std::string_view, const Value*>;

  void note_names(const Graph& graph) {
    for (const Value* value : values_of(graph)) taken_.insert(value->name());
    for (const Node* node : graph.nodes()) {
      for (const Graph* nested : node->subgraphs()) note_names(*nested);
    }
  }

  bool hides_outer(std::string_view name) const {
    return std::ranges::any_of(outer_, [&](const Scope& scope) {
      const auto found = scope.find(name);
      return found != scope.end() && is_defined_[found->second->id()];
    });
  }

  void invent_name(const Value& value) {
    std::string stem = value.name();
    if (stem.empty()) stem = value.producer() ? value.producer()->op() : "constant";
    std::string& name = names_[value.id()];
    do {
      name = stem + "_" + std::to_string(++serial_);
    } while (taken_.contains(name));
  }

  void name_graph(const Graph& graph) {
    std::vector<const Value*> values = values_of(graph);
    std::ranges::sort(values, {}, [](const Value* value) {
      return std::tuple(!value->is_input(), !value->is_output(), value->id());
    });
    Scope scope;
    for (const Value* value : values) {
      const std::string& name = value->name();
      if (!name.empty() && !hides_outer(name) && scope.emplace(name, value).second) {
        names_[value->id()] = name;
      } else {
        invent_name(*value);
      }
      is_defined_[value->id()] = !value->producer();
    }
    outer_.push_back(std::move(scope));
    for (const Node* node : graph.nodes()) {
      for (const Graph* nested : node->subgraphs()) name_graph(*nested);
      for (const Value* output : node->outputs()) {
        if (output) is_defined_[output->id()] = true;
      }
    }
    outer_.pop_back();
  }

  std::vector<std::string> names_;
  std::vector<bool> is_defined_;
  std::unordered_set<std::string_view> taken_;
  std::vector<Scope> outer_;
  std::size_t serial_ = 0;
};

}  // namespace

std::vector<std::string> unique_names(const Module& module) { return Namer(module).take(); }

}  // namespace ferry::ir
