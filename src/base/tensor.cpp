#include "base/tensor.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <limits>
#include <new>

#include "base/error.h"

namespace ferry {
namespace {

struct TypeFacts {
  ElementType type;
  std::string_view name;
  int bits;
};

using enum ElementType;
constexpr auto all_types = std::to_array<TypeFacts>({
    {float32, "float32", 32},
    {uint8, "uint8", 8},
    {int8, "int8", 8},
    {uint16, "uint16", 16},
    {int16, "int16", 16},
    {int32, "int32", 32},
    {int64, "int64", 64},
    {boolean, "bool", 8},
    {float16, "float16", 16},
    {float64, "float64", 64},
    {uint32, "uint32", 32},
    {uint64, "uint64", 64},
    {complex64, "complex64", 64},
    {complex128, "complex128", 128},
    {bfloat16, "bfloat16", 16},
    {float8_e4m3fn, "float8_e4m3fn", 8},
    {float8_e4m3fnuz, "float8_e4m3fnuz", 8},
    {float8_e5m2, "float8_e5m2", 8},
    {float8_e5m2fnuz, "float8_e5m2fnuz", 8},
    {uint4, "uint4", 4},
    {int4, "int4", 4},
    {float4_e2m1, "float4_e2m1fn", 4},
    {float8_e8m0, "float8_e8m0fnu", 8},
    {uint2, "uint2", 2},
    {int2, "int2", 2},
});

const TypeFacts& facts_of(ElementType type) {
  const auto* found = std::ranges::find(all_types, type, &TypeFacts::type);
  if (found == all_types.end()) refuse("{} is not a numeric element type", static_cast<int>(type));
  return *found;
}

std::size_t element_count(const Shape& shape) {
  // Leaves room to count the bits of the widest type.
  constexpr std::size_t most = std::numeric_limits<std::size_t>::max() / 256;
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; })) {
    refuse("the shape {} has a negative size", describe(shape));
  }
  if (std::ranges::count(shape, 0) > 0) return 0;
  std::size_t count = 1;
  for (const std::int64_t size : shape) {
    if (__builtin_mul_overflow(count, size, &count) || count > most) {
      refuse("the shape {} has more elements than memory can hold", describe(shape));
    }
  }
  return count;
}

std::size_t bytes_for(ElementType type, std::size_t count) {
  return (count * bits_per_element(type) + 7) / 8;
}

}  // namespace

std::string_view to_string(ElementType type) { return facts_of(type).name; }

int bits_per_element(ElementType type) { return facts_of(type).bits; }

std::optional<ElementType> element_type_from_onnx(int number) {
  const auto* found = std::ranges::find(all_types, ElementType{number}, &TypeFacts::type);
  return found == all_types.end() ? std::nullopt : std::optional(found->type);
}

std::optional<ElementType> element_type_named(std::string_view name) {
  const auto* found = std::ranges::find(all_types, name, &TypeFacts::name);
  return found == all_types.end() ? std::nullopt : std::optional(found->type);
}

std::size_t byte_size_of(ElementType type, const Shape& shape) {
  return bytes_for(type, element_count(shape));
}

std::string describe(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

std::string describe(const Tensor& tensor) {
  return fmt::format("{} {}", to_string(tensor.type()), describe(tensor.shape()));
}

Tensor::Tensor(ElementType type, Shape shape)
    : type_(type), shape_(std::move(shape)), size_(element_count(shape_)) {
  static constexpr std::align_val_t cache_line{64};
  data_ = ::operator new(bytes_for(type_, size_), cache_line, std::nothrow);
  if (data_ == nullptr) fail("there is not enough memory for a tensor of {}", describe(*this));
  owner_ = std::shared_ptr<void>(data_, [](void* data) { ::operator delete(data, cache_line); });
}

Tensor Tensor::view(ElementType type, Shape shape, const void* data,
                    std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.type_ = facts_of(type).type;
  tensor.size_ = element_count(shape);
  tensor.shape_ = std::move(shape);
  tensor.data_ = const_cast<void*>(data);
  tensor.owner_ = std::move(owner);
  if (data == nullptr && tensor.size_ > 0) refuse("a view of {} has no data", describe(tensor));
  return tensor;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the type was checked when the tensor was made.
std::size_t Tensor::byte_size() const noexcept { return bytes_for(type_, size_); }

void Tensor::expect_type(ElementType wanted) const {
  if (type_ != wanted) refuse("the tensor holds {}, not {}", to_string(type_), to_string(wanted));
}

}  // namespace ferry
