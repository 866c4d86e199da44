#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace ferry {

/// Reads a size such as "1KB" or "1.5GB". The units are powers of 1024.
std::size_t parse_byte_size(const std::string& text);

/// "46.8 MB", in powers of 1000.
std::string size_text(std::uint64_t bytes);

}  // namespace ferry
