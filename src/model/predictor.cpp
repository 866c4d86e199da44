#include "model/predictor.h"

#include <algorithm>

#include "base/error.h"
#include "image/recipe.h"
#include "tasks/model_recipe.h"

namespace ferry {
namespace {

using Task = Recipe::Task;

/// Detectors may give masks, and segmentation models objects, so each may try the other's task.
bool can_serve(Task own, Task wanted) {
  const bool is_plain = wanted == Task::detect || wanted == Task::segment;
  return own == wanted || (definition_of(own).locates() && is_plain) ||
         (own == Task::multilabel && wanted == Task::classify);
}

}  // namespace

Predictor::Predictor(const ModelFile& file, const Options& options)
    : recipe_(find_recipe(file.header(), options)) {
  try {
    const bool takes_texts = recipe_ && recipe_->input == Recipe::Input::text;
    const Recipe recipe = takes_texts ? *recipe_ : require_recipe(file.header(), options);
    task_ = recipe.task;
    if (takes_texts) {
      text_feeder_.emplace(file.header(), recipe);
    } else {
      feeder_.emplace(file.header(), recipe);
    }
    reader_.emplace(file.header(), recipe);
  } catch (const Error& error) {
    const bool was_given = options.recipe || !options.labels.empty();
    if (was_given && task_ == Task::classify) throw;
    obstacle_ = error.what();
  }
  backend_ = open_backend(file, options);
}

Task Predictor::checked_task(std::optional<Task> task) const {
  const Task wanted = task.value_or(task_.value_or(Task::classify));
  if (task_ && task_ != Task::raw && !can_serve(*task_, wanted)) {
    refuse("{}: its recipe's task is {}, not {}; use {}", backend_->header().name, word_for(*task_),
           word_for(wanted), word_for(*task_));
  }
  if (!reader_) throw Error(obstacle_);
  return wanted;
}

Tensor Predictor::prepare(const ImageSource& source, Geometry& geometry) const {
  Image decoded;
  const ImageView view = pixels_of(source, feeder_->recipe().decode, decoded);
  const auto prepare_view = [&] {
    geometry = geometry_of(view.width, view.height, feeder_->recipe());
    return feeder_->prepare(view);
  };
  const auto* path = std::get_if<std::filesystem::path>(&source);
  return path != nullptr ? about(path->string(), prepare_view) : prepare_view();
}

Answer Predictor::read(Task task, const Tensors& outputs, const Geometry& geometry,
                       AnswerOptions options) const {
  if (definition_of(task).locates()) return reader_->locate(task, outputs, geometry, options);
  // A multi-label model classifies too, and then no label is too unlikely.
  if (task == Task::classify) options = {options.top > 0 ? options.top : 5, 0};
  return reader_->read(outputs, geometry, options);
}

std::vector<Answer> Predictor::predict(std::optional<Task> task,
                                       std::span<const ImageSource> sources,
                                       const AnswerOptions& options) const {
  const Task wanted = checked_task(task);
  if (!feeder_) refuse("{}: takes texts, not images", backend_->header().name);
  const std::size_t usual_batch = reader_->row_reader() != nullptr ? 8 : 4;
  const std::size_t batch = feeder_->fixed_batch() > 0 ? feeder_->fixed_batch() : usual_batch;
  std::vector<Answer> answers;
  for (std::size_t first = 0; first < sources.size(); first += batch) {
    std::vector<Tensor> tensors;
    std::vector<Geometry> geometries;
    for (const ImageSource& each : sources.subspan(first, std::min(batch, sources.size() - first)))
      tensors.push_back(prepare(each, geometries.emplace_back()));
    const std::vector<Outcome> outcomes = feeder_->run(*backend_, tensors);
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      if (outcomes[i].error) throw Error(*outcomes[i].error);
      answers.push_back(read(wanted, outcomes[i].outputs, geometries[i], options));
    }
  }
  return answers;
}

std::vector<Answer> Predictor::predict(std::optional<Task> task, std::span<const TextView> texts,
                                       const AnswerOptions& options) const {
  if (!recipe_ || recipe_->input != Recipe::Input::text) refuse_texts(backend_->header());
  const Task wanted = checked_task(task);
  const auto about_text = [&](std::size_t index, const auto& action) {
    return texts.size() == 1 ? action() : about(fmt::format("text {}", index), action);
  };
  std::vector<Tokens> tokens;
  for (const TextView& text : texts)
    tokens.push_back(about_text(tokens.size(), [&] { return text_feeder_->prepare(text); }));
  std::vector<Answer> answers(texts.size());
  text_feeder_->run([&](const Tensors& inputs) { return backend_->run(inputs); }, tokens,
                    [&](std::size_t index, const Outcome& outcome) {
                      answers[index] = about_text(index, [&] {
                        if (outcome.error) throw Error(*outcome.error);
                        return read(wanted, outcome.outputs, {}, options);
                      });
                    });
  return answers;
}

}  // namespace ferry
