#include "serve/cost.h"

#include <algorithm>
#include <array>

namespace ferry::serve {

std::size_t Cost::size_class() const {
  constexpr std::array<double, size_classes - 1> bounds = {1.0 / 32, 1.0 / 4, 2};
  return std::ranges::upper_bound(bounds, seconds) - bounds.begin();
}

// A progressive JPEG takes the most: 16-bit coefficients, beside the pixels.
Cost cost_of_decoding(ImageSize image) {
  const double factor = image.is_deep ? 3 : 1;
  return Cost{.bytes = 10, .seconds = 1e-8} * factor * image.width * image.height;
}

// Two characters of JSON become nine bytes when parsed, and up to eight more in the tensor.
Cost cost_of_parsing(std::size_t json_length) {
  return Cost{.bytes = 9, .seconds = 1e-8} * static_cast<double>(json_length);
}

Cost cost_of_tokenizing(std::size_t bytes) {
  return Cost{.bytes = 64, .seconds = 3e-7} * static_cast<double>(bytes);
}

std::size_t count_elements(const Tensors& tensors) {
  std::size_t count = 0;
  for (const auto& [name, tensor] : tensors) count += tensor.size();
  return count;
}

}  // namespace ferry::serve
