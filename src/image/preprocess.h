#pragma once

#include "ferry/recipe.h"

namespace ferry {

/// The shape of the tensor that the recipe makes of a picture of this size, as a batch of one.
Shape preprocessed_shape(int width, int height, const Recipe& recipe);

/// Writes that tensor's elements to `destination`, such as one slot of a batch.
void preprocess_into(const ImageView& image, const Recipe& recipe, void* destination);

}  // namespace ferry
