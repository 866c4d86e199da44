// What a task is: which output holds its answer, how that is decoded, and how it is shown. Each
// task is one file that fills in a TaskDefinition.
#pragma once

#include <any>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/answers.h"
#include "ferry/detection.h"
#include "ferry/options.h"
#include "image/geometry.h"
#include "model_file/header.h"

namespace ferry {

class OutputReader;
class RowReader;
struct TaskDefinition;

struct AnswerOptions {
  int top = 0;  ///< 0: five classes, every label that passes, or DetectOptions' default.
  std::optional<double> threshold;
  std::optional<double> iou;
};

struct Answer {
  const TaskDefinition* task = nullptr;
  std::any found;  ///< What the task's function of Model returns for one image.
  int width = 0;   ///< Of the image.
  int height = 0;

  template <typename Found>
  const Found& as() const {
    return std::any_cast<const Found&>(found);
  }
};

/// An object, with all that any task knows of it.
struct Finding : Detection {
  std::vector<Keypoint> keypoints;
  std::optional<OrientedBox> oriented;  ///< Then `box` is the upright one around it.
};

struct TaskDefinition {
  /// How well an output fits as the answer; 0 if it cannot be.
  int (*rank_output)(const TensorInfo&, const OutputRange&, const Recipe&) = nullptr;
  std::string_view expected = "expected floats of shape [batch,values]";  ///< If none can.
  bool has_scores = false;  ///< Whether its numbers are logits or probabilities.

  // Set one of the two: decode_row for a vector per sample, decode_image for boxes or masks.
  std::any (*decode_row)(const RowReader&, const std::vector<double>& row,
                         const AnswerOptions&) = nullptr;
  std::any (*decode_image)(const OutputReader&, const Tensors&, const Geometry&,
                           const DetectOptions&) = nullptr;

  // For a detector whose rows end in more than a box: how many columns, and what they mean. `box`
  // is in the input tensor's pixels.
  std::size_t (*count_extras)(const Recipe&) = nullptr;
  void (*read_extras)(Finding&, const Box& box, std::span<const float> extras, const Recipe&,
                      const Geometry&) = nullptr;

  void (*add_json)(nlohmann::ordered_json& object, const Answer&) = nullptr;
  std::string (*to_text)(const Answer&) = nullptr;
  void (*draw)(Image&, const Answer&) = nullptr;  ///< Goes with decode_image.

  /// The lines of deploy's example program that print the answer for `argv[i]`.
  std::string_view example;

  bool locates() const { return decode_image != nullptr; }
};

/// For `raw` it is empty.
const TaskDefinition& definition_of(Recipe::Task task);

}  // namespace ferry
