// Operators that pick, join or reorder elements.
#include <algorithm>
#include <limits>
#include <numeric>

#include "analysis/shapes/operators.h"

namespace ferry::analysis {
namespace {

Ints counting(std::size_t count) {
  Ints list(count);
  std::iota(list.begin(), list.end(), 0);
  return list;
}

Facts concat(const Node& node) {
  Facts facts{node.input(0)->type()};
  const auto ranked = std::ranges::find_if(node.inputs(), [](Value* x) { return !!x->shape(); });
  if (ranked == node.inputs().end()) return facts;
  Dims dims = *(*ranked)->shape();
  const auto axis = normalized_axis(node.get_int("axis", 0), dims.size());
  if (!axis) return facts;
  Dim total = 0;
  for (const Value* input : node.inputs()) {
    if (input->rank() && input->rank() != std::ssize(dims)) return facts;
    total = total + input->dim(static_cast<std::int64_t>(*axis));
    for (std::int64_t i = 0; i < std::ssize(dims); ++i) {
      // ONNX Runtime lets an empty input have any shape.
      const Dim other = input->dim(i);
      if (i == std::int64_t(*axis) || !other.is_number() || other == dims[i]) continue;
      if (dims[i].is_number()) return facts;
      dims[i] = other;
    }
  }
  dims[*axis] = total;
  facts.shape = std::move(dims);
  facts.elements = tabulate(facts.shape, [&](Ints index) {
    for (const Value* input : node.inputs()) {
      const std::int64_t size = input->dim(static_cast<std::int64_t>(*axis)).number().value_or(0);
      if (index[*axis] < size) return element_at(*input, index);
      index[*axis] -= size;
    }
    return Dim();
  });
  return facts;
}

Facts gather(const Node& node) {
  const Value& data = *node.input(0);
  const Value& indices = *node.input(1);
  const auto found = normalized_axis(node.get_int("axis", 0), data.rank().value_or(0));
  if (!found || !indices.shape()) return {data.type()};
  const auto axis = static_cast<std::int64_t>(*found);
  Dims dims = *data.shape();
  dims.insert(dims.erase(dims.begin() + axis), indices.shape()->begin(), indices.shape()->end());
  Facts facts{data.type(), std::move(dims)};
  if (!data.facts().elements) return facts;
  facts.elements = tabulate(facts.shape, [&](Ints index) {
    const auto first = index.begin() + axis;
    const auto last = first + *indices.rank();
    const auto chosen = element_at(indices, Ints(first, last)).number();
    const auto at = chosen ? normalized_axis(*chosen, *data.dim(axis).number()) : std::nullopt;
    if (!at) return Dim();
    index.insert(index.erase(first, last), static_cast<std::int64_t>(*at));
    return element_at(data, index);
  });
  return facts;
}

Facts transpose(const Node& node) {
  const Value& input = *node.input(0);
  if (!input.shape()) return {input.type()};
  const std::size_t rank = input.shape()->size();
  Ints reversed = counting(rank);
  std::ranges::reverse(reversed);
  const auto order = normalized_axes(node.get_ints("perm", reversed), rank);
  if (!order || order->size() != rank) return {input.type()};
  Facts facts{input.type(), Dims()};
  for (const std::size_t axis : *order) facts.shape->push_back((*input.shape())[axis]);
  facts.elements = tabulate(facts.shape, [&](const Ints& index) {
    Ints source(rank);
    for (std::size_t i = 0; i < rank; ++i) source[(*order)[i]] = index[i];
    return element_at(input, source);
  });
  return facts;
}

/// Exporters write "to the end" as the largest 32-bit or 64-bit number.
constexpr std::int64_t endless = std::numeric_limits<std::int32_t>::max();

/// A start or end of a Slice, counted from the front and clamped to [lowest, highest].
Dim slice_bound(const Dim& bound, const Dim& size, const Dim& lowest, const Dim& highest) {
  if (!size.is_number() && bound.is_at_least(endless)) return highest;
  if (bound.is_at_least(0)) return minimum(bound, highest);
  if (!size.is_number() && bound.is_number() && !bound.is_at_least(1 - endless)) return lowest;
  const bool is_negative = bound.is_number() || (0 - bound).is_at_least(1);
  return is_negative ? maximum(bound + size, lowest) : Dim();
}

struct Stride {
  Dim first = 0;
  Dim step = 1;
  Dim count;
};

Stride slice_axis(const Dim& size, const Dim& start, const Dim& end, const Dim& step) {
  if (step.is_at_least(1)) {
    const Dim first = slice_bound(start, size, 0, size);
    const Dim span = slice_bound(end, size, 0, size) - first;
    return {first, step, maximum(ceil_divide(span, step), 0)};
  }
  // Going backwards, ONNX Runtime reads an endless end as the front, and the standard does not.
  if (!step.is_number() || !size.is_at_least(1) || end.is_at_least(endless)) return {};
  const Dim first = slice_bound(start, size, 0, size - 1);
  const Dim span = first - slice_bound(end, size, -1, size - 1);
  return {first, step, maximum(ceil_divide(span, 0 - step), 0)};
}

Facts slice(const Node& node) {
  const Value& input = *node.input(0);
  if (!input.shape()) return {input.type()};
  const std::size_t rank = input.shape()->size();
  const auto starts = list_from(node, "starts", 1);
  const auto ends = list_from(node, "ends", 2);
  const std::size_t count = starts ? starts->size() : 0;
  const auto axes = normalized_axes(node.ints_from("axes", 3, counting(count)), rank);
  const auto steps = node.input(4) ? list_of(node.input(4)) : Dims(count, 1);
  if (!axes || axes->empty()) return {input.type(), Dims(rank)};
  const auto item = [&](const std::optional<Dims>& list, std::size_t i) {
    return list && list->size() == axes->size() ? (*list)[i] : Dim();
  };

  Facts facts{input.type(), input.shape()};
  std::vector<Stride> strides(rank);
  for (std::size_t i = 0; i < axes->size(); ++i) {
    const std::size_t axis = (*axes)[i];
    Dim& size = (*facts.shape)[axis];
    strides[axis] = slice_axis(size, item(starts, i), item(ends, i), item(steps, i));
    size = strides[axis].count;
  }
  facts.elements = tabulate(facts.shape, [&](Ints index) {
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const auto at = (strides[axis].first + strides[axis].step * index[axis]).number();
      if (!at) return Dim();
      index[axis] = *at;
    }
    return element_at(input, index);
  });
  return facts;
}

Facts pad(const Node& node) {
  Facts facts{node.input(0)->type(), node.input(0)->shape()};
  if (!facts.shape) return facts;
  const std::size_t rank = facts.shape->size();
  const auto axes = normalized_axes(node.ints_from("axes", 3, counting(rank)), rank);
  const auto pads = list_from(node, "pads", 1);
  if (!axes || !pads || pads->size() != 2 * axes->size()) return {facts.type, Dims(rank)};
  for (std::size_t i = 0; i < axes->size(); ++i) {
    Dim& size = (*facts.shape)[(*axes)[i]];
    size = size + (*pads)[i] + (*pads)[i + axes->size()];
  }
  return facts;
}

}  // namespace

