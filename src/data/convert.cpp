#include "data/convert.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "base/elements.h"
#include "ir/tensors.h"

namespace ferry::verification {
namespace {

/// The bits of a 16-bit float with this many in its mantissa.
std::uint16_t half_bits(double number, int mantissa_bits) {
  const int bias = (1 << (14 - mantissa_bits)) - 1;
  const int infinity = (2 * bias + 1) << mantissa_bits;
  const int sign = std::signbit(number) ? 0x8000 : 0;
  if (std::isnan(number)) return 0x7fff;
  if (std::isinf(number)) return sign | infinity;
  const int exponent = std::max(std::ilogb(number), 1 - bias);
  // The leading 1, and any carry from rounding, add to the exponent.
  const double steps = std::nearbyint(std::ldexp(std::abs(number), mantissa_bits - exponent));
  const int magnitude = ((exponent + bias - 1) << mantissa_bits) + static_cast<int>(steps);
  return sign | std::min(magnitude, infinity);
}

}  // namespace

bool is_plain(ElementType type) {
  return ir::is_float(type) || ir::is_integer(type) || type == ElementType::boolean;
}

Tensor from_doubles(ElementType type, Shape shape, std::span<const double> numbers) {
  using enum ElementType;
  if (!ir::is_float(type)) {
    return ir::from_integers(type, std::move(shape), {numbers.begin(), numbers.end()}).value();
  }
  Tensor tensor(type, std::move(shape));
  if (type == float32) {
    std::ranges::copy(numbers, tensor.values<float>().begin());
  } else if (type == float64) {
    std::ranges::copy(numbers, tensor.values<double>().begin());
  } else {
    std::ranges::transform(numbers, static_cast<std::uint16_t*>(tensor.data()), [&](double number) {
      return half_bits(number, type == float16 ? 10 : 7);
    });
  }
  return tensor;
}

Tensor copy_of(const Tensor& tensor) {
  Tensor copy(tensor.type(), tensor.shape());
  if (copy.size() > 0) std::memcpy(copy.data(), tensor.data(), tensor.byte_size());
  return copy;
}

Tensor converted(const Tensor& tensor, ElementType type) {
  if (tensor.type() == type || !is_plain(type)) return tensor;
  if (ir::is_float(type)) {
    if (!ir::is_float(tensor.type())) return tensor;
    return from_doubles(type, tensor.shape(), to_doubles(tensor));
  }
  const auto integers = ir::to_integers(tensor);
  return integers ? ir::from_integers(type, tensor.shape(), *integers).value_or(tensor) : tensor;
}

}  // namespace ferry::verification
