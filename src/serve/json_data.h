#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "ferry/tensor.h"

namespace ferry::serve {

/// An input's "data", flat or nested, as it is parsed: its type and shape may come after it.
class JsonData {
 public:
  void open_array();
  void close_array();
  bool is_open() const { return !lengths_so_far_.empty(); }

  void add(bool value) { add(Kind::boolean, value ? 1 : 0); }
  void add(std::uint64_t value) { add(Kind::natural, value); }
  void add(std::int64_t value) { add(Kind::integer, static_cast<std::uint64_t>(value)); }
  void add(double value);

  /// Refuses a shape that the data does not have, and an element that the type cannot hold.
  Tensor to_tensor(ElementType type, const Shape& shape) const;

 private:
  enum class Kind : std::uint8_t { boolean, natural, integer, real };

  void add(Kind kind, std::uint64_t bits);
  void check_shape(const Shape& shape) const;
  template <typename T>
  void fill(Tensor& tensor) const;

  // Nine bytes an element, and never twice that while they grow.
  std::deque<Kind> kinds_;
  std::deque<std::uint64_t> bits_;

  std::vector<std::int64_t> lengths_so_far_;  ///< Of the arrays that are open.
  Shape nesting_;                             ///< The arrays' length at each depth, or -1.
  std::optional<std::size_t> element_depth_;
};

}  // namespace ferry::serve
