#include "tasks/semantic_layout.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "model_file/header.h"
#include "tasks/floats.h"

namespace ferry {

SemanticLayout semantic_layout_of(const TensorInfo& output, const Recipe& recipe, bool is_index) {
  Shape shape = *output.shape;
  const bool holds_scores = ir::is_float(output.type) && !is_index;
  if (shape.size() == 2 && !holds_scores) shape.insert(shape.begin(), 1);
  if (shape.size() == 3) shape.insert(shape.begin(), 1);
  const auto labels = std::ssize(recipe.labels);
  const auto refuse_shape = [&] {
    refuse(
        "output \"{}\" is {}, which fits no segmentation layout that ferry knows: scores as floats "
        "[1,classes,height,width], or classes as integers [1,height,width]",
        output.name, describe(output));
  };
  if (shape.size() != 4 || shape[0] != 1 || std::ranges::min(shape) < 1) refuse_shape();
  const bool is_last = (shape[1] == labels) != (shape[3] == labels)
                           ? shape[3] == labels
                           : recipe.layout == Recipe::Layout::nhwc && output.shape->size() == 4;
  const std::int64_t channels = shape[is_last ? 3 : 1];
  if (!holds_scores && channels != 1) refuse_shape();
  if (holds_scores && labels != 0 && labels != channels && (channels != 1 || labels != 2)) {
    refuse(
        "output \"{}\" is {}, which has {} classes, but there are {} labels; give one label for "
        "each class, in class order",
        output.name, describe(output), channels, labels);
  }
  if (channels > std::numeric_limits<std::int16_t>::max()) {
    refuse("output \"{}\" is {}, past the limit of 32767 classes", output.name, describe(output));
  }
  return {output.name, holds_scores ? static_cast<std::size_t>(channels) : 0,
          static_cast<int>(shape[is_last ? 2 : 3]), static_cast<int>(shape[is_last ? 1 : 2]),
          is_last};
}

}  // namespace ferry
