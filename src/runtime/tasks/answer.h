// What a model's outputs say about one picture, by its recipe's task.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ferry/model.h"
#include "image/geometry.h"
#include "runtime/class_scores.h"
#include "runtime/header.h"
#include "runtime/tasks/layout.h"

namespace ferry {

constexpr int usual_classes = 5;

struct AnswerOptions {
  int top = 0;  ///< 0 is `usual_classes`, or for objects what DetectOptions has.
  std::optional<double> threshold;
  std::optional<double> iou;
};

struct Answer {
  std::variant<std::vector<Prediction>, std::vector<Detection>, Segmentation> found;
  int width = 0;  ///< Of the picture.
  int height = 0;
};

/// Reads the outputs of one picture, whose place in the input tensor a Geometry gives.
class OutputReader {
 public:
  /// Refuses the task `embed`, and declared outputs that do not suit the task or the labels. Where
  /// their sizes are free, that waits for a run.
  OutputReader(const ModelHeader& header, Recipe recipe);

  Answer read(const Tensors& outputs, const Geometry& geometry, const AnswerOptions& options) const;

  /// Only for the task `classify`.
  std::vector<Prediction> classify(const Tensors& outputs, int top) const;

  std::vector<Detection> detect(const Tensors& outputs, const Geometry& geometry,
                                const DetectOptions& options) const;
  Segmentation segment(const Tensors& outputs, const Geometry& geometry,
                       const DetectOptions& options) const;

  /// Nothing for a classifier, and for a model that gives classes of pixels and no objects.
  std::optional<DetectorLayout> detector_layout(const Tensors& outputs) const;

 private:
  std::optional<DetectorLayout> layout_of(const OutputShapes& shapes) const;
  std::vector<Detection> objects(const Tensors& outputs, const DetectorLayout& layout,
                                 const Geometry& geometry, const DetectOptions& options) const;
  Segmentation pixels(const Tensors& outputs, const Geometry& geometry,
                      const DetectOptions& options) const;
  std::string label_of(int index) const;

  std::string model_name_;
  std::vector<TensorInfo> outputs_;
  std::vector<Activation> activations_;
  Recipe recipe_;
  std::optional<ClassScores> scores_;
};

}  // namespace ferry
