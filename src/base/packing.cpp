#include "base/packing.h"

#include <algorithm>

#include "base/tensor.h"

namespace ferry {

Tensor pack_bytes(const Tensor& bytes, ElementType type) {
  const unsigned bits = bits_per_element(type);
  const unsigned mask = (1U << bits) - 1;
  Tensor tensor(type, bytes.shape());
  auto* packed = static_cast<std::uint8_t*>(tensor.data());
  std::fill_n(packed, tensor.byte_size(), 0);
  std::size_t position = 0;
  for (const std::uint8_t element : bytes.values<std::uint8_t>()) {
    packed[position / 8] |= (element & mask) << position % 8;
    position += bits;
  }
  return tensor;
}

Tensor unpack_bytes(const Tensor& tensor) {
  const unsigned bits = bits_per_element(tensor.type());
  const unsigned mask = (1U << bits) - 1;
  Tensor bytes(ElementType::uint8, tensor.shape());
  const auto* packed = static_cast<const std::uint8_t*>(tensor.data());
  std::size_t position = 0;
  for (std::uint8_t& element : bytes.values<std::uint8_t>()) {
    element = (packed[position / 8] >> position % 8) & mask;
    position += bits;
  }
  return bytes;
}

}  // namespace ferry
