// Nothing is wrong, but a node, a pattern or a step is left alone, and the user is told why.
#pragma once

#include <optional>
#include <string>
#include <utility>

namespace ferry {

struct Declined {
  std::string reason;  ///< A clause, such as "its input has 5 axes".
};

/// A result, or why there is none.
template <typename T>
class OrDeclined {
 public:
  OrDeclined(T result) : result_(std::move(result)) {}
  OrDeclined(Declined declined) : declined_(std::move(declined)) {}

  explicit operator bool() const { return result_.has_value(); }
  const T& operator*() const& { return *result_; }
  T& operator*() & { return *result_; }
  T&& operator*() && { return *std::move(result_); }
  const T* operator->() const { return &*result_; }
  T* operator->() { return &*result_; }
  const Declined& declined() const { return declined_; }

 private:
  std::optional<T> result_;
  Declined declined_;
};

}  // namespace ferry
