#pragma once

#include "base/error.h"
#include "ferry/deploy.h"
#include "image/recipe.h"

namespace ferry::deployment {

enum class Precision { fp32, fp16, bf16, int8 };

/// As the options and the report spell them.
constexpr auto words_for(Precision) { return word_list("fp32", "fp16", "bf16", "int8"); }

inline Precision precision_named(std::string_view word) {
  Precision precision{};
  if (take_word(word, precision)) return precision;
  refuse("there is no precision \"{}\"; expected fp32, fp16, bf16 or int8", word);
}

inline Precision precision_of(const DeployReport::Candidate& candidate) {
  return precision_named(candidate.precision);
}

inline bool allows(const DeployOptions& options, Precision precision) {
  return options.precisions.empty() ||
         std::ranges::count(options.precisions, word_for(precision)) > 0;
}

}  // namespace ferry::deployment
