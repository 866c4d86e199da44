// Writing protobuf's wire format, for models of a few bytes and for small edits.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ferry {

/// One field of a protobuf message.
std::string field(int number, std::string_view bytes);
std::string field(int number, std::int64_t value);

}  // namespace ferry
