// Why the engine leaves a node to another provider. `ferry inspect` shows the reasons.
#pragma once

#include <optional>
#include <string>
#include <utility>

namespace ferry::cpu {

struct Declined {
  std::string reason;  ///< A clause about the node, such as "its input has 5 axes".
};

/// A result, or why there is none.
template <typename T>
class OrDeclined {
 public:
  OrDeclined(T result) : result_(std::move(result)) {}
  OrDeclined(Declined declined) : declined_(std::move(declined)) {}

  explicit operator bool() const { return result_.has_value(); }
  const T& operator*() const& { return *result_; }
  T&& operator*() && { return *std::move(result_); }
  const T* operator->() const { return &*result_; }
  const Declined& declined() const { return declined_; }

 private:
  std::optional<T> result_;
  Declined declined_;
};

}  // namespace ferry::cpu
