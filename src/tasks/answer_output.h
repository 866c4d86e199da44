// Which output holds the answer, for every task but a detector's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model_file/header.h"

namespace ferry {

/// The n of [batch,n], [batch,n,1,1] or [n]; -1 if it is dynamic. Nothing for other shapes, such as
/// score maps or boxes.
std::optional<std::int64_t> row_length(const Shape& shape);

inline std::optional<std::int64_t> row_length(const TensorInfo& output) {
  return output.shape ? row_length(*output.shape) : -1;
}

/// The outputs that best suit the task and the labels, in the model's order.
std::vector<TensorInfo> likeliest_answers(const ModelHeader& header, const Recipe& recipe);

/// The one that the recipe names, or the only likeliest. Refuses a model with none or several.
TensorInfo answer_output(const ModelHeader& header, const Recipe& recipe);

/// Refuses a name in the recipe that no output has.
void check_output_names(const std::vector<TensorInfo>& outputs, const Recipe& recipe);

}  // namespace ferry
