// Protobuf's wire format: enough to walk a message's fields without a schema or a copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "os/file.h"

namespace ferry::ir {

/// Thrown for bytes that are not a message.
struct WireError : Error {
  WireError(const std::uint8_t* where, bool ran_out)
      : Error("damaged message"), position(where), is_cut_off(ran_out) {}

  const std::uint8_t* position;
  bool is_cut_off;
};

/// Steps through a message: `for (Fields field(bytes); field.next();) ...`.
class Fields {
 public:
  explicit Fields(Bytes message) : rest_(message) {}

  bool next() {
    if (rest_.empty()) return false;
    const std::uint8_t* start = rest_.data();
    const std::uint64_t key = varint();
    number_ = key >> 3;
    integer_ = 0;
    bytes_ = {};
    if (number_ == 0) throw WireError(start, false);
    wire_type_ = key & 7;
    switch (wire_type_) {
      case 0: integer_ = static_cast<std::int64_t>(varint()); break;
      case 1: bytes_ = take(8); break;
      case 2: bytes_ = take(varint()); break;
      case 5: bytes_ = take(4); break;
      default: throw WireError(start, false);
    }
    encoded_ = {start, rest_.data()};
    return true;
  }

  std::uint64_t number() const { return number_; }

  /// A field of another kind reads as zero or as empty.
  std::int64_t integer() const { return integer_; }
  Bytes bytes() const { return wire_type_ == 2 ? bytes_ : Bytes(); }
  std::string_view text() const { return as_text(bytes()); }

  bool is_integer() const { return wire_type_ == 0; }
  Bytes payload() const { return bytes_; }    ///< Like bytes(), but also of a float or double.
  Bytes encoded() const { return encoded_; }  ///< The whole field, with its key.

 private:
  Bytes take(std::uint64_t count) {
    if (count > rest_.size()) throw WireError(rest_.data(), true);
    const Bytes part = rest_.first(count);
    rest_ = rest_.subspan(count);
    return part;
  }

  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const std::uint64_t byte = take(1)[0];
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    throw WireError(rest_.data(), false);
  }

  Bytes rest_;
  std::uint64_t number_ = 0;
  std::int64_t integer_ = 0;
  std::uint64_t wire_type_ = 0;
  Bytes bytes_;
  Bytes encoded_;
};

/// The bytes of a message's field; empty if it is absent.
inline Bytes field_of(Bytes message, std::uint64_t number) {
  Bytes found;
  for (Fields field(message); field.next();) {
    if (field.number() == number) found = field.bytes();
  }
  return found;
}

/// A message's integer field; 0 if it is absent.
inline std::int64_t integer_of(Bytes message, std::uint64_t number) {
  std::int64_t found = 0;
  for (Fields field(message); field.next();) {
    if (field.number() == number) found = field.integer();
  }
  return found;
}

/// Appends the one or many numbers of a repeated field, which may be packed or not.
inline void append_integers(const Fields& field, std::vector<std::int64_t>& list) {
  if (field.is_integer()) return list.push_back(field.integer());
  std::uint64_t value = 0;
  int shift = 0;
  for (const std::uint8_t& byte : field.bytes()) {
    if (shift >= 64) throw WireError(&byte, false);
    value |= std::uint64_t{byte & 0x7fU} << shift;
    shift += 7;
    if (byte >= 0x80) continue;
    list.push_back(static_cast<std::int64_t>(value));
    value = shift = 0;
  }
  if (shift != 0) throw WireError(field.bytes().data(), false);
}

/// The message without any field of this number.
inline std::string without_field(std::string_view message, std::uint64_t number) {
  std::string rest;
  for (Fields field(as_bytes(message)); field.next();) {
    if (field.number() != number) rest += as_text(field.encoded());
  }
  return rest;
}

}  // namespace ferry::ir
