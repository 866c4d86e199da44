// Operators that read a shape, or make a tensor of a given one.
#include <algorithm>

#include "analysis/shapes/operators.h"
#include "ir/tensors.h"

namespace ferry::analysis {
namespace {

/// The input's elements, in the same order, under another shape.
Facts with_shape(const Node& node, std::optional<Dims> shape) {
  return {node.input(0)->type(), std::move(shape), node.input(0)->facts().elements};
}

Facts shape(const Node& node) {
  const auto& dims = node.input(0)->shape();
  if (!dims) return {ElementType::int64, Dims(1)};
  const std::int64_t rank = std::ssize(*dims);
  const auto clamped = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const std::int64_t start = clamped(node.get_int("start", 0));
  const std::int64_t end = std::max(start, clamped(node.get_int("end", rank)));
  return {ElementType::int64, Dims{end - start}, Dims(dims->begin() + start, dims->begin() + end)};
}

Facts size(const Node& node) {
  const auto& dims = node.input(0)->shape();
  return {ElementType::int64, Dims{}, Dims{dims ? product(*dims) : Dim()}};
}

Facts reshape(const Node& node) {
  const Value& input = *node.input(0);
  std::optional<Dims> dims = list_of(node.input(1));
  if (!dims) return {input.type()};
  const bool zero_copies = node.get_int("allowzero", 0) == 0;
  Dim* rest = nullptr;
  for (std::int64_t axis = 0; axis < std::ssize(*dims); ++axis) {
    Dim& dim = (*dims)[axis];
    if (dim == -1 && !rest) {
      rest = &(dim = 1);
    } else if (dim == 0 && zero_copies) {
      dim = input.dim(axis);
    } else if (!dim.is_at_least(0)) {
      dim = {};
    }
  }
  if (rest) *rest = input.shape() ? floor_divide(product(*input.shape()), product(*dims)) : Dim();
  return with_shape(node, std::move(dims));
}

Facts flatten(const Node& node) {
  const auto& dims = node.input(0)->shape();
  if (!dims) return with_shape(node, Dims(2));
  std::int64_t axis = node.get_int("axis", 1);
  if (axis < 0) axis += std::ssize(*dims);
  if (axis < 0 || axis > std::ssize(*dims)) return with_shape(node, Dims(2));
  const auto middle = dims->begin() + axis;
  return with_shape(node, Dims{product({dims->begin(), middle}), product({middle, dims->end()})});
}

Facts squeeze(const Node& node) {
  const auto& dims = node.input(0)->shape();
  const auto axes = normalized_axes(node.ints_from("axes", 1), dims ? dims->size() : 0);
  if (!dims || !axes) return {node.input(0)->type()};
  // Runtimes disagree on what an empty list means.
  const bool takes_all = !node.input(1) && !node.attribute("axes");
  if (axes->empty() && !(takes_all && to_numbers(*dims))) return {node.input(0)->type()};
  Dims kept;
  for (std::size_t axis = 0; axis < dims->size(); ++axis) {
    const Dim& dim = (*dims)[axis];
    if (takes_all ? dim != 1 : std::ranges::count(*axes, axis) == 0) kept.push_back(dim);
  }
  return with_shape(node, std::move(kept));
}

Facts unsqueeze(const Node& node) {
  std::optional<Dims> dims = node.input(0)->shape();
  const auto given = node.ints_from("axes", 1);
  auto axes = dims && given ? normalized_axes(given, dims->size() + given->size()) : std::nullopt;
  if (!axes) return {node.input(0)->type()};
  std::ranges::sort(*axes);
  for (const std::size_t axis : *axes) dims->insert(dims->begin() + axis, 1);
  return with_shape(node, std::move(dims));
}

Facts expand(const Node& node) {
  const Value& input = *node.input(0);
  const auto target = list_of(node.input(1));
  if (!input.shape() || !target) return {input.type()};
  Facts facts{input.type(), broadcast_shapes(*input.shape(), *target)};
  facts.elements = tabulate(facts.shape, [&](const Ints& at) { return element_at(input, at); });
  return facts;
}

Facts tile(const Node& node) {
  Facts facts{node.input(0)->type(), node.input(0)->shape()};
  if (!facts.shape) return facts;
  Dims repeats = list_of(node.input(1)).value_or(Dims());
  repeats.resize(facts.shape->size());
  std::ranges::transform(*facts.shape, repeats, facts.shape->begin(), std::multiplies());
  return facts;
}

Facts constant_of_shape(const Node& node) {
  Facts facts{ElementType::float32, list_of(node.input(0))};
  if (!node.attribute("value")) return facts;
  const auto* fill = node.get<StoredTensor>("value");
  if (!fill || !fill->dense || fill->dense->size() != 1) return {};
  facts.type = fill->dense->type();
  if (const auto number = to_integers(*fill->dense)) {
    facts.elements = tabulate(facts.shape, [&](const Ints&) { return number->front(); });
  }
  return facts;
}

Facts range(const Node& node) {
  const auto scalar = [&](std::size_t i) { return element_at(*node.input(i), {0}); };
  const Dim start = scalar(0);
  const Dim step = scalar(2);
  const Dim span = scalar(1) - start;
  const Dim count = step.is_at_least(0) ? ceil_divide(span, step) : ceil_divide(0 - span, 0 - step);
  Facts facts{node.input(0)->type(), Dims{maximum(count, 0)}};
  facts.elements = tabulate(facts.shape, [&](const Ints& at) { return start + step * at[0]; });
  return facts;
}

}  // namespace

Inferences reshaping_inferences() {
  return {
      {"Shape", shape},     {"Size", size},       {"Reshape", reshape},
      {"Flatten", flatten}, {"Squeeze", squeeze}, {"Unsqueeze", unsqueeze},
      {"Expand", expand},   {"Tile", tile},       {"ConstantOfShape", constant_of_shape},
      {"Range", range},
  };
}

}  // namespace ferry::analysis
