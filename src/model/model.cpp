#include "ferry/model.h"

#include <algorithm>
#include <functional>

#include "backends/backend.h"
#include "base/error.h"
#include "image/recipe.h"
#include "model/image_feeder.h"
#include "tasks/answer.h"
#include "tasks/model_recipe.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using Task = Recipe::Task;
using Predictions = std::vector<Prediction>;
using Measurements = std::vector<Measurement>;
using Detections = std::vector<Detection>;

struct ImageSteps {
  ImageSteps(const ModelHeader& header, const Recipe& recipe)
      : feeder(header, recipe), reader(header, recipe) {}

  ImageFeeder feeder;
  OutputReader reader;
};

/// Detectors may give masks, and segmentation models objects, so each may try the other's task.
bool can_serve(Task own, Task wanted) {
  const auto locates = [](Task task) { return definition_of(task).locates(); };
  return own == wanted || (locates(own) && locates(wanted)) ||
         (own == Task::multilabel && wanted == Task::classify);
}

/// A model that cannot answer for images can still run, so the reason waits until it is asked to.
/// But a classifier's recipe or labels that the caller gave, and that do not suit the model, are
/// refused at once.
class ImageTask {
 public:
  ImageTask(const ModelHeader& header, const Options& options) : name_(header.name) {
    try {
      const Recipe recipe = require_recipe(header, options);
      task_ = recipe.task;
      steps_.emplace(header, recipe);
    } catch (const Error& error) {
      const bool was_given = options.recipe || !options.labels.empty();
      if (was_given && task_ == Task::classify) throw;
      obstacle_ = error.what();
    }
  }

  const ImageSteps& steps_to(Task wanted) const {
    if (task_ && task_ != Task::raw && !can_serve(*task_, wanted)) {
      refuse("{}: its recipe's task is {}, not {}; use {}", name_, word_for(*task_),
             word_for(wanted), word_for(*task_));
    }
    if (!steps_) throw Error(obstacle_);
    return *steps_;
  }

 private:
  std::string name_;
  std::optional<Task> task_;
  std::optional<ImageSteps> steps_;
  std::string obstacle_;
};

Tensor prepare(const ImageFeeder& feeder, const ImageView& image, Geometry& geometry) {
  geometry = geometry_of(image.width, image.height, feeder.recipe());
  return feeder.prepare(image);
}

Tensor prepare(const ImageFeeder& feeder, const fs::path& file, Geometry& geometry) {
  const Image image = read_image(file, feeder.recipe().decode);
  return about(file.string(), [&] { return prepare(feeder, ImageView(image), geometry); });
}

}  // namespace

struct Model::State {
  State(const ModelFile& file, const Options& options)
      : recipe(find_recipe(file.header(), options)),
        image_task(file.header(), options),
        backend(open_backend(file, options)) {}

  using Take = std::function<void(const OutputReader&, const Tensors&, const Geometry&)>;

  /// Hands `take` each image's outputs in turn. Only a batch of tensors exists at a time.
  template <typename Source>
  void run_each(Task task, std::span<const Source> sources, const Take& take) const {
    const auto& [feeder, reader] = image_task.steps_to(task);
    const std::size_t usual_batch = reader.row_reader() != nullptr ? 8 : 4;
    const std::size_t batch = feeder.fixed_batch() > 0 ? feeder.fixed_batch() : usual_batch;
    for (std::size_t first = 0; first < sources.size(); first += batch) {
      std::vector<Tensor> tensors;
      std::vector<Geometry> geometries;
      for (const Source& each : sources.subspan(first, std::min(batch, sources.size() - first))) {
        tensors.push_back(prepare(feeder, each, geometries.emplace_back()));
      }
      const std::vector<Outcome> outcomes = feeder.run(*backend, tensors);
      for (std::size_t i = 0; i < outcomes.size(); ++i) {
        if (outcomes[i].error) throw Error(*outcomes[i].error);
        take(reader, outcomes[i].outputs, geometries[i]);
      }
    }
  }

  template <typename Found>
  std::vector<Found> answers(Task task, auto sources, const AnswerOptions& options = {}) const {
    std::vector<Found> results;
    run_each(task, sources, [&](auto& reader, auto& outputs, auto& geometry) {
      results.push_back(std::any_cast<Found>(reader.read(outputs, geometry, options).found));
    });
    return results;
  }

  std::vector<Predictions> classify(auto sources, int top) const {
    if (top < 1) refuse("top is {}, expected 1 or more", top);
    return answers<Predictions>(Task::classify, sources, {.top = top, .threshold = 0});
  }

  std::vector<Detections> detect(auto sources, const DetectOptions& options) const {
    std::vector<Detections> results;
    run_each(Task::detect, sources, [&](auto& reader, auto& outputs, auto& geometry) {
      results.push_back(reader.detect(outputs, geometry, options));
    });
    return results;
  }

