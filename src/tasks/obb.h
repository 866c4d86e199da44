// The geometry of oriented boxes.
#pragma once

#include "tasks/boxes.h"

namespace ferry {

/// The smallest upright box that holds it.
Box box_around(const OrientedBox& box);

/// ProbIoU: one less the Hellinger distance of the Gaussians that the boxes stand for.
float iou_of(const OrientedBox& a, const OrientedBox& b);

/// Ultralytics' NMS for them, in which a box that is itself dropped still drops those behind it.
std::vector<ScoredBox> suppress_oriented(std::span<const ScoredBox> sorted, const Table& angles,
                                         double iou, std::size_t top);

}  // namespace ferry
