// Images of more than 8 bits a channel, as industrial and medical cameras give them.
#pragma once

#include "ferry/recipe.h"
#include "image/geometry.h"

namespace ferry {

/// As RGB, scaled to 8 bits by the options' depth, and if that is stated with all its bits too.
/// Refuses values past the depth, and without one an image that leaves its top bits unused.
Image from_deep_pixels(const ImageView& view, const DecodeOptions& options);

/// Makes the tensor from a checked view of grey or RGB `deep_pixels`, in floating point throughout.
void preprocess_deep(const ImageView& image, int depth, const Recipe& recipe,
                     const Geometry& geometry, void* destination);

}  // namespace ferry
