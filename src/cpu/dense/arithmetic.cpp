// Operators of several inputs that broadcast.
#include <cmath>
#include <cstring>

#include "cpu/dense/operator.h"
#include "ir/tensors.h"

namespace ferry::cpu::dense {
namespace {

using enum Binary;

double calculate(Binary operation, double a, double b) {
  switch (operation) {
    case add: return a + b;
    case subtract: return a - b;
    case multiply: return a * b;
    case divide: return a / b;
    case min: return std::isnan(a) || a < b ? a : b;
    case max: return std::isnan(a) || a > b ? a : b;
    case power: return std::pow(a, b);
    case modulo:
    case remainder: return std::fmod(a, b);
    case prelu: return a < 0 ? a * b : a;
    case equal: return a == b;
    case less: return a < b;
    case less_equal: return a <= b;
    default: refuse("it takes integers, not floats");
  }
}

std::int64_t calculate(Binary operation, std::int64_t a, std::int64_t b) {
  // Unsigned, so that an overflow wraps.
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  if (b == 0 && (operation == divide || operation == modulo || operation == remainder))
    refuse("it divides an integer by zero");
  switch (operation) {
    case add: return static_cast<std::int64_t>(x + y);
    case subtract: return static_cast<std::int64_t>(x - y);
    case multiply: return static_cast<std::int64_t>(x * y);
    case divide: return b == -1 ? static_cast<std::int64_t>(0 - x) : a / b;
    case min: return std::min(a, b);
    case max: return std::max(a, b);
    case remainder: return b == -1 ? 0 : a % b;
    case modulo: return b == -1 ? 0 : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
    case prelu: return a < 0 ? static_cast<std::int64_t>(x * y) : a;
    case bit_and: return a & b;
    case bit_or: return a | b;
    case bit_xor: return a ^ b;
    case equal: return a == b;
    case less: return a < b;
    case less_equal: return a <= b;
    case power: break;
  }
  if (b < 0 && a != 1 && a != -1) return 0;
  std::uint64_t result = 1;
  for (std::uint64_t square = x, bits = y; bits != 0; bits >>= 1, square *= square)
    result *= (bits & 1) != 0 ? square : 1;
  return static_cast<std::int64_t>(result);
}

template <typename T, typename Wide>
void calculate_row(Binary operation, const Tensor& a, const Tensor& b, Tensor& y, const Row& row) {
  for (Index i = 0; i < row.count; ++i) {
    const Wide result = calculate(operation, Wide{data<T>(a)[row.from[0] + i * row.step[0]]},
                                  Wide{data<T>(b)[row.from[1] + i * row.step[1]]});
    if (operation >= equal) {
      data<std::uint8_t>(y)[row.to + i] = result != 0;
    } else {
      data<T>(y)[row.to + i] = static_cast<T>(result);
    }
  }
}

template <Binary Operation>
Tensor fold(Call& call) {
  Tensor result = call[0];
  for (std::size_t i = 1; i < call.inputs.size(); ++i)
    result = binary(call.context, Operation, result, call[i]);
  return result;
}

template <Binary Operation>
Tensor forward(Call& call) {
  return binary(call.context, Operation, call[0], call[1]);
}

template <Binary Operation>
Tensor reversed(Call& call) {
  return binary(call.context, Operation, call[1], call[0]);
}

Tensor mean(Call& call) {
  return binary(call.context, divide, fold<add>(call),
                scalar(call.context, call.inputs.size(), call[0].type()));
}

Tensor raise(Call& call) {
  const Context& context = call.context;
  const Tensor& x = call[0];
  if (x.type() == ElementType::float32 && call[1].size() == 1 && rank(call[1]) <= rank(x)) {
    if (call.number(1) == 2) return binary(context, multiply, x, x);
    if (call.number(1) == 3) return binary(context, multiply, binary(context, multiply, x, x), x);
  }
  const ElementType type = x.type() == call[1].type() ? x.type() : ElementType::float64;
  return cast(context, binary(context, power, cast(context, x, type), cast(context, call[1], type)),
              x.type());
}

Tensor mod(Call& call) {
  return binary(call.context, call.flag("fmod") ? remainder : modulo, call[0], call[1]);
}

Tensor clip(Call& call) {
  Tensor x = call[0];
  for (const auto& [index, name, operation] : {std::tuple(1, "min", max), {2, "max", min}}) {
    if (call.has(index)) x = binary(call.context, operation, x, reshape(call[index], {}));
    if (const auto* bound = call.node.get<float>(name))
      x = binary(call.context, operation, x, scalar(call.context, *bound, x.type()));
  }
  return x;
}

template <std::size_t Width>
void select_row(const Call& call, Tensor& y, const Row& row) {
  const auto* condition = data<std::uint8_t>(call[0]) + row.from[0];
  const std::byte* chosen = data<std::byte>(call[1]) + row.from[1] * Width;
  const std::byte* other = data<std::byte>(call[2]) + row.from[2] * Width;
  std::byte* to = data<std::byte>(y) + row.to * Width;
  for (Index i = 0; i < row.count; ++i) {
    std::memcpy(to + i * Width,
                condition[i * row.step[0]] != 0 ? chosen + i * row.step[1] * Width
                                                : other + i * row.step[2] * Width,
                Width);
  }
}

Tensor where(Call& call) {
  if (call[0].type() != ElementType::boolean || call[1].type() != call[2].type())
    refuse("its inputs are {}, {} and {}, expected bool and two of one type", describe(call[0]),
           describe(call[1]), describe(call[2]));
  const Shape shape =
      broadcast_shape(call[0].shape(), broadcast_shape(call[1].shape(), call[2].shape()));
  Tensor y = call.context.make(call[1].type(), shape);
  const auto strides = [&](std::size_t i) { return broadcast_strides(call[i].shape(), shape); };
  const Index size = width(y);
  const auto select = size == 4   ? select_row<4>
                      : size == 8 ? select_row<8>
                      : size == 2 ? select_row<2>
                                  : select_row<1>;
  call.context.for_rows(shape, {strides(0), strides(1), strides(2)},
                        [&](const Row& row) { select(call, y, row); });
  return y;
}

Form compared(const Node& node, std::size_t output) {
  Form form = broadcasted(node, output);
  form.type = ElementType::boolean;
  return form;
}

Form selected(const Node& node, std::size_t output) {
  Form form = broadcasted(node, output);
  form.type = node.input(1)->type();
  return form;
}

}  // namespace

Shape broadcast_shape(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto size = result.end() - std::ssize(shorter);
  for (const std::int64_t other : shorter) {
    if (*size == 1) *size = other;
    if (*size++ != other && other != 1)
      refuse("the shapes {} and {} do not broadcast", describe(a), describe(b));
  }
  return result;
}

Shape broadcast_strides(const Shape& own, const Shape& result) {
  Shape strides = strides_of(own);
  for (std::size_t axis = 0; axis < own.size(); ++axis) strides[axis] *= own[axis] != 1;
  strides.insert(strides.begin(), result.size() - own.size(), 0);
  return strides;
}

Tensor binary(const Context& context, Binary operation, const Tensor& a, const Tensor& b) {
  using enum ElementType;
  if (a.type() != b.type())
    refuse("its inputs are {} and {}, expected one type", describe(a), describe(b));
  const ElementType type = ir::is_float(a.type()) ? a.type() : int64;
  const Tensor first = cast(context, a, type);
  const Tensor second = cast(context, b, type);
  const Shape shape = broadcast_shape(a.shape(), b.shape());
  Tensor y = context.make(operation >= equal ? boolean : type, shape);
  const auto plain = type == int64     ? calculate_row<std::int64_t, std::int64_t>
                     : type == float32 ? calculate_row<float, double>
                                       : calculate_row<double, double>;
  context.for_rows(shape,
                   {broadcast_strides(a.shape(), shape), broadcast_strides(b.shape(), shape)},
                   [&](const Row& row) {
                     if (type != float32 || operation > max)
                       return plain(operation, first, second, y, row);
                     zip_floats(context.isa(), static_cast<ZipKernel>(operation),
                                data(first) + row.from[0], row.step[0], data(second) + row.from[1],
                                row.step[1], data(y) + row.to, row.count);
                   });
  return operation >= equal ? y : cast(context, y, a.type());
}

Operators arithmetic_operators() {
  return {
      {"Add", 2, broadcasted, forward<add>},
      {"Sub", 2, broadcasted, forward<subtract>},
      {"Mul", 2, broadcasted, forward<multiply>},
      {"Div", 2, broadcasted, forward<divide>},
      {"Pow", 2, broadcasted, raise},
      {"Mod", 2, broadcasted, mod},
      {"PRelu", 2, broadcasted, forward<prelu>},
      {"Min", 1, broadcasted, fold<min>},
      {"Max", 1, broadcasted, fold<max>},
      {"Sum", 1, broadcasted, fold<add>},
      {"Mean", 1, broadcasted, mean},
      {"Clip", 1, like_input, clip},
      {"And", 2, broadcasted, forward<bit_and>},
      {"Or", 2, broadcasted, forward<bit_or>},
      {"Xor", 2, broadcasted, forward<bit_xor>},
      {"BitwiseAnd", 2, broadcasted, forward<bit_and>},
      {"BitwiseOr", 2, broadcasted, forward<bit_or>},
      {"BitwiseXor", 2, broadcasted, forward<bit_xor>},
      {"Equal", 2, compared, forward<equal>},
      {"Less", 2, compared, forward<less>},
      {"LessOrEqual", 2, compared, forward<less_equal>},
      {"Greater", 2, compared, reversed<less>},
      {"GreaterOrEqual", 2, compared, reversed<less_equal>},
      {"Where", 3, selected, where},
  };
}

}  // namespace ferry::cpu::dense
