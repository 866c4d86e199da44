#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace ferry {

/// The numeric element types, numbered as in ONNX.
enum class ElementType {
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  complex64 = 14,
  complex128 = 15,
  bfloat16 = 16,
  float8_e4m3fn = 17,
  float8_e4m3fnuz = 18,
  float8_e5m2 = 19,
  float8_e5m2fnuz = 20,
  uint4 = 21,  ///< Types narrower than a byte are packed, the first element in the low bits.
  int4 = 22,
  float4_e2m1 = 23,
  float8_e8m0 = 24,
  uint2 = 25,
  int2 = 26,
};

/// The type's name as NumPy spells it: "float32", "bool".
std::string_view to_string(ElementType type);

/// The element type that a C++ type stands for.
template <typename T>
constexpr ElementType element_type_of() {
  using enum ElementType;
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? float32 : float64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? int8 : uint8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? int16 : uint16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? int32 : uint32;
  return std::is_signed_v<T> ? int64 : uint64;
}

using Shape = std::vector<std::int64_t>;

/// A dense array in row-major order. Copies of a Tensor share its elements.
class Tensor {
 public:
  /// An empty float32 tensor of shape [0].
  Tensor() = default;

  /// Allocates a tensor and leaves its elements unset.
  Tensor(ElementType type, Shape shape);

  /// Wraps the caller's memory without copying it. The memory must outlive the tensor and its
  /// copies, or belong to `owner`, which they keep alive. ferry never writes to an input.
  static Tensor view(ElementType type, Shape shape, const void* data,
                     std::shared_ptr<const void> owner = nullptr);

  template <typename T>
  static Tensor view(const T* data, Shape shape) {
    return view(element_type_of<T>(), std::move(shape), data);
  }

  ElementType type() const noexcept { return type_; }
  const Shape& shape() const noexcept { return shape_; }
  std::size_t size() const noexcept { return size_; }  ///< The number of elements.
  std::size_t byte_size() const noexcept;

  void* data() noexcept { return data_; }
  const void* data() const noexcept { return data_; }

  /// The elements. Throws if they are not of type T.
  template <typename T>
  std::span<T> values() {
    expect_type(element_type_of<T>());
    return {static_cast<T*>(data_), size_};
  }
  template <typename T>
  std::span<const T> values() const {
    expect_type(element_type_of<T>());
    return {static_cast<const T*>(data_), size_};
  }

 private:
  void expect_type(ElementType wanted) const;

  ElementType type_ = ElementType::float32;
  Shape shape_ = {0};
  std::size_t size_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

/// Tensors by name: a model's inputs or its outputs.
using Tensors = std::map<std::string, Tensor>;

}  // namespace ferry
