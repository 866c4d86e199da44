#include <cmath>

#include "cpu/dense/operator.h"
#include "ir/tensors.h"

namespace ferry::cpu::dense {
namespace {

using enum ElementType;

/// The result for no elements.
Tensor identity_of(const Context& context, Binary operation, ElementType type) {
  if (operation == Binary::add || operation == Binary::multiply)
    return scalar(context, operation == Binary::multiply, type);
  const bool is_max = operation == Binary::max;
  if (ir::is_float(type)) return scalar(context, is_max ? -INFINITY : INFINITY, type);
  if (type == boolean) return scalar(context, !is_max, type);
  const bool is_signed = type == int8 || type == int16 || type == int32 || type == int64;
  const std::int64_t most = INT64_MAX >> (63 - bits_per_element(type) + is_signed);
  return reshape(cast(context, int64_list({!is_max ? most : is_signed ? -most - 1 : 0}), type), {});
}

/// Along the middle axis of [outer, length, inner], by halves, which keeps a long sum accurate.
Tensor reduce_middle(const Context& context, Binary operation, Tensor x) {
  const Index outer = x.shape()[0];
  const Index inner = x.shape()[2];
  if (x.shape()[1] == 0)
    return strided(context, identity_of(context, operation, x.type()), {outer, inner}, {0, 0});
  if (x.type() == float32 && inner == 1 && operation != Binary::multiply) {
    const Index length = x.shape()[1];
    Tensor y = context.make(float32, {outer});
    context.for_ranges(outer, length, [&](Range range) {
      for (Index i = range.begin; i < range.end; ++i) {
        const float* row = data(x) + i * length;
        const float sign = operation == Binary::max ? 1 : -1;
        const auto extreme = [=](float a, float b) {
          return std::isnan(a) || sign * a > sign * b ? a : b;
        };
        data(y)[i] = operation == Binary::add
                         ? static_cast<float>(sum_floats(context.isa(), row, length, 0, false))
                         : std::accumulate(row, row + length, *row, extreme);
      }
    });
    return y;
  }
  std::vector<Tensor> odd_rows;
  for (Index length = x.shape()[1]; length > 1; length /= 2) {
    if (length % 2 != 0) odd_rows.push_back(slice(context, x, 1, length - 1, 1));
    x = binary(context, operation, slice(context, x, 1, 0, length / 2),
               slice(context, x, 1, length / 2, length / 2));
  }
  for (const Tensor& row : odd_rows) x = binary(context, operation, x, row);
  return x;
}

Tensor mean(const Context& context, const Tensor& x, const Shape& axes) {
  const Tensor sum = reduce(context, Binary::add, x, axes);
  return binary(context, Binary::divide, sum,
                scalar(context, count(sum) > 0 ? count(x) / count(sum) : 1, x.type()));
}

Tensor logarithm(const Context& context, const Tensor& x) {
  return map(context, x, [](double value) { return std::log(value); });
}

Tensor log_sum_exp(const Context& context, const Tensor& x, const Shape& axes) {
  const Tensor shift = map(context, reduce(context, Binary::max, x, axes),
                           [](double most) { return std::isfinite(most) ? most : 0; });
  const Tensor terms = map(context, binary(context, Binary::subtract, x, shift),
                           [](double value) { return std::exp(value); });
  return binary(context, Binary::add, logarithm(context, reduce(context, Binary::add, terms, axes)),
                shift);
}

Tensor sum_of_squares(const Context& context, const Tensor& x, const Shape& axes) {
  return reduce(context, Binary::add, binary(context, Binary::multiply, x, x), axes);
}

Tensor l1_norm(const Context& context, const Tensor& x, const Shape& axes) {
  return reduce(context, Binary::add, map(context, x, [](double value) { return std::abs(value); }),
                axes);
}

Tensor l2_norm(const Context& context, const Tensor& x, const Shape& axes) {
  return map(context, sum_of_squares(context, x, axes),
             [](double value) { return std::sqrt(value); });
}

Tensor log_sum(const Context& context, const Tensor& x, const Shape& axes) {
  return logarithm(context, reduce(context, Binary::add, x, axes));
}

template <Binary Operation>
Tensor by(const Context& context, const Tensor& x, const Shape& axes) {
  return reduce(context, Operation, x, axes);
}

using Reduction = Tensor(const Context&, const Tensor&, const Shape&);

Tensor over_stated_axes(const Call& call, Reduction* reduction) {
  Shape axes = call.list(1, "axes");
  if (axes.empty() && !call.flag("noop_with_empty_axes")) {
    axes.resize(rank(call[0]));
    std::iota(axes.begin(), axes.end(), 0);
  }
  Tensor y = reduction(call.context, call[0], axes);
  if (call.flag("keepdims", true)) return y;
  Shape shape = y.shape();
  for (const std::int64_t axis : axes) shape[resolve(axis, rank(y))] = -1;
  std::erase(shape, -1);
  return reshape(y, shape);
}

template <Reduction* Function>
Tensor stated(Call& call) {
  return over_stated_axes(call, Function);
}

template <Reduction* Function>
Tensor global(Call& call) {
  Shape axes(rank(call.with_rank(0, 2, INT32_MAX)) - 2);
  std::iota(axes.begin(), axes.end(), 2);
  return Function(call.context, call[0], axes);
}

Form reduced(const Node& node, std::size_t output) {
  Form form = same_rank(node, output);
  const std::optional<Index> axes = list_length(node, 1, "axes");
  if (node.get_int("keepdims", 1) != 0 ||
      (axes == 0 && node.get_int("noop_with_empty_axes", 0) != 0))
    return form;
  form.rank = axes == 0 ? 0 : axes && form.rank ? std::optional(*form.rank - *axes) : std::nullopt;
  return form;
}

template <typename T>
void accumulate_rows(const Call& call, const Tensor& x, Index axis, Tensor& y) {
  const Index length = x.shape()[axis];
  const Index inner = product(x.shape(), axis + 1);
  const bool is_reversed = call.flag("reverse");
  const bool is_exclusive = call.flag("exclusive");
  for (Index line = 0; line * length < count(x); ++line) {
    T sum = 0;
    for (Index i = 0; i < length; ++i) {
      const Index at =
          (line / inner * length + (is_reversed ? length - 1 - i : i)) * inner + line % inner;
      const T before = std::exchange(sum, sum + data<T>(x)[at]);
      data<T>(y)[at] = is_exclusive ? before : sum;
    }
  }
}

Tensor cumulative_sum(Call& call) {
  const bool is_float = ir::is_float(call[0].type());
  const Tensor x = cast(call.context, call[0], is_float ? float64 : int64);
  Tensor y = call.context.make(x.type(), x.shape());
  const Index axis = resolve(integers(call.context, reshape(call[1], {}))[0], rank(x));
  (is_float ? accumulate_rows<double> : accumulate_rows<std::uint64_t>)(call, x, axis, y);
  return cast(call.context, y, call[0].type());
}

}  // namespace

Tensor reduce(const Context& context, Binary operation, const Tensor& x, Shape axes) {
  for (std::int64_t& axis : axes) axis = resolve(axis, rank(x));
  std::ranges::sort(axes, std::greater());
  Shape shape = x.shape();
  Tensor y = x;
  for (std::size_t i = 0; i < axes.size();) {
    // Neighbouring axes go at once.
    const Index last = axes[i] + 1;
    Index first = axes[i];
    for (; i < axes.size() && axes[i] >= first - 1; ++i) first = axes[i];
    y = reduce_middle(
        context, operation,
        reshape(y, {product(shape, 0, first), product(shape, first, last), product(shape, last)}));
    std::fill(shape.begin() + first, shape.begin() + last, 1);
  }
  return reshape(y, shape);
}

Operators reduction_operators() {
  return {
      {"ReduceSum", 1, reduced, stated<by<Binary::add>>},
      {"ReduceProd", 1, reduced, stated<by<Binary::multiply>>},
      {"ReduceMin", 1, reduced, stated<by<Binary::min>>},
      {"ReduceMax", 1, reduced, stated<by<Binary::max>>},
      {"ReduceMean", 1, reduced, stated<mean>},
      {"ReduceSumSquare", 1, reduced, stated<sum_of_squares>},
      {"ReduceL1", 1, reduced, stated<l1_norm>},
      {"ReduceL2", 1, reduced, stated<l2_norm>},
      {"ReduceLogSum", 1, reduced, stated<log_sum>},
      {"ReduceLogSumExp", 1, reduced, stated<log_sum_exp>},
      {"GlobalAveragePool", 1, same_rank, global<mean>},
      {"GlobalMaxPool", 1, same_rank, global<by<Binary::max>>},
      {"CumSum", 2, like_input, cumulative_sum},
  };
}

}  // namespace ferry::cpu::dense
