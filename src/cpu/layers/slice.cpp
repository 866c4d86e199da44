// Slice, one output of a Split, and a Gather of one index, as views.
#include <numeric>

#include "cpu/layers/indices.h"
#include "cpu/layers/lowering.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

Placed slice(Tracer& tracer, Placed tensor, Index axis, Range range, Index stride = 1) {
  const Index count = range.size() > 0 ? (range.size() - 1) / stride + 1 : 0;
  if (!tensor.arrangement.sliced(axis, range.begin, count, stride)) {
    tensor = tracer.copy_to_rows(tensor);
  }
  return {tensor.buffer, *tensor.arrangement.sliced(axis, range.begin, count, stride)};
}

std::optional<Index> read_axis(const Node& node, std::optional<int> rank) {
  const auto axes = resolve_axes({node.get_int("axis", 0)}, rank.value_or(0));
  return axes ? std::optional((*axes)[0]) : std::nullopt;
}

OrDeclined<Lowered> lower_slice(const Node& node, const Lowering& lowering) {
  Value* input = node.input(0);
  const std::optional<int> rank = lowering.any_rank(input);
  const auto begins = lowering.integers_input(node, 1, "starts");
  const auto ends = lowering.integers_input(node, 2, "ends");
  if (!rank) return lowering.unsuitable(input);
  if (!begins || !ends || begins->length != ends->length) {
    return Declined{"the number of its starts and ends is not known"};
  }

  Integers stated_axes(begins->length);
  std::iota(stated_axes.begin(), stated_axes.end(), 0);
  const auto axes = resolve_axes(lowering.constant_integers(node, 3, "axes", stated_axes), *rank);
  const Integers strides = lowering.constant_integers(node, 4, "steps", Integers(ends->length, 1));
  if (!axes || std::ssize(*axes) != ends->length || strides.size() != axes->size() ||
      std::ranges::any_of(strides, [](Index stride) { return stride < 1; })) {
    return Declined{"its axes or steps are not constant, or a step is negative"};
  }

  std::vector<Value*> inputs = begins->after(input);
  if (ends->value) inputs.push_back(ends->value);
  const Trace trace = [=](Tracer& tracer) {
    Placed tensor = tracer.find(input);
    const Integers shape = tracer.shape(input);
    for (std::size_t i = 0; i < axes->size(); ++i) {
      const Index axis = (*axes)[i];
      const Range range = clamp_slice(begins->read(tracer)[i], ends->read(tracer)[i], shape[axis]);
      tensor = slice(tracer, tensor, axis, range, strides[i]);
    }
    return tensor;
  };
  return Lowered{nullptr, inputs, *rank, *rank, lowering.layout(input), trace};
}

OrDeclined<Lowered> lower_part(const Node& node, const Lowering& lowering) {
  Value* input = node.input(0);
  const std::optional<int> rank = lowering.any_rank(input);
  const std::optional<Index> axis = read_axis(node, rank);
  const auto part = node.get_int("part", 0);
  const auto parts = node.get_int("parts", 1);
  const bool last_may_be_short = node.attribute("num_outputs");
  // -1 stands for equal parts.
  const Integers stated = lowering.constant_integers(node, 1, "split", Integers(parts, -1));
  if (!rank) return lowering.unsuitable(input);
  if (!axis) return Declined{"its axis is beyond its input's rank"};
  if (std::ssize(stated) != parts) return Declined{"its parts' sizes are not constant"};

  const Trace trace = [=](Tracer& tracer) {
    const Index size = tracer.shape(input)[*axis];
    Integers sizes = stated;
    if (sizes[0] == -1) {
      sizes.assign(parts, divide_up(size, parts));
      if (last_may_be_short) sizes.back() = size - (parts - 1) * sizes[0];
    }
    if (std::ranges::min(sizes) < 0 || std::ranges::max(sizes) > size ||
        std::reduce(sizes.begin(), sizes.end()) != size) {
      throw Error("an axis of " + std::to_string(size) + " does not split into the " +
                  std::to_string(parts) + " parts that the node states");
    }
    const Index first = std::reduce(sizes.begin(), sizes.begin() + part);
    return slice(tracer, tracer.find(input), *axis, {first, first + sizes[part]});
  };
  return Lowered{nullptr, {input}, *rank, *rank, lowering.layout(input), trace};
}

OrDeclined<Lowered> lower_gather(const Node& node, const Lowering& lowering) {
  Value* input = node.input(0);
  const std::optional<int> rank = lowering.any_rank(input);
  const std::optional<Index> axis = read_axis(node, rank);
  const std::span<const std::int64_t> indices = lowering.integers(node.input(1));
  if (rank < 2) return lowering.unsuitable(input);
  if (!axis) return Declined{"its axis is beyond its input's rank"};
  if (indices.empty() || !lowering.weight_shape(node.input(1)).empty()) {
    return Declined{"it takes other than one constant index"};
  }
  const Trace trace = [=, index = indices[0]](Tracer& tracer) {
    Integers shape = tracer.shape(input);
    const Index first = resolve_index(index, shape[*axis]);
    const Placed tensor = slice(tracer, tracer.find(input), *axis, {first, first + 1});
    shape.erase(shape.begin() + *axis);
    return Placed{tensor.buffer, *tensor.arrangement.reshaped(shape)};
  };
  const Layout layout = lowering.wanted_layout(node).value_or(Layout::channels_last);
  return Lowered{nullptr, {input}, *rank, *rank - 1, layout, trace};
}

}  // namespace

Operators slice_operators() {
  return {
      {"Gather", lower_gather, Need::any},
      {"Slice", lower_slice, Need::as_its_result},
      {"ferry::Part", lower_part, Need::as_its_result},
  };
}

}  // namespace ferry::cpu
