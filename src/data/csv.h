#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace ferry::verification {

struct CsvRow {
  std::size_t line = 0;  ///< Where it starts, from 1.
  std::vector<std::string> cells;
};

/// The rows that hold anything, with the space and quotes around each cell removed. A quote that
/// is never closed is an ordinary character.
std::vector<CsvRow> parse_csv(std::string_view text, char separator);

}  // namespace ferry::verification
