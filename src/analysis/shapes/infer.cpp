#include "analysis/shapes.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "analysis/fused_operators.h"
#include "analysis/onnx/standard.h"
#include "analysis/shapes/operators.h"
#include "base/tensor.h"
#include "ir/facts.h"
#include "ir/rewriter.h"
#include "ir/tensors.h"

namespace ferry::analysis {
namespace {

constexpr std::size_t most_rank = 64;

std::vector<Facts> infer_if(const Node& node) {
  std::vector<Facts> results(node.outputs().size());
  const auto& first = (*node.get<Graph*>("then_branch"))->outputs();
  const auto& second = (*node.get<Graph*>("else_branch"))->outputs();
  for (std::size_t i = 0; i < std::min({results.size(), first.size(), second.size()}); ++i) {
    results[i].type = first[i]->type() ? first[i]->type() : second[i]->type();
    if (!first[i]->rank() || first[i]->rank() != second[i]->rank()) continue;
    results[i].shape = first[i]->shape();
    for (std::int64_t axis = 0; axis < *first[i]->rank(); ++axis) {
      if (first[i]->dim(axis) != second[i]->dim(axis)) (*results[i].shape)[axis] = {};
    }
  }
  return results;
}

/// The types alone, since a shape may change between iterations.
std::vector<Facts> infer_loop(const Node& node) {
  std::vector<Facts> results(node.outputs().size());
  const auto& made = (*node.get<Graph*>("body"))->outputs();
  const std::size_t skipped = node.is("Loop") ? 1 : 0;  // The condition.
  for (std::size_t i = 0; i < results.size() && i + skipped < made.size(); ++i) {
    results[i].type = made[i + skipped]->type();
  }
  return results;
}

Inference inference_for(const Node& node) {
  static const auto table = [] {
    std::unordered_map<std::string_view, Inference> all;
    for (const Inferences& family : {elementwise_inferences(), reshaping_inferences(),
                                     indexing_inferences(), layer_inferences()}) {
      all.insert(family.begin(), family.end());
    }
    return all;
  }();
  const auto found = table.find(node.op());
  return found != table.end() && node.is_standard() ? found->second : nullptr;
}

std::vector<Facts> infer_unchecked(const Node& node) {
  // Broadcasting, among much else, meant something different before opset 7.
  if (node.graph().module().opset() < 7) return std::vector<Facts>(node.outputs().size());
  if (node.is("Constant") && node.output()->constant()) return {given_facts(*node.output())};
  if (node.is("If")) return infer_if(node);
  if (node.is("Loop") || node.is("Scan")) return infer_loop(node);
  if (node.is("Split")) return infer_split(node);
  if (is_fused(node)) return infer_fused(node);
  const Inference inference = inference_for(node);
  if (!inference) return infer_by_schema(node);
  std::vector<Facts> results = {inference(node)};
  if (node.is("MaxPool") && node.outputs().size() == 2) {
    results.push_back({ElementType::int64, results[0].shape});
  }
  return results;
}

/// Forgets elements that would have wrapped around. Sizes are taken to fit in 32 bits.
void settle_elements(Facts& facts) {
  if (!facts.elements) return;
  const bool is_whole =
      facts.type && (is_integer(*facts.type) || facts.type == ElementType::boolean);
  if (!is_whole || tracked_count(facts.shape) != std::ssize(*facts.elements)) {
    return facts.elements.reset();
  }
  const bool is_wide = facts.type == ElementType::int64;
  for (Dim& element : *facts.elements) {
    const bool fits =
        is_wide ||
        (element.is_number() ? from_integers(*facts.type, {}, {*element.number()}).has_value()
                             : facts.type == ElementType::int32);
    if (!fits) element = {};
  }
  if (std::ranges::none_of(*facts.elements, &Dim::is_known) && !facts.elements->empty()) {
    facts.elements.reset();
  }
}

void settle(const Value& value, Facts& facts) {
  if (!facts.type) facts.type = declared_type(value);
  const auto is_absurd = [](const Dim& dim) { return dim.is_number() && !dim.is_at_least(0); };
  if (facts.shape &&
      (facts.shape->size() > most_rank || std::ranges::any_of(*facts.shape, is_absurd))) {
    facts.shape.reset();
  }
  for (std::size_t axis = 0; facts.shape && axis < facts.shape->size(); ++axis) {
    Dim& dim = (*facts.shape)[axis];
    dim = dim.is_known() ? dim.known_at_least(0)
                         : symbol_for(value, axis, "", Dim::Range::non_negative);
  }
  settle_elements(facts);
}

void infer_graph(const Graph& graph, Rewriter& rewriter) {
  for (Node* node : graph.nodes()) {
    for (const Graph* nested : node->subgraphs()) infer_graph(*nested, rewriter);
    rewriter.infer(*node);
  }
}

}  // namespace

std::vector<Facts> infer_outputs(const Node& node) {
  std::vector<Facts> results = infer_unchecked(node);
  results.resize(node.outputs().size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (const Value* output = node.output(i)) settle(*output, results[i]);
  }
  return results;
}

void infer_shapes(Module& module) {
  module.info.infer = infer_outputs;
  Rewriter rewriter(module);
  infer_graph(module.graph(), rewriter);
}

std::optional<std::size_t> normalized_axis(std::int64_t axis, std::size_t rank) {
  return ir::from_front(axis, static_cast<std::int64_t>(rank));
}

std::optional<std::vector<std::size_t>> normalized_axes(const std::optional<Ints>& axes,
                                                        std::size_t rank) {
  if (!axes) return std::nullopt;
  std::vector<std::size_t> all;
  for (const std::int64_t given : *axes) {
    const auto axis = normalized_axis(given, rank);
    if (!axis || std::ranges::count(all, *axis) > 0) return std::nullopt;
    all.push_back(*axis);
  }
  return all;
}

std::optional<Dims> list_of(const Value* value) {
  if (!value) return std::nullopt;
  if (value->facts().elements) return value->facts().elements;
  const auto count = tracked_count(value->shape());
  return count ? std::optional(Dims(*count)) : std::nullopt;
}

std::optional<Dims> list_from(const Node& node, std::string_view attribute, std::size_t index) {
  if (const auto* list = node.get<Ints>(attribute)) return to_dims(*list);
  return list_of(node.input(index));
}

std::optional<Dims> tabulate(const std::optional<Dims>& shape,
                             const std::function<Dim(const Ints&)>& element) {
  const auto count = tracked_count(shape);
  if (!count) return std::nullopt;
  Dims elements;
  Ints index(shape->size());
  while (std::ssize(elements) < *count) {
    elements.push_back(element(index));
    for (std::size_t axis = index.size(); axis-- > 0;) {
      if (++index[axis] != (*shape)[axis]) break;
      index[axis] = 0;
    }
  }
  return elements;
}

Dim element_at(const Value& value, const Ints& index) {
  const Facts& facts = value.facts();
  if (!facts.elements || facts.shape->size() > index.size()) return {};
  std::int64_t offset = 0;
  auto position = index.end() - std::ssize(*facts.shape);
  for (const Dim& dim : *facts.shape) {
    const std::int64_t size = *dim.number();
    const std::int64_t at = size == 1 ? 0 : *position;
    if (at < 0 || at >= size) return {};
    offset = offset * size + at;
    ++position;
  }
  return (*facts.elements)[offset];
}

}  // namespace ferry::analysis
