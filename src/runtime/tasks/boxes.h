// From a detector's outputs to boxes in the pixels of its input tensor.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "ferry/detection.h"
#include "ferry/tensor.h"
#include "runtime/tasks/layout.h"

namespace ferry {

struct ScoredBox {
  int index = 0;
  float score = 0;
  Box box;
  std::size_t row = 0;  ///< Of the outputs.
};

/// A table of floats, whichever way round it is stored.
class Rows {
 public:
  Rows(Tensor floats, std::size_t columns, bool is_transposed = false);

  float at(std::size_t row, std::size_t column) const {
    return values_[row * row_step_ + column * column_step_];
  }

 private:
  Tensor floats_;
  const float* values_;
  std::size_t row_step_;
  std::size_t column_step_;
};

/// Intersection over union.
float overlap_of(const Box& a, const Box& b);

/// The boxes that pass the threshold, and NMS if the layout needs it, best first. `width` and
/// `height` are the input tensor's. Refuses values that the layout cannot hold.
std::vector<ScoredBox> find_boxes(const Tensors& outputs, const DetectorLayout& layout, int width,
                                  int height, const DetectOptions& options);

}  // namespace ferry
