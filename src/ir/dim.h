// Symbolic integers: the sizes of axes, and the numbers that a model computes from them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ferry/tensor.h"

namespace ferry::ir {

/// A number, a polynomial in symbols such as `2*height + 1`, or unknown. Arithmetic never throws:
/// a result that overflows or grows too long is unknown.
class Dim {
 public:
  /// What is known of a symbol's value.
  enum class Range {
    any,
    non_negative,
    rarely_zero,  ///< Not negative, and zero only for an empty batch or the like.
    positive,
  };

  Dim() = default;  ///< Unknown.
  Dim(std::int64_t number) : is_number_(true), number_(number) {}

  /// Symbols with the same `id` are the same number. The name is for people.
  static Dim symbol(std::uint64_t id, std::string name, Range range);

  bool is_known() const { return is_number_ || polynomial_; }
  bool is_number() const { return is_number_; }
  std::optional<std::int64_t> number() const {
    return is_number_ ? std::optional(number_) : std::nullopt;
  }

  /// Whether it is provably `bound` or more.
  bool is_at_least(std::int64_t bound) const;

  /// Whether it is a size that is zero only when an input is empty, unlike a count of detections.
  bool is_rarely_zero() const;

  /// The same number, with the knowledge that it is `bound` or more.
  Dim known_at_least(std::int64_t bound) const;

  /// Whether the two are provably equal. So `a != b` means "may differ", and an unknown differs
  /// even from itself.
  friend bool operator==(const Dim& a, const Dim& b);

  std::uint64_t hash() const;

  struct Polynomial;

 private:
  friend struct Algebra;

  bool is_number_ = false;
  std::int64_t number_ = 0;
  std::shared_ptr<const Polynomial> polynomial_;
};

using Dims = std::vector<Dim>;

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator*(const Dim& a, const Dim& b);
Dim floor_divide(const Dim& a, const Dim& b);
Dim ceil_divide(const Dim& a, const Dim& b);
Dim minimum(const Dim& a, const Dim& b);
Dim maximum(const Dim& a, const Dim& b);

/// The size that results when axes of these two sizes are broadcast together.
Dim broadcast(const Dim& a, const Dim& b);

/// Evaluates it with each symbol replaced by `value_of(its hash)`. Unknown on overflow.
Dim substitute(const Dim& dim, const std::function<std::int64_t(std::uint64_t)>& value_of);

Dim product(const Dims& dims);
Dims to_dims(const Shape& numbers);
std::optional<Shape> to_numbers(const Dims& dims);  ///< Empty unless all are numbers.

std::string describe(const Dim& dim);    ///< "2*height+1", or "?"
std::string describe(const Dims& dims);  ///< "[batch,3,224,224]"

}  // namespace ferry::ir