  std::vector<Segmentation> segment(auto sources, const DetectOptions& options) const {
    std::vector<Segmentation> results;
    run_each(Task::segment, sources, [&](auto& reader, auto& outputs, auto& geometry) {
      results.push_back(reader.segment(outputs, geometry, options));
    });
    return results;
  }

  std::optional<Recipe> recipe;
  ImageTask image_task;
  std::unique_ptr<Backend> backend;
};

Model::Model(const std::filesystem::path& path, const Options& options)
    : state_(std::make_shared<State>(ModelFile(path), options)) {}

Model::Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Model Model::from_memory(std::span<const std::uint8_t> bytes, const Options& options) {
  return Model(std::make_shared<State>(ModelFile(bytes), options));
}

const std::vector<TensorInfo>& Model::inputs() const noexcept {
  return state_->backend->header().inputs;
}

const std::vector<TensorInfo>& Model::outputs() const noexcept {
  return state_->backend->header().outputs;
}

const std::optional<Recipe>& Model::recipe() const noexcept { return state_->recipe; }

const std::string& Model::provider() const noexcept { return state_->backend->provider(); }

const Placement& Model::placement() const noexcept { return state_->backend->placement(); }

Tensors Model::run(const Tensors& inputs) const { return state_->backend->run(inputs); }

Predictions Model::classify(const ImageView& image, int top) const {
  return classify(std::span(&image, 1), top).front();
}

Predictions Model::classify(const std::filesystem::path& source, int top) const {
  return classify(std::span(&source, 1), top).front();
}

std::vector<Predictions> Model::classify(std::span<const ImageView> images, int top) const {
  return state_->classify(images, top);
}

std::vector<Predictions> Model::classify(std::span<const fs::path> sources, int top) const {
  return state_->classify(sources, top);
}

Predictions Model::multilabel(const ImageView& image, double threshold) const {
  return std::move(multilabel(std::span(&image, 1), threshold).front());
}

Predictions Model::multilabel(const fs::path& source, double threshold) const {
  return std::move(multilabel(std::span(&source, 1), threshold).front());
}

std::vector<Predictions> Model::multilabel(std::span<const ImageView> images,
                                           double threshold) const {
  return state_->answers<Predictions>(Task::multilabel, images, {.threshold = threshold});
}

std::vector<Predictions> Model::multilabel(std::span<const fs::path> sources,
                                           double threshold) const {
  return state_->answers<Predictions>(Task::multilabel, sources, {.threshold = threshold});
}

Measurements Model::regress(const ImageView& image) const {
  return std::move(regress(std::span(&image, 1)).front());
}

Measurements Model::regress(const fs::path& source) const {
  return std::move(regress(std::span(&source, 1)).front());
}

std::vector<Measurements> Model::regress(std::span<const ImageView> images) const {
  return state_->answers<Measurements>(Task::regress, images);
}

std::vector<Measurements> Model::regress(std::span<const fs::path> sources) const {
  return state_->answers<Measurements>(Task::regress, sources);
}

Embedding Model::embed(const ImageView& image) const {
  return std::move(embed(std::span(&image, 1)).front());
}

Embedding Model::embed(const fs::path& source) const {
  return std::move(embed(std::span(&source, 1)).front());
}

std::vector<Embedding> Model::embed(std::span<const ImageView> images) const {
  return state_->answers<Embedding>(Task::embed, images);
}

std::vector<Embedding> Model::embed(std::span<const fs::path> sources) const {
  return state_->answers<Embedding>(Task::embed, sources);
}

Detections Model::detect(const ImageView& image, const DetectOptions& options) const {
  return std::move(detect(std::span(&image, 1), options).front());
}

Detections Model::detect(const fs::path& source, const DetectOptions& options) const {
  return std::move(detect(std::span(&source, 1), options).front());
}

std::vector<Detections> Model::detect(std::span<const ImageView> images,
                                      const DetectOptions& options) const {
  return state_->detect(images, options);
}

std::vector<Detections> Model::detect(std::span<const fs::path> sources,
                                      const DetectOptions& options) const {
  return state_->detect(sources, options);
}

Segmentation Model::segment(const ImageView& image, const DetectOptions& options) const {
  return std::move(segment(std::span(&image, 1), options).front());
}

Segmentation Model::segment(const fs::path& source, const DetectOptions& options) const {
  return std::move(segment(std::span(&source, 1), options).front());
}

std::vector<Segmentation> Model::segment(std::span<const ImageView> images,
                                         const DetectOptions& options) const {
  return state_->segment(images, options);
}

std::vector<Segmentation> Model::segment(std::span<const fs::path> sources,
                                         const DetectOptions& options) const {
  return state_->segment(sources, options);
}

}  // namespace ferry
