// From planes of scores, which cover the input tensor at any size, to the image's pixels.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ferry/detection.h"
#include "ferry/tensor.h"
#include "image/geometry.h"
#include "model_file/output_range.h"
#include "tasks/semantic_layout.h"

namespace ferry {

struct Plane {
  std::span<const float> values;
  int width = 0;
  int height = 0;
};

/// The image's pixels within `bounds` where the plane, resized bilinearly, is above `level`.
Mask mask_from(const Plane& plane, float level, const Box& bounds, const Geometry& geometry);

/// The argmax class of each pixel, after a bilinear resize of the scores. With a threshold, a pixel
/// whose probability does not exceed it has no class. `segments` is left empty.
Segmentation classes_from(const Tensors& outputs, const SemanticLayout& layout,
                          Recipe::Scores stated, const OutputRange& range,
                          std::optional<double> threshold, const Geometry& geometry);

/// The same from objects' masks. Where they overlap, the earlier one wins.
Segmentation classes_from(std::span<const Detection> objects, const Geometry& geometry);

/// The classes that are present, largest first and without labels.
std::vector<Segmentation::Segment> segments_of(const Segmentation& segmentation);

}  // namespace ferry
