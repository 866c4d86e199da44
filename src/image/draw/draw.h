// What a model found, drawn on the image that it was found in.
#pragma once

#include <filesystem>
#include <span>

#include "ferry/detection.h"
#include "ferry/image.h"
#include "os/output.h"

namespace ferry {

/// Boxes with labels and scores, over their masks. A class has the same colour in every image.
void draw(Image& image, std::span<const Detection> objects);

inline bool is_visible(const Keypoint& point) { return point.score >= 0.5F; }

/// Boxes with their visible keypoints, and for COCO's 17 the limbs between them.
void draw(Image& image, std::span<const Pose> poses);

void draw(Image& image, std::span<const OrientedDetection> objects);

/// Each class but the background in its colour, with its name on it.
void draw(Image& image, const Segmentation& segmentation);

void write_png(const std::filesystem::path& path, const Image& image, const OutputWriter& writer);

}  // namespace ferry
