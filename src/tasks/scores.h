// Whether scores are logits or probabilities, and from one to the other.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ferry/recipe.h"
#include "model_file/output_range.h"

namespace ferry {

/// How far past 0 or 1 a quantized or bicubically resized probability may be.
constexpr double probability_slack = 0.15;

/// What the recipe says, or else what the graph proves; `automatic` if neither tells.
Recipe::Scores known_scores(Recipe::Scores stated, const OutputRange& range);

/// The same for independent scores (multi-label, per pixel), falling back on the range of their
/// values. Refuses if that is ambiguous too.
Recipe::Scores kind_of_scores(Recipe::Scores stated, const OutputRange& range,
                              const std::string& output, double least, double most,
                              std::size_t count);

/// Turns one row of mutually exclusive class scores into probabilities.
void make_distribution(std::span<double> scores, Recipe::Scores stated, const OutputRange& range);

/// For an independent score: a logit goes through a sigmoid.
double probability_from(double score, Recipe::Scores kind);

/// Of equal scores, the lower class comes first.
std::vector<int> best_classes(std::span<const double> scores, std::size_t top);

}  // namespace ferry