std::vector<Facts> infer_split(const Node& node) {
  const Value& input = *node.input(0);
  const std::int64_t count = std::ssize(node.outputs());
  std::vector<Facts> parts(count, Facts{input.type()});
  const auto axis = normalized_axis(node.get_int("axis", 0), input.rank().value_or(0));
  if (!axis) return parts;
  const Dim& whole = (*input.shape())[*axis];
  Dims sizes = list_from(node, "split", 1).value_or(Dims());
  if (!node.input(1) && sizes.empty()) {
    const bool is_even = !node.attribute("num_outputs");
    sizes.assign(count, is_even ? floor_divide(whole, count) : ceil_divide(whole, count));
    if (!is_even) sizes.back() = whole - sizes.back() * (count - 1);
  }
  if (std::ssize(sizes) != count) sizes.assign(count, Dim());
  Dim offset = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    parts[i].shape = input.shape();
    (*parts[i].shape)[*axis] = sizes[i];
    parts[i].elements = tabulate(parts[i].shape, [&](Ints index) {
      const auto at = (offset + index[*axis]).number();
      index[*axis] = at.value_or(0);
      return at ? element_at(input, index) : Dim();
    });
    offset = offset + sizes[i];
  }
  return parts;
}

Inferences indexing_inferences() {
  return {
      {"Concat", concat}, {"Gather", gather}, {"Transpose", transpose},
      {"Slice", slice},   {"Pad", pad},
  };
}

}  // namespace ferry::analysis
