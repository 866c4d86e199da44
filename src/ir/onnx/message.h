// Protobuf's wire format, written and read directly. Protobuf's own classes would hold a second
// copy of every weight, and stop at 2 GB.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/onnx/fields.h"
#include "ir/onnx/wire.h"
#include "os/file.h"

namespace ferry::ir {

/// A message being written. Large fields are borrowed, and so are never copied.
class Message {
 public:
  Message() = default;
  explicit Message(std::string_view encoded) : bytes_(encoded) {}

  Message& integer(std::uint64_t field, std::int64_t value);
  Message& real(std::uint64_t field, float value);
  Message& text(std::uint64_t field, std::string_view value);
  Message& text_if_any(std::uint64_t field, std::string_view value);
  Message& borrow(std::uint64_t field, Bytes value);
  Message& nest(std::uint64_t field, const Message& inner);
  Message& append(std::string_view encoded);

  std::uint64_t size() const { return bytes_.size() + borrowed_size_; }
  std::vector<Bytes> parts() const;
  std::string flatten() const;

 private:
  struct Loan {
    std::size_t position;
    Bytes bytes;
  };

  void varint(std::uint64_t value);
  void header(std::uint64_t field, std::uint64_t length);

  std::string bytes_;
  std::vector<Loan> loans_;
  std::uint64_t borrowed_size_ = 0;
};

/// Appends the field as it was written.
inline void keep(const Fields& field, std::string& rest) { rest += as_text(field.encoded()); }

/// Reads a string. An empty one is kept in `rest`, since protobuf distinguishes empty from absent.
inline void read_text(const Fields& field, std::string& text, std::string& rest) {
  text = field.text();
  if (text.empty()) keep(field, rest);
}

}  // namespace ferry::ir
