// Where a detector's outputs hold its boxes, scores and classes, and in what form.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "tasks/output_shapes.h"

namespace ferry {

/// Neighbouring columns of an output that has a row for each box.
struct Columns {
  std::string output;
  std::size_t first = 0;
  std::size_t count = 1;
  std::size_t total = 1;       ///< All the output's columns.
  bool is_transposed = false;  ///< A column's values are adjacent, as in YOLOv8.

  Columns part(std::size_t from, std::size_t how_many = 1) const {
    return {output, from, how_many, total, is_transposed};
  }
};

/// How a head's own library post-processes its rows.
struct HeadTraits {
  enum class Background { none, first, last };  ///< The column of scores that stands for no object.

  Recipe::Boxes::Form form;
  double threshold;
  double iou = 0;          ///< For NMS, or 0 if it needs none.
  bool is_sorted = false;  ///< The model ranks its rows, so a small error can reorder them.
  bool is_detr = false;    ///< Its boxes are from 0 to 1, and may pass the image's edge.
  Background background = Background::none;
};

struct DetectorLayout {
  Recipe::Head head = Recipe::Head::automatic;
  std::size_t rows = 0;
  Columns boxes;
  Columns scores;                     ///< One for each class, unless there are `classes`.
  std::optional<Columns> classes;     ///< Class ids, in rows that are already decoded.
  std::optional<Columns> objectness;  ///< The scores are multiplied by it.
  std::optional<Columns> image;       ///< The batch index.
  std::optional<Columns> weights;     ///< YOLO's mask coefficients.
  std::optional<Columns> extras;      ///< Keypoints, or an angle.
  bool is_oriented = false;           ///< The extra column is an angle.
  std::string masks;  ///< One for each row, or those prototypes. Empty if there are none.
  bool counts_background = false;  ///< It is class 0, and the others follow from 1.

  // Inferred from the values, unless the recipe states them.
  Recipe::Boxes::Form form = Recipe::Boxes::Form::automatic;
  Recipe::Boxes::Units units = Recipe::Boxes::Units::automatic;
  Recipe::Scores kind = Recipe::Scores::automatic;

  const HeadTraits& traits() const;
};

/// Every layout that the shapes, the labels and the recipe allow. Throws if there is none.
std::vector<DetectorLayout> layouts_by_shape(OutputShapes outputs, const Recipe& recipe);

}  // namespace ferry
