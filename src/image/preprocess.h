#pragma once

#include "ferry/recipe.h"
#include "image/geometry.h"
#include "os/isa.h"

namespace ferry {

/// The tensor that a model is fed for this image, as a batch of one.
Tensor input_tensor(const ImageView& image, const Recipe& recipe);

/// The shape of the tensor that the recipe makes of an image of this size, as a batch of one.
Shape preprocessed_shape(int width, int height, const Recipe& recipe);

/// Writes that tensor's elements to `destination`, such as one slot of a batch.
void preprocess_into(const ImageView& image, const Recipe& recipe, void* destination);

/// The same with a given geometry in place of the recipe's, on a given instruction set.
void preprocess_into(const ImageView& given, const Recipe& recipe, const Geometry& geometry,
                     Isa isa, void* destination);

}  // namespace ferry
