// What the tasks give for one image, but for those of ferry/detection.h.
#pragma once

#include <string>
#include <vector>

namespace ferry {

struct Prediction {
  int index = 0;      ///< The class's number.
  std::string label;  ///< Its name, or its number if the model has no labels.
  float probability = 0;
};

/// One of the numbers that a regression model gives, in its own units.
struct Measurement {
  int index = 0;
  std::string label;  ///< Its name, or its number if the model has no labels.
  double value = 0;
};

using Embedding = std::vector<float>;

}  // namespace ferry
