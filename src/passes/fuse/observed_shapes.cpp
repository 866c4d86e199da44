#include "passes/fuse/observed_shapes.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "compare/recording.h"
#include "ir/builder.h"

namespace ferry::passes::fusion {
namespace {

using ir::Builder;
using ir::Node;
using ir::Value;

std::string probe_name(std::uint32_t id) { return fmt::format("ferry.shape.{}", id); }

/// Makes the shape of each value whose shape may vary an output. Returns those values' ids.
std::vector<std::uint32_t> add_probes(ir::Graph& graph) {
  std::vector<std::uint32_t> ids;
  const auto probe = [&](Value* value, Node* before) {
    if (!value || !value->type() || (value->shape() && to_numbers(*value->shape()))) return;
    Node& node = Builder::add_node(graph, {.op = "Shape"});
    Value& shape = Builder::add_value(graph, probe_name(value->id()));
    Builder::set_input(node, 0, value);
    Builder::add_output(node, &shape);
    Builder::link(node, graph, before);
    Builder::declare(shape, {static_cast<int>(ElementType::int64)});
    Builder::add_output(shape);
    ids.push_back(value->id());
  };
  for (const Node* node : graph.nodes()) {
    for (Value* output : node->outputs()) probe(output, node->next());
  }
  for (Value* input : graph.inputs()) probe(input, nullptr);
  return ids;
}

}  // namespace

Size times(Size a, const Size& b) {
  std::ranges::transform(a, b, a.begin(), std::multiplies());
  return a;
}

std::optional<std::int64_t> fixed(const Size& size) {
  if (std::ranges::count(size, size.front()) != std::ssize(size)) return std::nullopt;
  return size.front();
}

ObservedShapes::ObservedShapes(const ir::Module& module, verification::SampleSettings settings,
                               int threads, const std::string& name) {
  ir::Module probed = module.clone();
  const std::vector<std::uint32_t> ids = add_probes(probed.graph());
  if (ids.empty()) return;
  settings.most_data = 2;
  const auto answers = record(probed, name, settings, {.threads = threads}).answers;
  if (answers.empty()) return;
  runs_ = answers.size();
  for (const std::uint32_t id : ids) {
    const std::string output = probe_name(id);
    Sizes sizes(answers.front().outputs.at(output).size());
    bool keeps_rank = true;
    for (const verification::Answer& answer : answers) {
      const auto shape = answer.outputs.at(output).values<std::int64_t>();
      keeps_rank &= shape.size() == sizes.size();
      for (std::size_t i = 0; keeps_rank && i < shape.size(); ++i) sizes[i].push_back(shape[i]);
    }
    if (keeps_rank) shapes_.emplace(id, std::move(sizes));
  }
}

std::optional<Sizes> ObservedShapes::of(const Value& value) const {
  if (const auto found = shapes_.find(value.id()); found != shapes_.end()) return found->second;
  const auto numbers = value.shape() ? to_numbers(*value.shape()) : std::nullopt;
  if (!numbers) return std::nullopt;
  Sizes sizes;
  for (const std::int64_t number : *numbers) sizes.push_back(always(number));
  return sizes;
}

std::optional<std::int64_t> ObservedShapes::width_of(const Value& value) const {
  if (value.dim(-1).is_number()) return value.dim(-1).number();
  const auto sizes = of(value);
  return sizes && !sizes->empty() ? fixed(sizes->back()) : std::nullopt;
}

Size ObservedShapes::always(std::int64_t size) const { return Size(runs_, size); }

void ObservedShapes::inherit(const Value& heir, const Value& old) {
  if (auto sizes = of(old)) shapes_[heir.id()] = std::move(*sizes);
}

}  // namespace ferry::passes::fusion
