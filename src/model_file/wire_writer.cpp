#include "model_file/wire_writer.h"

namespace ferry {
namespace {

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

}  // namespace

std::string field(int number, std::string_view bytes) {
  return (varint(number << 3 | 2) + varint(bytes.size())).append(bytes);
}

std::string field(int number, std::int64_t value) { return varint(number << 3) + varint(value); }

}  // namespace ferry
