#pragma once

#include <cstddef>
#include <string>

#include "ferry/options.h"

namespace ferry {

/// How an output holds the classes of pixels.
struct SemanticLayout {
  std::string output;
  std::size_t channels = 0;  ///< 0 if it holds class numbers and not scores.
  int width = 0;
  int height = 0;
  bool has_channels_last = false;
};

/// From its whole shape for one image. Refuses one that does not suit the recipe's labels.
SemanticLayout semantic_layout_of(const TensorInfo& output, const Recipe& recipe, bool is_index);

}  // namespace ferry
