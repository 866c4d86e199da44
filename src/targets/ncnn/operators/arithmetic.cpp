// Elementwise operators, comparisons, and reductions.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/patterns/attention.h"
#include "ir/tensors.h"
#include "targets/ncnn/lowering.h"

namespace ferry::ncnn {
namespace {

using Binary = binary_op::Type;
using Unary = unary_op::Type;
using Reduction = reduction::Type;

constexpr std::int64_t first_softmax_along_one_axis = 13;  // Before it, along all that follow too.

template <typename T>
T lookup(const Node& node, std::initializer_list<std::pair<std::string_view, T>> table) {
  return std::ranges::find(table, node.op(), &std::pair<std::string_view, T>::first)->second;
}

bool is_integer(const Value& value) { return value.type() && ir::is_integer(*value.type()); }

Array plain_unary(const Node& node, Context& context) {
  using enum unary_op::Type;
  const auto type = lookup<Unary>(node, {{"Abs", abs},
                                         {"Neg", neg},
                                         {"Floor", floor},
                                         {"Ceil", ceil},
                                         {"Round", round},
                                         {"Sqrt", sqrt},
                                         {"Exp", exp},
                                         {"Log", log},
                                         {"Sin", sin},
                                         {"Cos", cos},
                                         {"Tan", tan},
                                         {"Asin", asin},
                                         {"Acos", acos},
                                         {"Atan", atan},
                                         {"Reciprocal", reciprocal}});
  return unary(type, context.input(node));
}

Array sign(const Node& node, Context& context) {
  const Array x = context.input(node);
  return is_above(x, 0) - is_above(unary(Unary::neg, x), 0);
}

Array hyperbolic(const Node& node, Context& context) {
  const Array x = context.input(node);
  return binary(node.is("Sinh") ? Binary::sub : Binary::add, unary(Unary::exp, x),
                unary(Unary::exp, unary(Unary::neg, x))) *
         0.5F;
}

Array plain_binary(const Node& node, Context& context) {
  using enum binary_op::Type;
  const auto type = lookup<Binary>(node, {{"Add", add},
                                          {"Sum", add},
                                          {"Mean", add},
                                          {"Sub", sub},
                                          {"Mul", mul},
                                          {"Div", div},
                                          {"Max", max},
                                          {"Or", max},
                                          {"Min", min},
                                          {"And", min}});
  Array result = context.input(node);
  for (std::size_t i = 1; i < node.inputs().size(); ++i) {
    result = binary(type, result, context.input(node, i));
  }
  if (node.is("Mean")) return result * (1.0F / static_cast<float>(node.inputs().size()));
  if (!node.is("Div") || !is_integer(*node.output())) return result;
  // ncnn may multiply by a reciprocal, which can leave a whole quotient just short.
  constexpr float nudge = 1 + 0x1p-22F;
  return unary(Unary::trunc, result * nudge);
}

// ncnn's vectorized pow uses logarithms, so it fails on a negative base.
Array whole_power(const Array& x, int exponent) {
  if (exponent < 0) return unary(Unary::reciprocal, whole_power(x, -exponent));
  if (exponent == 0) return x * 0.0F + 1;
  if (exponent == 1) return x;
  const Array even = unary(Unary::square, whole_power(x, exponent / 2));
  return exponent % 2 == 0 ? even : even * x;
}

Array power(const Node& node, Context& context) {
  constexpr float largest_whole = 1024;
  const Array x = context.input(node);
  const Array y = context.input(node, 1);
  const float exponent = y.scalar().value_or(NAN);
  const Dims shape = broadcast_shape(x.shape, y.shape);
  if (exponent == 0.5F) return reshape(unary(Unary::sqrt, x), shape);
  if (exponent == std::round(exponent) && std::abs(exponent) <= largest_whole) {
    return reshape(whole_power(x, static_cast<int>(exponent)), shape);
  }
  if (exponent < 0) return binary(Binary::pow, x, y);
  // ncnn's pow fails on a base of 0, so use 1 there and subtract it afterwards.
  const Array zeros = is_zero(x);
  return binary(Binary::pow, x + zeros, y) - (y.scalar() ? zeros : zeros * is_above(y, 0));
}

Array compare(const Node& node, Context& context) {
  const std::string& op = node.op();
  const bool swaps = op == "Less" || op == "GreaterOrEqual";
  const Array excess = context.input(node, swaps ? 1 : 0) - context.input(node, swaps ? 0 : 1);
  if (op == "Equal") return is_zero(excess);
  if (op == "Xor") return unary(Unary::abs, excess);
  return op.ends_with("OrEqual") ? 1 - is_above(excess, 0) : is_above(excess, 0);
}

Array negate(const Node& node, Context& context) { return 1 - context.input(node); }

Array where(const Node& node, Context& context) {
  // The guard is for rows that are wholly masked, which padding never gives.
  const Value& unguarded = without_nan_guard(*node.output());
  if (&unguarded != node.output()) return context.array(unguarded);
  return select(context.input(node), context.input(node, 1), context.input(node, 2));
}

Array cast(const Node& node, Context& context) {
  const Value& input = *node.input(0);
  const Value& output = *node.output();
  if (!input.type() || !output.type()) {
    throw Unsupported("ncnn holds only numbers", "do this step in your program");
  }
  if (is_integer(input) && is_integer(output)) return context.array_or_indices(input);
  Array x = context.input(node);
  if (input.type() == ElementType::boolean) return x;
  if (output.type() == ElementType::boolean) return is_above(unary(Unary::abs, x), 0);
  return is_integer(output) ? unary(Unary::trunc, x) : x;
}

/// Drops the reduced axes unless the node keeps them.
Array finish_reduction(const Node& node, const Array& reduced, const Ints& axes) {
  if (node.get_int("keepdims", 1) != 0) return reduced;
  Dims shape;
  for (int axis = 0; axis < reduced.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(reduced.shape[axis]);
  }
  return reshape(reduced, shape);
}

Array log_sum_exp(const Array& x, const Ints& axes) {
  const Array most = reduce(Reduction::max, x, axes);
  return unary(Unary::log, reduce(Reduction::sum, unary(Unary::exp, x - most), axes)) + most;
}

Array reduce_by_name(const Node& node, const Array& x, const Ints& axes) {
  const auto sum_of = [&](const Array& terms) { return reduce(Reduction::sum, terms, axes); };
  if (node.is("ReduceL1")) return sum_of(unary(Unary::abs, x));
  if (node.is("ReduceL2")) return unary(Unary::sqrt, sum_of(unary(Unary::square, x)));
  if (node.is("ReduceSumSquare")) return sum_of(unary(Unary::square, x));
  if (node.is("ReduceLogSum")) return unary(Unary::log, sum_of(x));
  if (node.is("ReduceLogSumExp")) return log_sum_exp(x, axes);
  using enum reduction::Type;
  return reduce(lookup<Reduction>(node, {{"ReduceSum", sum},
                                         {"ReduceMean", mean},
                                         {"ReduceMax", max},
                                         {"ReduceMin", min},
                                         {"ReduceProd", product}}),
                x, axes);
}

Array reduce_axes(const Node& node, Context& context) {
  const Array x = context.input(node);
  Ints axes = constant_list(node, "axes", 1);
  if (axes.empty() && node.get_int("noop_with_empty_axes", 0) == 0) {
    axes.resize(x.rank());
    std::iota(axes.begin(), axes.end(), 0);
  }
  for (std::int64_t& axis : axes) axis = axis_of(axis, x.rank());
  return finish_reduction(node, reduce_by_name(node, x, axes), axes);
}

// ncnn is built without its own ArgMax. This marks the best, and takes the first or last mark.
Array arg_extreme(const Node& node, Context& context) {
  Array x = context.input(node);
  if (node.is("ArgMin")) x = unary(Unary::neg, x);
  const int axis = axis_of(node.get_int("axis", 0), x.rank());
  const Array places = reshape(count_up(context.network(), x.shape[axis]),
                               replaced(Dims(x.rank(), 1), axis, x.shape[axis]));
  const Array is_worse = is_above(reduce(Reduction::max, x, {axis}) - x, 0);
  constexpr float far = 1 << 24;
  const Array best = node.get_int("select_last_index", 0) != 0
                         ? reduce(Reduction::max, is_worse * -far + places, {axis})
                         : reduce(Reduction::min, is_worse * far + places, {axis});
  return finish_reduction(node, best, {axis});
}

Array running_sum(const Node& node, Context& context) {
  const Array x = context.input(node);
  const int axis = axis_of(constant_list(node, "axis", 1).at(0), x.rank());
  const Dim outer = product(part(x.shape, 0, axis));
  const Dim inner = product(part(x.shape, axis + 1, x.rank()));
  const Array sums =
      apply("CumulativeSum", stored_as(x, {outer, x.shape[axis], inner}), {along::axis(1)});
  const bool is_exclusive = node.get_int("exclusive", 0) != 0;
  if (node.get_int("reverse", 0) == 0) return is_exclusive ? sums - x : sums;
  const Array later = reduce(Reduction::sum, x, {axis}) - sums;
  return is_exclusive ? later : later + x;
}

Array exponentials(const Node& node, Context& context) {
  Array x = context.input(node);
  const Dims shape = x.shape;
  const int axis = softmax_axis(node, x.rank());
  if (node.graph().module().opset() < first_softmax_along_one_axis) {
    x.shape = part(shape, 0, axis);
    x.shape.push_back(product(part(shape, axis, std::ssize(shape))));
  }
  if (node.is("LogSoftmax")) return reshape(x - log_sum_exp(x, {axis}), shape);
  const auto [input, place] = view_along(x, axis);
  return reshape(apply("Softmax", input, {along::axis(place), softmax::axis_excludes_batch(true)}),
                 shape);
}

}  // namespace

int softmax_axis(const Node& node, int rank) {
  const bool is_old = node.graph().module().opset() < first_softmax_along_one_axis;
  return axis_of(node.get_int("axis", is_old ? 1 : -1), rank);
}

Operators arithmetic_operators() {
  return {
      {"Abs, Neg, Floor, Ceil, Round, Sqrt, Exp, Log, Sin, Cos, Tan, Asin, Acos, Atan, Reciprocal",
       "UnaryOp", plain_unary},
      {"Sinh, Cosh", "Arithmetic", hyperbolic},
      {"Sign", "Threshold and BinaryOp", sign},
      {"Add, Sub, Mul, Div, Max, Min, Sum, Mean, And, Or", "BinaryOp, with any broadcasting",
       plain_binary},
      {"Pow", "BinaryOp; products for a whole exponent", power},
      {"Equal, Greater, GreaterOrEqual, Less, LessOrEqual, Xor", "Threshold and BinaryOp", compare},
      {"Not", "BinaryOp", negate},
      {"Where", "BinaryOp; an infinity becomes the largest float", where},
      {"Cast", "Nothing, or UnaryOp: every number is a float", cast},
      {"ReduceSum, ReduceMean, ReduceMax, ReduceMin, ReduceProd, ReduceL1, ReduceL2, "
       "ReduceSumSquare, ReduceLogSum, ReduceLogSumExp",
       "Reduction, or Pooling over a whole plane", reduce_axes},
      {"ArgMax, ArgMin", "Reduction and arithmetic", arg_extreme},
      {"CumSum", "CumulativeSum", running_sum},
      {"Softmax, LogSoftmax", "Softmax; Reduction and arithmetic", exponentials},
  };
}

}  // namespace ferry::ncnn
