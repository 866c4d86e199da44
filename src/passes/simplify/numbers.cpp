#include "passes/simplify/numbers.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <utility>

#include "base/elements.h"
#include "base/tensor.h"
#include "data/convert.h"
#include "ir/tensors.h"

namespace ferry::passes {
namespace {

template <typename T>
bool all_finite(std::span<T> numbers) {
  return std::ranges::all_of(numbers, [](T number) { return std::isfinite(number); });
}

template <typename T>
void scale(std::span<const T> from, std::span<T> to, std::size_t run_length,
           const Numbers& factors) {
  for (std::size_t i = 0; i < from.size();) {
    for (const double factor : factors) {
      for (const std::size_t end = std::min(i + run_length, from.size()); i < end; ++i) {
        to[i] = static_cast<T>(from[i] * factor);
      }
    }
  }
}

}  // namespace

std::optional<Tensor> from_numbers(ElementType type, Shape shape, const Numbers& numbers) {
  if (!ir::is_float(type) || !all_finite(std::span(numbers))) return std::nullopt;
  Tensor tensor = verification::from_doubles(type, std::move(shape), numbers);
  const Numbers rounded = to_doubles(tensor);
  return all_finite(std::span(rounded)) ? std::optional(tensor) : std::nullopt;
}

std::optional<Tensor> scaled(const Tensor& tensor, std::size_t run_length, const Numbers& factors) {
  if (tensor.type() == ElementType::float32) {
    Tensor result(tensor.type(), tensor.shape());
    scale(tensor.values<float>(), result.values<float>(), run_length, factors);
    return all_finite(result.values<float>()) ? std::optional(result) : std::nullopt;
  }
  Numbers numbers = to_doubles(tensor);
  scale<double>(numbers, numbers, run_length, factors);
  return from_numbers(tensor.type(), tensor.shape(), numbers);
}

}  // namespace ferry::passes
