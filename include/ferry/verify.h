#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ferry/recipe.h"
#include "ferry/tensor.h"

namespace ferry {

/// How one output differs between two models, over all samples.
struct OutputComparison {
  std::string name;
  bool agrees = true;
  bool is_random = false;  ///< It depends on a random operator, so its values were not compared.
  double largest_error = 0;
  double snr_db = 0;                     ///< Signal to error on the worst sample; 300 if equal.
  std::optional<double> top1_agreement;  ///< From 0 to 1, if the output looks like class scores.
};

struct Comparison {
  enum class Verdict { agrees, differs, unchecked };

  Verdict verdict = Verdict::unchecked;
  std::string reason;                ///< What differs, or why nothing could be checked.
  std::vector<std::string> samples;  ///< Each one's file, or the sizes it was generated at.
  std::vector<OutputComparison> outputs;
  double largest_error = 0;        ///< Of all outputs.
  double snr_db = 0;               ///< Of the worst output.
  std::vector<std::string> notes;  ///< What the check left out.
};

}  // namespace ferry
