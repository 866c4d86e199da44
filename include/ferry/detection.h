// What Model::detect and Model::segment return. Coordinates are in pixels of the original image:
// (0, 0) is its top left corner and (width, height) its bottom right.
#pragma once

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
