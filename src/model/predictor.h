// What stands behind a Model: a backend, and the way from images or texts to answers.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "backends/backend.h"
#include "image/source.h"
#include "model/image_feeder.h"
#include "model/text_feeder.h"
#include "tasks/answer.h"

namespace ferry {

class Predictor {
 public:
  /// A model that cannot answer for images can still run, so the reason waits until it is asked
  /// to. But a classifier's recipe or labels that the caller gave, and that do not suit the model,
  /// are refused at once.
  Predictor(const ModelFile& file, const Options& options);

  const Backend& backend() const { return *backend_; }
  const std::optional<Recipe>& recipe() const { return recipe_; }

  /// With no task, it is the model's own. Only a batch of tensors exists at a time.
  std::vector<Answer> predict(std::optional<Recipe::Task> task,
                              std::span<const ImageSource> sources,
                              const AnswerOptions& options) const;
  std::vector<Answer> predict(std::optional<Recipe::Task> task, std::span<const TextView> texts,
                              const AnswerOptions& options) const;

 private:
  Recipe::Task checked_task(std::optional<Recipe::Task> task) const;
  Tensor prepare(const ImageSource& source, Geometry& geometry) const;
  Answer read(Recipe::Task task, const Tensors& outputs, const Geometry& geometry,
              AnswerOptions options) const;

  std::optional<Recipe> recipe_;
  std::optional<Recipe::Task> task_;
  std::optional<ImageFeeder> feeder_;
  std::optional<TextFeeder> text_feeder_;
  std::optional<OutputReader> reader_;
  std::string obstacle_;  ///< Why there is no reader.
  std::unique_ptr<Backend> backend_;
};

}  // namespace ferry
