#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "ferry/detail/language.h"
#include "ferry/element_type.h"

namespace ferry {

using Shape = std::vector<std::int64_t>;

namespace detail {

inline std::string text_of(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) text += (text.empty() ? "" : ",") + std::to_string(size);
  return "[" + text + "]";
}

inline std::uint64_t bytes_for(std::uint64_t count, int bits) {
  return (count * static_cast<unsigned>(bits) + 7) / 8;
}

/// Throws if a size is negative, or if the elements could not be addressed.
inline std::size_t element_count(const Shape& shape, int bits) {
  constexpr std::uint64_t most = UINT64_MAX / 256;  // Leaves room to count the widest type's bits.
  std::uint64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) throw Error("the shape " + text_of(shape) + " has a negative size");
    const auto factor = static_cast<std::uint64_t>(size);
    count = factor == 0 || count <= most / factor ? count * factor : most + 1;
  }
  if (count > most || count > PTRDIFF_MAX || bytes_for(count, bits) > PTRDIFF_MAX)
    throw Error("the shape " + text_of(shape) + " has more elements than memory can hold");
  return static_cast<std::size_t>(count);
}

}  // namespace detail

/// A dense array in row-major order. Copies of a Tensor share its elements.
class Tensor {
 public:
  /// An empty float32 tensor of shape [0].
  Tensor() = default;

  /// Allocates a tensor and leaves its elements unset.
  Tensor(ElementType type, Shape shape) : Tensor(type, std::move(shape), nullptr) {
    static constexpr std::align_val_t cache_line{64};
    data_ = ::operator new(byte_size(), cache_line, std::nothrow);
    if (data_ == nullptr)
      throw Error("there is not enough memory for a tensor of " + text(),
                  Error::Kind::no_resources);
    owner_ = std::shared_ptr<void>(data_, [](void* data) { ::operator delete(data, cache_line); });
  }

  /// Wraps the caller's memory without copying it. The memory must outlive the tensor and its
  /// copies, or belong to `owner`, which they keep alive. ferry never writes to an input.
  static Tensor view(ElementType type, Shape shape, const void* data,
                     std::shared_ptr<const void> owner = nullptr) {
    Tensor tensor(type, std::move(shape), data);
    tensor.owner_ = std::move(owner);
    if (data == nullptr && tensor.size_ > 0)
      throw Error("a view of " + tensor.text() + " has no data");
    return tensor;
  }

  template <typename T>
  static Tensor view(const T* data, Shape shape) {
    return view(element_type_of<T>(), std::move(shape), data);
  }

  ElementType type() const noexcept { return type_; }
  const Shape& shape() const noexcept { return shape_; }
  std::size_t size() const noexcept { return size_; }  ///< The number of elements.
  std::size_t byte_size() const noexcept {
    return static_cast<std::size_t>(detail::bytes_for(size_, bits_));
  }

  void* data() noexcept { return data_; }
  const void* data() const noexcept { return data_; }

  /// The elements. Throws if they are not of type T.
  template <typename T>
  Span<T> values() {
    expect_type(element_type_of<T>());
    return {static_cast<T*>(data_), size_};
  }
  template <typename T>
  Span<const T> values() const {
    expect_type(element_type_of<T>());
    return {static_cast<const T*>(data_), size_};
  }

 private:
  Tensor(ElementType type, Shape shape, const void* data)
      : type_(type),
        bits_(detail::facts_of(type).bits),
        shape_(std::move(shape)),
        size_(detail::element_count(shape_, bits_)),
        data_(const_cast<void*>(data)) {}

  std::string text() const { return std::string(to_string(type_)) + " " + detail::text_of(shape_); }

  void expect_type(ElementType wanted) const {
    if (type_ == wanted) return;
    throw Error("the tensor holds " + std::string(to_string(type_)) + ", not " +
                std::string(to_string(wanted)));
  }

  ElementType type_ = ElementType::float32;
  int bits_ = 32;
  Shape shape_ = {0};
  std::size_t size_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

/// Tensors by name: a model's inputs or its outputs.
using Tensors = std::map<std::string, Tensor>;

}  // namespace ferry
