// The right boxes of each image, from COCO's JSON or from YOLO's text files.
#pragma once

#include "evaluate/scorer.h"

namespace ferry::evaluation {

struct TrueBox {
  int index = 0;
  double x = 0, y = 0, width = 0, height = 0;
  bool is_crowd = false;  ///< Answers inside it are neither right nor wrong.
};

struct ImageBoxes {
  std::vector<TrueBox> boxes;
  bool is_in_fractions = false;  ///< Of the image's width and height.
  std::int64_t order = 0;        ///< COCO's id, which breaks ties between scores.
  std::string problem;           ///< Why its file cannot be read.
};

/// One for each sample, and absent for one that the labels leave out. A line of YOLO's may hold a
/// polygon, which stands for the box around it, or with `has_keypoints` a box and its keypoints.
std::vector<std::optional<ImageBoxes>> read_box_labels(const Setting& setting, bool has_keypoints);

}  // namespace ferry::evaluation
