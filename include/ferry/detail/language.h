// What differs between C++17 and C++20.
#pragma once

#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>

#if __has_include(<version>)
#include <version>
#endif
#ifdef __cpp_lib_span
#include <span>
#endif

#ifdef __cpp_impl_three_way_comparison
#define FERRY_COMPARABLE(Type) bool operator==(const Type&) const = default
#else
#define FERRY_COMPARABLE(Type) static_assert(true)
#endif

namespace ferry {

#ifdef __cpp_lib_span
template <typename T>
using Span = std::span<T>;
#else
/// As much of std::span as a caller needs.
template <typename T>
class Span {
 public:
  Span() = default;
  Span(T* data, std::size_t size) : data_(data), size_(size) {}

  template <typename Range, typename = std::enable_if_t<std::is_convertible_v<
                                decltype(std::data(std::declval<Range&>())), T*> > >
  Span(Range&& range) : Span(std::data(range), std::size(range)) {}

  T* data() const { return data_; }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](std::size_t index) const { return data_[index]; }

 private:
  T* data_ = nullptr;
  std::size_t size_ = 0;
};
#endif

}  // namespace ferry
