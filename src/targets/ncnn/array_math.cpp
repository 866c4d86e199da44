// Broadcasting, reductions and products. Both operands of a layer always get the same rank:
// ncnn's own rule for different ranks depends on which sizes happen to be equal.
#include <algorithm>
#include <limits>
#include <numeric>

#include "targets/ncnn/array.h"

namespace ferry::ncnn {
namespace {

using Binary = binary_op::Type;

Dims padded(Dims shape, std::size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

/// The dims under which `other` broadcasts against the blob that `whole` already has.
std::optional<Dims> dims_to_match(const Array& whole, const Dims& other) {
  Dims dims;
  int axis = 0;
  for (const Dim& stored : whole.stored()) {
    Dim size = 1;
    Dim others = 1;
    for (; size != stored; ++axis) {
      if (axis == whole.rank()) return std::nullopt;
      size = size * whole.shape[axis];
      others = others * other[axis];
    }
    if (others != 1 && others != size) return std::nullopt;
    dims.push_back(others);
  }
  return dims;
}

/// Shortens two shapes of one rank, without changing how they broadcast.
void shorten(Dims& a, Dims& b, std::size_t most) {
  const auto erase = [&](std::int64_t axis) {
    a.erase(a.begin() + axis);
    b.erase(b.begin() + axis);
  };
  while (a.size() > 1 && a[0] == 1 && b[0] == 1) erase(0);
  for (auto axis = std::ssize(a) - 1; axis >= 0 && a.size() > most; --axis) {
    if (a[axis] == 1 && b[axis] == 1) erase(axis);
  }
  for (auto axis = std::ssize(a) - 1; axis > 0 && a.size() > most; --axis) {
    if ((a[axis] == 1) != (a[axis - 1] == 1) || (b[axis] == 1) != (b[axis - 1] == 1)) continue;
    a[axis - 1] = a[axis - 1] * a[axis];
    b[axis - 1] = b[axis - 1] * b[axis];
    erase(axis);
  }
}

Binary reversed(Binary type) {
  return type == Binary::sub   ? Binary::reverse_sub
         : type == Binary::div ? Binary::reverse_div
                               : type;
}

Array reduce_neighbours(reduction::Type type, const Array& x, int begin, int end) {
  const Dim outer = product(part(x.shape, 0, begin));
  const Dim size = product(part(x.shape, begin, end));
  const Dim inner = product(part(x.shape, end, x.rank()));
  Dims shape = x.shape;
  std::fill(shape.begin() + begin, shape.begin() + end, 1);
  if (size == 1) return x;

  // Pooling is vectorized, and Reduction is not.
  const bool is_max = type == reduction::Type::max;
  if ((is_max || type == reduction::Type::mean) && inner == 1 && x.stored().size() == 3 &&
      x.stored()[0] == outer) {
    return add_layer("Pooling", {x}, {outer}, shape,
                     {pooling::type(is_max ? pooling::Type::max : pooling::Type::average),
                      pooling::is_global(true)});
  }
  const auto [input, place] = view_along(reshape(x, {outer, size, inner}), 1);
  return add_layer("Reduction", {input}, replaced(input.stored(), place, 1), shape,
                   {reduction::type(type), reduction::reduces_all(false), reduction::axes({place}),
                    reduction::keeps_axes(true), reduction::axes_exclude_batch(true)});
}

Dims joined(Dims a, const Dims& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

}  // namespace

Dims broadcast_shape(const Dims& a, const Dims& b) {
  const std::size_t rank = std::max(a.size(), b.size());
  Dims shape = padded(a, rank);
  std::ranges::transform(shape, padded(b, rank), shape.begin(), ir::broadcast);
  return shape;
}

Array unary(unary_op::Type type, const Array& x) {
  return apply("UnaryOp", x, {unary_op::type(type)});
}

Array binary(Binary type, const Array& a, float b) {
  return apply("BinaryOp", a,
               {binary_op::type(type), binary_op::has_scalar(true), binary_op::scalar(b)});
}

Array binary(Binary type, Array a, Array b) {
  const Dims shape = broadcast_shape(a.shape, b.shape);
  if (const auto number = b.scalar()) return reshape(binary(type, a, *number), shape);
  if (const auto number = a.scalar(); number && type != Binary::pow) {
    return reshape(binary(reversed(type), b, *number), shape);
  }
  a.shape = padded(a.shape, shape.size());
  b.shape = padded(b.shape, shape.size());
  const auto emit = [&](const Dims& a_dims, const Dims& b_dims) {
    return add_layer("BinaryOp", {stored_as(a, a_dims), stored_as(b, b_dims)},
                     broadcast_shape(a_dims, b_dims), shape, {binary_op::type(type)});
  };
  const auto leads = [&](const Array& x) {
    return x.shape == shape && !x.network->blobs[x.blob].constant;
  };
  if (const auto dims = leads(a) ? dims_to_match(a, b.shape) : std::nullopt) {
    return emit(a.stored(), *dims);
  }
  if (const auto dims = leads(b) ? dims_to_match(b, a.shape) : std::nullopt) {
    return emit(*dims, b.stored());
  }
  Dims a_dims = a.shape;
  Dims b_dims = b.shape;
  shorten(a_dims, b_dims, 4);
  if (a_dims.size() <= 4) return emit(a_dims, b_dims);
  return binary(type, expand(a, shape), expand(b, shape));
}

Array operator+(const Array& a, const Array& b) { return binary(Binary::add, a, b); }
Array operator-(const Array& a, const Array& b) { return binary(Binary::sub, a, b); }
Array operator*(const Array& a, const Array& b) { return binary(Binary::mul, a, b); }
Array operator/(const Array& a, const Array& b) { return binary(Binary::div, a, b); }
Array operator+(const Array& a, float b) { return b == 0 ? a : binary(Binary::add, a, b); }
Array operator*(const Array& a, float b) { return b == 1 ? a : binary(Binary::mul, a, b); }
Array operator-(float a, const Array& b) { return binary(Binary::reverse_sub, b, a); }

Array clamp(const Array& x, float low, float high) {
  return apply("Clip", x, {clip::min(low), clip::max(high)});
}

Array is_above(const Array& x, float level) {
  return apply("Threshold", x, {threshold::level(level)});
}

Array is_zero(const Array& x) { return 1 - is_above(unary(unary_op::Type::abs, x), 0); }

// By minimum and maximum, because 0 times an infinite mask would be NaN.
Array select(const Array& condition, const Array& yes, const Array& no) {
  constexpr float largest = std::numeric_limits<float>::max();
  const Array sign = condition * 2 + -1;
  return binary(Binary::max, binary(Binary::min, yes, sign * largest),
                binary(Binary::min, no, sign * -largest));
}

Array reduce(reduction::Type type, Array x, Ints axes) {
  std::ranges::sort(axes);
  while (!axes.empty()) {
    const int end = static_cast<int>(axes.back()) + 1;
    int begin = end;
    for (; !axes.empty() && axes.back() >= begin - 1; axes.pop_back()) begin = axes.back();
    x = reduce_neighbours(type, x, begin, end);
  }
  return x;
}

Array matmul(Array a, Array b) {
  const bool has_rows = a.rank() > 1;
  const bool has_columns = b.rank() > 1;
  if (!has_rows) a.shape = {1, a.shape[0]};
  if (!has_columns) b.shape = {b.shape[0], 1};
  const Dims a_matrix = part(a.shape, a.rank() - 2, a.rank());
  const Dims b_matrix = part(b.shape, b.rank() - 2, b.rank());
  const Dims batch =
      broadcast_shape(part(a.shape, 0, a.rank() - 2), part(b.shape, 0, b.rank() - 2));
  Dims shape = batch;
  if (has_rows) shape.push_back(a_matrix[0]);
  if (has_columns) shape.push_back(b_matrix[1]);

  Dims a_batch = padded(part(a.shape, 0, a.rank() - 2), batch.size());
  Dims b_batch = padded(part(b.shape, 0, b.rank() - 2), batch.size());
  shorten(a_batch, b_batch, 2);
  if (a_batch.size() > 2) {
    a = expand(a, joined(batch, a_matrix));
    b = expand(b, joined(batch, b_matrix));
    a_batch = b_batch = {product(batch)};
  }
  if (product(batch) == 1) a_batch = b_batch = {};
  return add_layer(
      "MatMul", {stored_as(a, joined(a_batch, a_matrix)), stored_as(b, joined(b_batch, b_matrix))},
      joined(broadcast_shape(a_batch, b_batch), {a_matrix[0], b_matrix[1]}), shape);
}

Array mix_along(const Array& x, int axis, const Array& weights) {
  const Dim outer = product(part(x.shape, 0, axis));
  const Dim inner = product(part(x.shape, axis + 1, x.rank()));
  const Array mixed =
      inner == 1 ? matmul(reshape(x, {outer, x.shape[axis]}), weights)
                 : matmul(transpose(weights, {1, 0}), reshape(x, {outer, x.shape[axis], inner}));
  return reshape(mixed, replaced(x.shape, axis, weights.shape[1]));
}

}  // namespace ferry::ncnn
