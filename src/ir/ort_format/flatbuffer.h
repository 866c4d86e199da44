// The FlatBuffers format: enough to walk tables without a schema or a copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "os/file.h"

namespace ferry::ir {

/// Tables may share children, so a small file can expand to a huge tree. This counts the bytes
/// read, and refuses a file that yields far more than its size.
class FlatBuffer {
 public:
  explicit FlatBuffer(Bytes bytes) : bytes_(bytes), allowance_(64 * bytes.size()) {}

  Bytes take(std::size_t offset, std::size_t size) {
    if (offset > bytes_.size() || bytes_.size() - offset < size || allowance_ < size) {
      refuse("is cut off or damaged; copy it again");
    }
    allowance_ -= size;
    return bytes_.subspan(offset, size);
  }

  template <typename T>
  T number(std::size_t offset) {
    T value;
    std::memcpy(&value, take(offset, sizeof value).data(), sizeof value);
    return value;
  }

  /// Where the reference at `offset` points.
  std::size_t follow(std::size_t offset) { return offset + number<std::uint32_t>(offset); }

  std::string_view text(std::size_t offset) {
    return as_text(take(offset + 4, number<std::uint32_t>(offset)));
  }

 private:
  Bytes bytes_;
  std::size_t allowance_;
};

/// Fields go by their place in the schema, from 0. An absent one reads as zero or as empty.
class FlatTable {
 public:
  static FlatTable root_of(FlatBuffer& buffer) { return {buffer, buffer.follow(0)}; }

  explicit operator bool() const { return start_ != 0; }

  template <typename T>
  T number(int field) const {
    const std::size_t place = find(field);
    return place == 0 ? T() : buffer_->number<T>(place);
  }

  std::string_view text(int field) const {
    const std::size_t target = follow(field);
    return target == 0 ? std::string_view() : buffer_->text(target);
  }

  template <typename T>
  std::vector<T> numbers(int field) const {
    std::vector<T> result;
    const std::size_t list = follow(field);
    const std::size_t count = list == 0 ? 0 : buffer_->number<std::uint32_t>(list);
    // No reserve(): the count is untrusted, and each read is bounds-checked.
    for (std::size_t i = 0; i < count; ++i) {
      // NOLINTNEXTLINE(performance-inefficient-vector-operation)
      result.push_back(buffer_->number<T>(list + 4 + i * sizeof(T)));
    }
    return result;
  }

  FlatTable table(int field) const { return {*buffer_, follow(field)}; }

  std::vector<std::string_view> texts(int field) const {
    std::vector<std::string_view> result;
    for (const std::size_t item : items(field)) result.push_back(buffer_->text(item));
    return result;
  }

  std::vector<FlatTable> tables(int field) const {
    std::vector<FlatTable> result;
    for (const std::size_t item : items(field)) result.push_back({*buffer_, item});
    return result;
  }

 private:
  FlatTable(FlatBuffer& buffer, std::size_t start) : buffer_(&buffer), start_(start) {}

  /// A table points to its vtable of 16-bit numbers: two sizes, then each field's offset.
  std::size_t find(std::size_t field) const {
    if (start_ == 0) return 0;
    const std::size_t list = start_ - buffer_->number<std::int32_t>(start_);
    const std::size_t entry = 4 + 2 * field;
    if (entry >= buffer_->number<std::uint16_t>(list)) return 0;
    const std::size_t offset = buffer_->number<std::uint16_t>(list + entry);
    return offset == 0 ? 0 : start_ + offset;
  }

  std::size_t follow(int field) const {
    const std::size_t place = find(field);
    return place == 0 ? 0 : buffer_->follow(place);
  }

  std::vector<std::size_t> items(int field) const {
    std::vector<std::size_t> places;
    const std::size_t list = follow(field);
    const std::size_t count = list == 0 ? 0 : buffer_->number<std::uint32_t>(list);
    for (std::size_t i = 1; i <= count; ++i) places.push_back(buffer_->follow(list + 4 * i));
    return places;
  }

  FlatBuffer* buffer_;
  std::size_t start_;
};

}  // namespace ferry::ir
