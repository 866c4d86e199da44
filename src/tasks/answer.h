// What a model's outputs say about one image, by its recipe's task.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ferry/options.h"
#include "image/geometry.h"
#include "model_file/header.h"
#include "tasks/detector_layout.h"
#include "tasks/floats.h"
#include "tasks/row_reader.h"
#include "tasks/semantic_layout.h"
#include "tasks/task.h"

namespace ferry {

/// Reads the outputs of one image, whose place in the input tensor a Geometry gives.
class OutputReader {
 public:
  /// Refuses the task `raw`, and declared outputs that do not suit the task or the labels. With
  /// dynamic axes, that check waits for a run.
  OutputReader(const ModelHeader& header, Recipe recipe);

  Answer read(const Tensors& outputs, const Geometry& geometry, const AnswerOptions& options) const;

  /// For a task that locates, whichever of those is the model's own.
  Answer locate(Recipe::Task task, const Tensors& outputs, const Geometry& geometry,
                const AnswerOptions& options) const;

  /// Null for the tasks that locate, which have no answer without an image.
  const RowReader* row_reader() const { return rows_ ? &*rows_ : nullptr; }

  /// One answer for each sample of a batch. Needs a row_reader().
  std::vector<Answer> read_rows(const Tensors& outputs, const AnswerOptions& options) const;

  std::vector<Finding> detect(const Tensors& outputs, const Geometry& geometry,
                              const DetectOptions& options) const;
  Segmentation segment(const Tensors& outputs, const Geometry& geometry,
                       const DetectOptions& options) const;

  /// The layouts that fit the outputs' shapes and values. Empty for a model that gives no objects.
  std::vector<DetectorLayout> detector_layouts(const Tensors& outputs) const;

 private:
  static void check_options(const DetectOptions& options);
  const TaskDefinition& task() const { return definition_of(recipe_.task); }
  std::any decode(const RowReader::Row& row, const AnswerOptions& options) const;
  std::vector<DetectorLayout> layouts_for(const OutputShapes& shapes) const;
  std::optional<DetectorLayout> layout_in(const Tensors& outputs, const FloatOutputs& floats,
                                          const DetectOptions& options) const;
  std::vector<Finding> objects(const FloatOutputs& outputs, const DetectorLayout& layout,
                               const Geometry& geometry, const DetectOptions& options) const;
  SemanticLayout semantic_layout(const OutputShapes& shapes) const;
  Segmentation pixels(const Tensors& outputs, const Geometry& geometry,
                      const DetectOptions& options) const;
  std::string label_of(int index) const;

  ModelHeader header_;  ///< Its name, its outputs and their ranges.
  Recipe recipe_;
  std::optional<RowReader> rows_;
};

}  // namespace ferry
