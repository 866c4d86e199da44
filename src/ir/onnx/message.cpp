#include "ir/onnx/message.h"

#include <bit>

namespace ferry::ir {

static_assert(std::endian::native == std::endian::little, "ONNX files are little-endian");

void Message::varint(std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
  bytes_ += static_cast<char>(value);
}

void Message::header(std::uint64_t field, std::uint64_t length) {
  varint(field << 3 | 2);
  varint(length);
}

Message& Message::integer(std::uint64_t field, std::int64_t value) {
  varint(field << 3);
  varint(value);
  return *this;
}

Message& Message::real(std::uint64_t field, float value) {
  varint(field << 3 | 5);
  return append({reinterpret_cast<const char*>(&value), sizeof value});
}

Message& Message::text(std::uint64_t field, std::string_view value) {
  header(field, value.size());
  return append(value);
}

Message& Message::text_if_any(std::uint64_t field, std::string_view value) {
  return value.empty() ? *this : text(field, value);
}

Message& Message::borrow(std::uint64_t field, Bytes value) {
  constexpr std::size_t worth_a_write_call = 16384;
  if (value.size() < worth_a_write_call) return text(field, as_text(value));
  header(field, value.size());
  loans_.push_back({bytes_.size(), value});
  borrowed_size_ += value.size();
  return *this;
}

Message& Message::nest(std::uint64_t field, const Message& inner) {
  header(field, inner.size());
  for (const Loan& loan : inner.loans_)
    loans_.push_back({bytes_.size() + loan.position, loan.bytes});
  borrowed_size_ += inner.borrowed_size_;
  return append(inner.bytes_);
}

Message& Message::append(std::string_view encoded) {
  bytes_ += encoded;
  return *this;
}

std::vector<Bytes> Message::parts() const {
  std::vector<Bytes> parts;
  std::size_t done = 0;
  for (const Loan& loan : loans_) {
    parts.push_back(as_bytes(bytes_).subspan(done, loan.position - done));
    parts.push_back(loan.bytes);
    done = loan.position;
  }
  parts.push_back(as_bytes(bytes_).subspan(done));
  return parts;
}

std::string Message::flatten() const {
  std::string all;
  all.reserve(size());
  for (const Bytes part : parts()) all += as_text(part);
  return all;
}

}  // namespace ferry::ir
