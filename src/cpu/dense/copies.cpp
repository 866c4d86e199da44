// The operations of arrays.h that only move or convert elements.
#include <cstring>

#include "base/elements.h"
#include "cpu/dense/operator.h"
#include "cpu/kernels/transpose.h"
#include "ir/tensors.h"

namespace ferry::cpu::dense {
namespace {

using enum ElementType;

/// Calls `action` with a zero of the type's own.
void with_type(ElementType type, const auto& action) {
  switch (type) {
    case float32: return action(float{});
    case float64: return action(double{});
    case int64: return action(std::int64_t{});
    case int32: return action(std::int32_t{});
    case uint32: return action(std::uint32_t{});
    case int16: return action(std::int16_t{});
    case uint16: return action(std::uint16_t{});
    case int8: return action(std::int8_t{});
    case uint8:
    case boolean: return action(std::uint8_t{});
    default: refuse("ferry does not compute in {}", to_string(type));
  }
}

template <typename To, typename From>
To convert(From x) {
  // C++ leaves it undefined where a float does not fit.
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return static_cast<To>(std::abs(x) < From{0x1p63} ? static_cast<std::int64_t>(x) : INT64_MIN);
  } else {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse)
  }
}

template <std::size_t Width>
void copy_each(const std::byte* from, Index step, std::byte* to, Index count) {
  for (Index i = 0; i < count; ++i)
    std::memcpy(to + i * Width, from + i * step * Index{Width}, Width);
}

void copy_row(Index width, const std::byte* from, Index step, std::byte* to, Index count) {
  if (step == 1) return void(std::memcpy(to, from, count * width));
  (width == 4   ? copy_each<4>
   : width == 8 ? copy_each<8>
   : width == 2 ? copy_each<2>
                : copy_each<1>)(from, step, to, count);
}

/// If the permutation only swaps two neighbouring groups of axes at the end: batch, rows, columns.
std::optional<std::array<Index, 3>> as_matrices(const Shape& shape, const Shape& permutation) {
  const Index axes = std::ssize(shape);
  Index first = 0;
  while (first < axes && permutation[first] == first) ++first;
  if (first == axes) return std::nullopt;
  const Index middle = permutation[first];
  for (Index i = first; i < axes; ++i) {
    if (permutation[i] != first + (middle - first + i - first) % (axes - first))
      return std::nullopt;
  }
  return {{product(shape, 0, first), product(shape, first, middle), product(shape, middle)}};
}

}  // namespace

bool is_supported(ElementType type) {
  return type == float32 || type == float64 || type == boolean ||
         (ir::is_integer(type) && type != uint64);
}

Tensor cast(const Context& context, const Tensor& x, ElementType type) {
  if (x.type() == type) return x;
  if (!is_supported(x.type())) {
    const std::vector<double> wide = to_doubles(x);
    Tensor copy = context.make(float64, x.shape());
    std::copy_n(wide.begin(), copy.size(), data<double>(copy));
    return cast(context, copy, type);
  }
  Tensor y = context.make(type, x.shape());
  with_type(x.type(), [&]<typename From>(From) {
    void (*loop)(const From*, void*, Range) = [](const From* from, void* to, Range range) {
      for (Index i = range.begin; i < range.end; ++i)
        static_cast<std::uint8_t*>(to)[i] = from[i] != 0;
    };
    if (type != boolean) {
      with_type(type, [&]<typename To>(To) {
        loop = [](const From* from, void* to, Range range) {
          for (Index i = range.begin; i < range.end; ++i)
            static_cast<To*>(to)[i] = convert<To>(from[i]);
        };
      });
    }
    context.for_ranges(count(x), 1, [&](Range range) { loop(data<From>(x), y.data(), range); });
  });
  return y;
}

Tensor scalar(const Context& context, double value, ElementType type) {
  Tensor wide(float64, {});
  *data<double>(wide) = value;
  return cast(context, wide, type);
}

Shape integers(const Context& context, const Tensor& x) {
  const Tensor wide = cast(context, x, int64);
  return {data<std::int64_t>(wide), data<std::int64_t>(wide) + wide.size()};
}

Tensor int64_list(const Shape& values) {
  return *ir::from_integers(int64, {std::ssize(values)}, values);
}

Tensor reshape(const Tensor& x, Shape shape) {
  Shape nonzero = shape;
  std::erase(nonzero, 0);
  byte_size_of(x.type(), nonzero);
  if (product(shape) != count(x))
    refuse("{} cannot be reshaped to {}", describe(x), describe(shape));
  return ir::reshaped(x, std::move(shape));
}

