// From a detector's outputs to boxes in the pixels of its input tensor.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "ferry/detection.h"
#include "ferry/tensor.h"
#include "tasks/detector_layout.h"
#include "tasks/floats.h"

namespace ferry {

struct ScoredBox {
  int index = 0;
  float score = 0;
  Box box;
  std::size_t row = 0;  ///< Of the outputs.
};

/// The values of some columns, whichever way round they are stored.
class Table {
 public:
  Table(const FloatOutputs& outputs, const Columns& columns);

  float at(std::size_t row, std::size_t column = 0) const {
    return values_[first_ + row * row_step_ + column * column_step_];
  }

  /// The column from `first` up to `end` with the row's highest value.
  std::size_t best(std::size_t row, std::size_t first, std::size_t end) const;

 private:
  std::span<const float> values_;
  std::size_t row_step_;
  std::size_t column_step_;
  std::size_t first_;
};

/// Thrown for a value that is impossible in the layout.
struct LayoutMismatch : Error {
  LayoutMismatch(Recipe::Head head, std::string what);

  std::string found;  ///< "-7 where that has a score from 0 to 1"
};

/// Intersection over union.
float iou_of(const Box& a, const Box& b);

/// The boxes that pass the threshold, in the order of their rows. `width` and `height` are the
/// input tensor's. Refuses values that the layout cannot hold.
std::vector<ScoredBox> boxes_above(double threshold, const FloatOutputs& outputs,
                                   const DetectorLayout& layout, int width, int height);

/// Those that pass NMS too, if the layout needs it, best first.
std::vector<ScoredBox> find_boxes(const FloatOutputs& outputs, const DetectorLayout& layout,
                                  int width, int height, const DetectOptions& options);

}  // namespace ferry
