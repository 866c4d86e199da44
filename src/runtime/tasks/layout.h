// Tells which of a model's outputs hold its boxes or its classes, and in what form.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "ferry/model.h"

namespace ferry {

/// Outputs in the model's order, each with a whole shape, for one picture.
using OutputShapes = std::vector<TensorInfo>;

/// As the model declares them. Nothing if only a run can tell.
std::optional<OutputShapes> declared_shapes(const std::vector<TensorInfo>& outputs);
OutputShapes actual_shapes(const std::vector<TensorInfo>& declared, const Tensors& outputs);

struct DetectorLayout {
  Recipe::Head head = Recipe::Head::automatic;
  std::string boxes;  ///< For YOLO, this output has the scores too.
  std::string scores;
  std::string classes;  ///< Of `lists`.
  std::string masks;    ///< One for each row, or YOLO's prototypes. Empty if there are none.
  std::size_t rows = 0;
  std::size_t columns = 0;       ///< Of `scores`, or else of `boxes`.
  std::size_t coefficients = 0;  ///< The last columns, which weigh the prototypes.
  bool is_transposed = false;    ///< A column's values are adjacent, as in YOLOv8.

  /// The model has chosen and sorted its boxes, so a small error can reorder its rows.
  bool is_sorted() const;
  double usual_threshold() const;
  double usual_iou() const;
};

/// Refuses outputs that fit no layout, or not the recipe's head or its number of labels.
DetectorLayout find_detector_layout(const OutputShapes& outputs, const Recipe& recipe);

struct SemanticLayout {
  std::string output;
  std::size_t channels = 0;  ///< 0 if it holds class numbers and not scores.
  int width = 0;
  int height = 0;
  bool has_channels_last = false;
};

SemanticLayout find_semantic_layout(const OutputShapes& outputs, const Recipe& recipe);

}  // namespace ferry
