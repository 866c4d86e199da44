// Shape, and the shape arithmetic that exporters write before a Reshape or a Slice. It is evaluated
// once per plan. Left to ONNX Runtime, it would cut a region at every block.
#include "cpu/layers/indices.h"
#include "cpu/layers/lowering.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

Lowered integers_from(std::vector<Value*> inputs, IntegersForm form, Trace trace) {
  return {.inputs = std::move(inputs),
          .output_rank = form.rank,
          .trace = std::move(trace),
          .length = form.length};
}

Integers part_of(const Integers& values, Range range) {
  return {values.begin() + range.begin, values.begin() + range.end};
}

Index calculate(const std::string& op, Index a, Index b) {
  Index result = 0;
  if (op == "Add" && !__builtin_add_overflow(a, b, &result)) return result;
  if (op == "Sub" && !__builtin_sub_overflow(a, b, &result)) return result;
  if (op == "Mul" && !__builtin_mul_overflow(a, b, &result)) return result;
  if (op == "Div" && b != 0 && a != std::numeric_limits<Index>::min()) return a / b;
  throw Error("the sizes " + std::to_string(a) + " and " + std::to_string(b) + " have no result");
}

OrDeclined<Lowered> combine(const Node& node, IntegersForm a, IntegersForm b) {
  if (node.inputs().size() != 2 || (a.length != b.length && a.length != 1 && b.length != 1)) {
    return Declined{"it combines lists of integers of different lengths"};
  }
  const IntegersForm form{std::max(a.rank, b.rank), a.length == 1 ? b.length : a.length};
  return integers_from(node.inputs(), form, [=, &node](Tracer& tracer) {
    const Integers& left = tracer.integers(node.input(0));
    const Integers& right = tracer.integers(node.input(1));
    Integers result(form.length);
    for (Index i = 0; i < form.length; ++i) {
      result[i] = calculate(node.op(), left[i % a.length], right[i % b.length]);
    }
    return result;
  });
}

OrDeclined<Lowered> join(const Node& node, const Lowering& lowering) {
  IntegersForm total{1, 0};
  for (Value* input : node.inputs()) {
    const std::optional<IntegersForm> form = lowering.integers_form(input);
    if (!form || form->rank != 1) return Declined{"it joins integers of unknown length"};
    total.length += form->length;
  }
  if (total.length > most_integers) return Declined{"it joins more integers than a shape has"};
  return integers_from(node.inputs(), total, [inputs = node.inputs()](Tracer& tracer) {
    Integers result;
    for (Value* input : inputs) {
      std::ranges::copy(tracer.integers(input), std::back_inserter(result));
    }
    return result;
  });
}

OrDeclined<Lowered> cut(const Node& node, const Lowering& lowering, Index length) {
  const Integers begin = lowering.constant_integers(node, 1, "starts");
  const Integers end = lowering.constant_integers(node, 2, "ends");
  if (begin.size() != 1 || end.size() != 1 ||
      lowering.constant_integers(node, 4, "steps", {1}) != Integers{1}) {
    return Declined{"it slices integers at computed bounds, or with a step"};
  }
  const Range range = clamp_slice(begin[0], end[0], length);
  Value* input = node.input(0);
  return integers_from({input}, {1, range.size()},
                       [=](Tracer& tracer) { return part_of(tracer.integers(input), range); });
}

/// The rank of the result of a node that leaves the integers as they are.
std::optional<int> rank_after(const Node& node, const Lowering& lowering, IntegersForm form) {
  constexpr std::int64_t int64_type = 7;
  const bool one_axis = lowering.constant_integers(node, 1, "axes").size() == 1;
  const Integers shape = lowering.constant_integers(node, 1, "shape");
  if (node.op() == "Cast" && node.get_int("to", 0) == int64_type) return form.rank;
  if (node.op() == "Reshape" && shape == Integers{-1}) return 1;
  if (node.op() == "Unsqueeze" && form.rank == 0 && one_axis) return 1;
  if (node.op() == "Squeeze" && form.length == 1) return 0;
  return std::nullopt;
}

OrDeclined<Lowered> lower_shape(const Node& node, const Lowering& lowering) {
  Value* input = node.input(0);
  std::optional<int> rank = lowering.any_rank(input);
  if (!rank) rank = lowering.int8_rank(input);
  if (!rank) return lowering.unsuitable(input);
  const Range range = clamp_slice(node.get_int("start", 0), node.get_int("end", *rank), *rank);
  return integers_from({input}, {1, range.size()},
                       [=](Tracer& tracer) { return part_of(tracer.shape(input), range); });
}

}  // namespace

OrDeclined<Lowered> lower_sizes(const Node& node, const Lowering& lowering, IntegersForm form) {
  Value* input = node.input(0);
  const std::optional<IntegersForm> second = lowering.integers_form(node.input(1));
  if (node.op() == "Concat") return join(node, lowering);
  if (node.op() == "Slice" && form.rank == 1) return cut(node, lowering, form.length);
  if (node.op() == "Gather" && form.rank == 1 && second) {
    return integers_from(node.inputs(), *second, [=, indices = node.input(1)](Tracer& tracer) {
      Integers result = tracer.integers(indices);
      for (auto& entry : result) entry = tracer.integers(input)[resolve_index(entry, form.length)];
      return result;
    });
  }
  if (second &&
      (node.op() == "Add" || node.op() == "Sub" || node.op() == "Mul" || node.op() == "Div")) {
    return combine(node, form, *second);
  }
  const std::optional<int> rank = rank_after(node, lowering, form);
  if (!rank) return Declined{"ferry has no kernel for this operator on integers"};
  return integers_from({input}, {*rank, form.length},
                       [=](Tracer& tracer) { return tracer.integers(input); });
}

Operators shape_operators() { return {{"Shape", lower_shape, Need::any, AtRegionEnd::keep}}; }

}  // namespace ferry::cpu