Tensor strided(const Context& context, const Tensor& x, Shape shape, const Shape& strides,
               Index offset) {
  Tensor y = context.make(x.type(), std::move(shape));
  const Index size = width(x);
  context.for_rows(y.shape(), {strides}, [&](const Row& row) {
    copy_row(size, data<std::byte>(x) + (offset + row.from[0]) * size, row.step[0],
             data<std::byte>(y) + row.to * size, row.count);
  });
  return y;
}

Tensor permute(const Context& context, const Tensor& x, const Shape& permutation) {
  Shape axes(rank(x));
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(permutation, axes))
    refuse("{} is no order of the axes of {}", describe(permutation), describe(x));
  const Shape own = strides_of(x.shape());
  Shape shape, strides, moved;
  for (const Index axis : permutation) {
    shape.push_back(x.shape()[axis]);
    strides.push_back(own[axis]);
    if (shape.back() != 1) moved.push_back(axis);
  }
  if (x.size() == 0 || std::ranges::is_sorted(moved)) return reshape(x, shape);
  const auto matrices = x.type() == float32 ? as_matrices(x.shape(), permutation) : std::nullopt;
  if (!matrices) return strided(context, x, shape, strides);

  constexpr Index block = 64;
  const Index rows = (*matrices)[1];
  const Index columns = (*matrices)[2];
  const Index blocks = divide_up(columns, block);
  Tensor y = context.make(float32, shape);
  context.for_ranges((*matrices)[0] * blocks, rows * std::min(block, columns), [&](Range range) {
    for (Index task = range.begin; task < range.end; ++task) {
      const Index start = task / blocks * rows * columns;
      const Index column = task % blocks * block;
      transpose(context.isa(), rows, std::min(block, columns - column), data(x) + start + column,
                columns, data(y) + start + column * rows, rows);
    }
  });
  return y;
}

Tensor slice(const Context& context, const Tensor& x, Index axis, Index first, Index length) {
  Shape shape = x.shape();
  if (first < 0 || length < 0 || length > shape[axis] - first)
    refuse("{} has no {} places from {} along axis {}", describe(x), length, first, axis);
  if (length == shape[axis]) return x;
  const Shape strides = strides_of(shape);
  shape[axis] = length;
  return strided(context, x, shape, strides, first * strides[axis]);
}

Tensor concat(const Context& context, const std::vector<Tensor>& parts, Index axis) {
  Shape shape = parts[0].shape();
  Index total = 0;
  for (const Tensor& part : parts) {
    if (rank(part) == std::ssize(shape)) shape[axis] = part.shape()[axis];
    if (part.shape() != shape || part.type() != parts[0].type())
      refuse("{} and {} cannot be joined along axis {}", describe(parts[0]), describe(part), axis);
    total += shape[axis];
  }
  shape[axis] = total;
  Tensor y = context.make(parts[0].type(), shape);
  const Index inner = product(shape, axis + 1) * width(y);
  context.for_ranges(product(shape, 0, axis), total * inner / 4 + (y.size() > 0), [&](Range range) {
    std::byte* to = data<std::byte>(y) + range.begin * total * inner;
    for (Index outer = range.begin; outer < range.end; ++outer) {
      for (const Tensor& part : parts) {
        const Index bytes = part.shape()[axis] * inner;
        to = std::copy_n(data<std::byte>(part) + outer * bytes, bytes, to);
      }
    }
  });
  return y;
}

Tensor take(const Context& context, const Tensor& x, Index axis, const Shape& places,
            const Tensor* fill) {
  Shape shape = x.shape();
  const Index length = std::exchange(shape[axis], std::ssize(places));
  Tensor y = context.make(x.type(), shape);
  if (y.size() == 0) return y;
  const Index size = width(x);
  const Index inner = product(shape, axis + 1);
  // Runs of neighbouring places are copied at once.
  std::vector<Range> runs;
  for (const Index place : places) {
    if (place <= 0 || runs.empty() || runs.back().end != place) runs.push_back({place, place});
    ++runs.back().end;
  }
  context.for_ranges(product(shape, 0, axis), shape[axis] * inner, [&](Range range) {
    std::byte* to = data<std::byte>(y) + range.begin * shape[axis] * inner * size;
    for (Index outer = range.begin; outer < range.end; ++outer) {
      for (const Range run : runs) {
        const bool is_fill = run.begin < 0;
        const std::byte* from =
            is_fill ? data<std::byte>(*fill)
                    : data<std::byte>(x) + (outer * length + run.begin) * inner * size;
        copy_row(size, from, is_fill ? 0 : 1, to, run.size() * inner);
        to += run.size() * inner * size;
      }
    }
  });
  return y;
}

}  // namespace ferry::cpu::dense
