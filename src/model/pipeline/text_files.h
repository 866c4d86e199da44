// Files with a text on each line.
#pragma once

#include <filesystem>
#include <vector>

#include "text/encoder.h"

namespace ferry {

struct NamedText {
  std::string name;  ///< "reviews.txt:12"
  std::string first;
  std::optional<std::string> second;

  TextView view() const { return {first, second}; }
};

/// .txt, or .tsv for pairs with a tab between them.
bool is_named_as_texts(const std::filesystem::path& path);

/// Blank lines at the end are left out. A line's own faults are left for the tokenizer to find.
std::vector<NamedText> read_texts(const std::filesystem::path& path);

}  // namespace ferry
