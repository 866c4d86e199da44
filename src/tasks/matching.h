// Compares two runs of a detector by what they found, since their rows need not line up.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "ferry/detection.h"
#include "image/geometry.h"
#include "tasks/answer.h"

namespace ferry {

/// For answers in the pixels of an input tensor itself.
Geometry geometry_of_input(const Tensor& input, const Recipe& recipe);

/// An object counts if it passes the default threshold. Its match has the same class and an IoU of
/// 0.5 or more, and may score a little under the threshold, so that a borderline box is not lost.
struct Matching {
  std::vector<std::pair<Finding, Finding>> pairs;  ///< At least one of each pair counts.
  std::size_t before = 0;                          ///< Those of the first run that count.
  std::size_t lost = 0;
  std::size_t added = 0;
  double overlaps = 0;  ///< The sum of the pairs' box IoU.
};

Matching match_objects(const OutputReader& reader, const Tensors& before, const Tensors& after,
                       const Geometry& geometry);

/// Intersection over union. Two empty masks are the same.
double iou_of(const Mask& a, const Mask& b);

/// COCO's object keypoint similarity (OKS), over the keypoints that are visible in the first. Each
/// has the tolerance of a middling joint.
double keypoint_similarity(const Finding& first, const Finding& second);

/// The top scores, sorted and zero-padded. They can be compared even when no object is found.
Tensor best_scores(const OutputReader& reader, const Tensors& outputs);

/// The SNR of the top scores and of the matched boxes, whatever their order.
double snr_of_objects(const OutputReader& reader, const Tensors& before, const Tensors& after,
                      const Geometry& geometry);

}  // namespace ferry
