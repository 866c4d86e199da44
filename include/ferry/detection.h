// What Model::detect, segment, pose and obb return. Coordinates are in pixels of the original
// image: (0, 0) is its top left corner and (width, height) its bottom right.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ferry {

struct Box {
  float x0 = 0;
  float y0 = 0;
  float x1 = 0;
  float y1 = 0;
};

/// Which pixels belong to an object, within a rectangle of the image that holds them all.
struct Mask {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> pixels;  ///< 1 or 0, row by row.
};

struct Detection {
  int index = 0;      ///< The class's number.
  std::string label;  ///< Its name, or its number if the model has no labels.
  float score = 0;
  Box box;
  std::optional<Mask> mask;  ///< From a model that gives masks.
};

struct Keypoint {
  float x = 0;
  float y = 0;
  float score = 1;  ///< How likely it is to be visible, if the model says.
};

struct Pose {
  int index = 0;
  std::string label;
  float score = 0;
  Box box;
  std::vector<Keypoint> keypoints;  ///< In the model's order.
};

/// A rectangle that is turned about its centre. It may pass the image's edge.
struct OrientedBox {
  float x = 0;
  float y = 0;
  float width = 0;
  float height = 0;
  float angle = 0;  ///< In radians, clockwise.

  /// x and y of each corner, in turn around it.
  std::array<std::array<float, 2>, 4> corners() const {
    const auto corner = [&](float along, float across) {
      return std::array<float, 2>{x + along * std::cos(angle) - across * std::sin(angle),
                                  y + along * std::sin(angle) + across * std::cos(angle)};
    };
    return {corner(width / 2, height / 2), corner(width / 2, -height / 2),
            corner(-width / 2, -height / 2), corner(-width / 2, height / 2)};
  }
};

struct OrientedDetection {
  int index = 0;
  std::string label;
  float score = 0;
  OrientedBox box;
};

/// What is left unset is as in the library that the model comes from; docs/detection.md lists it.
struct DetectOptions {
  std::optional<double> threshold;  ///< Only higher scores are given.
  std::optional<double> iou;        ///< The NMS threshold, applied within each class.
  int top = 300;                    ///< The most detections for one image.
};

/// A class for each pixel of an image.
struct Segmentation {
  /// The pixels of one class, connected or not.
  struct Segment {
    int index = 0;
    std::string label;
    std::int64_t pixels = 0;
    Box box;
  };

  int width = 0;
  int height = 0;
  /// Row by row. -1 where the recipe cropped the image, or where a detector found no object.
  std::vector<std::int16_t> classes;
  std::vector<Segment> segments;  ///< The classes that are present, largest first.
};

}  // namespace ferry
