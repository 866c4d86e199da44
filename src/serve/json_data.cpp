#include "serve/json_data.h"

#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/tensor.h"
#include "serve/datatypes.h"

namespace ferry::serve {
namespace {

constexpr std::size_t most_axes = 32;

[[noreturn]] void refuse_ragged() {
  refuse("its data is ragged; give one flat array, or arrays nested as the shape is");
}

template <typename T, typename Value>
std::optional<T> convert(Value value) {
  if constexpr (std::is_same_v<T, bool> || std::is_same_v<Value, bool>) {
    if (std::is_same_v<T, Value>) return static_cast<T>(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    if (std::isfinite(static_cast<T>(value))) return static_cast<T>(value);
  } else if constexpr (std::is_floating_point_v<Value>) {
    // Some languages write every number with a point. Past 2^53 it may have been rounded.
    if (value == std::trunc(value) && std::abs(value) < 0x1p53) {
      return convert<T>(static_cast<std::int64_t>(value));
    }
  } else if (std::in_range<T>(value)) {
    return static_cast<T>(value);
  }
  return std::nullopt;
}

}  // namespace

void JsonData::open_array() {
  if (lengths_so_far_.size() == most_axes) {
    refuse("its data is nested more than {} levels deep", most_axes);
  }
  if (element_depth_ == lengths_so_far_.size()) refuse_ragged();
  if (is_open()) ++lengths_so_far_.back();
  lengths_so_far_.push_back(0);
  if (nesting_.size() < lengths_so_far_.size()) nesting_.push_back(-1);
}

void JsonData::close_array() {
  std::int64_t& length = nesting_[lengths_so_far_.size() - 1];
  if (length >= 0 && length != lengths_so_far_.back()) refuse_ragged();
  length = lengths_so_far_.back();
  lengths_so_far_.pop_back();
}

void JsonData::add(double value) { add(Kind::real, std::bit_cast<std::uint64_t>(value)); }

void JsonData::add(Kind kind, std::uint64_t bits) {
  if (lengths_so_far_.size() != nesting_.size()) refuse_ragged();
  element_depth_ = nesting_.size();
  ++lengths_so_far_.back();
  kinds_.push_back(kind);
  bits_.push_back(bits);
}

void JsonData::check_shape(const Shape& shape) const {
  const std::size_t count = byte_size_of(ElementType::uint8, shape);
  if (count != bits_.size()) {
    refuse("its shape {} has {} elements, but its data has {}", describe(shape), count,
           bits_.size());
  }
  // The innermost arrays may each hold several axes, flattened.
  if (std::mismatch(nesting_.begin(), nesting_.end() - 1, shape.begin(), shape.end()).first !=
      nesting_.end() - 1) {
    refuse("its shape is {}, but its data is nested as {}", describe(shape), describe(nesting_));
  }
}

template <typename T>
void JsonData::fill(Tensor& tensor) const {
  const std::span<T> elements = tensor.values<T>();
  auto kind = kinds_.begin();
  auto bits = bits_.begin();
  for (std::size_t i = 0; i < elements.size(); ++i, ++kind, ++bits) {
    const auto store = [&](auto value) {
      const std::optional<T> element = convert<T>(value);
      if (!element) {
        refuse("element {} of its data is {}, which {} cannot hold", i, value,
               datatype_of(tensor.type()));
      }
      elements[i] = *element;
    };
    switch (*kind) {
      case Kind::boolean: store(*bits != 0); break;
      case Kind::natural: store(*bits); break;
      case Kind::integer: store(static_cast<std::int64_t>(*bits)); break;
      case Kind::real: store(std::bit_cast<double>(*bits)); break;
    }
  }
}

Tensor JsonData::to_tensor(ElementType type, const Shape& shape) const {
  check_shape(shape);
  Tensor tensor(type, shape);
  if (!with_native_type(type, [&](auto zero) { fill<decltype(zero)>(tensor); })) {
    refuse("{} has no form in JSON; send it as binary data", datatype_of(type));
  }
  return tensor;
}

}  // namespace ferry::serve
