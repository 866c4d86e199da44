#include "ir/tensors.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "base/elements.h"
#include "base/tensor.h"

namespace ferry::ir {
namespace {

/// Calls `action` with a zero of the C++ type that stores an integer or boolean element.
template <typename Action>
auto with_integer_type(ElementType type, Action action) -> decltype(action(0)) {
  switch (type) {
    case ElementType::boolean:
    case ElementType::uint8: return action(std::uint8_t{});
    case ElementType::int8: return action(std::int8_t{});
    case ElementType::uint16: return action(std::uint16_t{});
    case ElementType::int16: return action(std::int16_t{});
    case ElementType::uint32: return action(std::uint32_t{});
    case ElementType::int32: return action(std::int32_t{});
    case ElementType::uint64: return action(std::uint64_t{});
    case ElementType::int64: return action(std::int64_t{});
    default: return std::nullopt;
  }
}

}  // namespace

bool is_integer(ElementType type) {
  using enum ElementType;
  return (type >= uint8 && type <= int64) || type == uint32 || type == uint64;
}

bool is_float(ElementType type) {
  using enum ElementType;
  return type == float32 || type == float16 || type == bfloat16 || type == float64;
}

std::optional<std::vector<std::int64_t>> to_integers(const Tensor& tensor) {
  using Result = std::optional<std::vector<std::int64_t>>;
  return with_integer_type(tensor.type(), [&]<typename T>(T) -> Result {
    const std::span values(static_cast<const T*>(tensor.data()), tensor.size());
    if (!std::ranges::all_of(values, [](T x) { return std::in_range<std::int64_t>(x); })) return {};
    return std::vector<std::int64_t>(values.begin(), values.end());
  });
}

std::optional<Tensor> from_integers(ElementType type, Shape shape,
                                    const std::vector<std::int64_t>& numbers) {
  return with_integer_type(type, [&]<typename T>(T) -> std::optional<Tensor> {
    const auto fits = [&](std::int64_t x) {
      return std::in_range<T>(x) && (type != ElementType::boolean || x <= 1);
    };
    Tensor tensor(type, std::move(shape));
    if (tensor.size() != numbers.size() || !std::ranges::all_of(numbers, fits)) return {};
    std::ranges::copy(numbers, static_cast<T*>(tensor.data()));
    return tensor;
  });
}

Tensor reshaped(const Tensor& tensor, Shape shape) {
  return Tensor::view(tensor.type(), std::move(shape), tensor.data(),
                      std::make_shared<const Tensor>(tensor));
}

bool is_all(const Tensor& tensor, double number) {
  if (tensor.size() == 0 || bits_per_element(tensor.type()) < 8) return false;
  const std::vector<double> first = to_doubles(Tensor::view(tensor.type(), {}, tensor.data()));
  if (first != std::vector{number}) return false;
  // All elements are equal if the buffer equals itself shifted by one element.
  const auto* bytes = static_cast<const char*>(tensor.data());
  const std::size_t width = tensor.byte_size() / tensor.size();
  return std::memcmp(bytes, bytes + width, tensor.byte_size() - width) == 0;
}

bool identical(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && a.shape() == b.shape() &&
         (a.data() == b.data() || a.size() == 0 ||
          std::memcmp(a.data(), b.data(), a.byte_size()) == 0);
}

}  // namespace ferry::ir
