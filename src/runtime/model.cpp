#include "ferry/model.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "image/recipe.h"
#include "runtime/class_scores.h"
#include "runtime/model_recipe.h"
#include "runtime/picture_feeder.h"
#include "runtime/session.h"

namespace ferry {
namespace {

using Predictions = std::vector<Prediction>;

struct Classifier {
  Classifier(const ModelHeader& header, const Recipe& recipe)
      : feeder(header, recipe), scores(header, recipe.labels) {}

  PictureFeeder feeder;
  ClassScores scores;
};

/// A model that cannot classify can still run, so the reason waits until it is asked to. But a
/// recipe or labels that the caller gave, and that do not suit the model, are refused at once.
class Classification {
 public:
  Classification(const ModelHeader& header, const Options& options) {
    try {
      const Recipe recipe = require_recipe(header, options);
      if (recipe.task != Recipe::Task::classify) {
        refuse("{}: its recipe's task is {}, not classify; use run for its outputs", header.name,
               word_for(recipe.task));
      }
      classifier_.emplace(header, recipe);
    } catch (const Error& error) {
      const auto recipe = find_recipe(header, options);
      const bool was_given = options.recipe || !options.labels.empty();
      if (was_given && recipe && recipe->task == Recipe::Task::classify) throw;
      obstacle_ = error.what();
    }
  }

  const Classifier& get() const {
    if (!classifier_) throw Error(obstacle_);
    return *classifier_;
  }

 private:
  std::optional<Classifier> classifier_;
  std::string obstacle_;
};

}  // namespace

struct Model::State {
  State(const ModelFile& file, const Options& options)
      : recipe(find_recipe(file.header(), options)),
        classification(file.header(), options),
        session(file, options) {}

  /// `prepare` makes one picture's tensor. Only a batch of them exists at a time.
  std::vector<Predictions> classify(
      std::size_t count, int top,
      const std::function<Tensor(const PictureFeeder&, std::size_t)>& prepare) const {
    constexpr std::size_t usual_batch = 8;
    const auto& [feeder, scores] = classification.get();
    const std::size_t batch = feeder.fixed_batch() > 0 ? feeder.fixed_batch() : usual_batch;
    std::vector<Predictions> results;
    for (std::size_t first = 0; first < count; first += batch) {
      std::vector<Tensor> pictures;
      for (std::size_t i = first; i < std::min(first + batch, count); ++i) {
        pictures.push_back(prepare(feeder, i));
      }
      for (const Outcome& outcome : feeder.run(session, pictures)) {
        if (outcome.error) throw Error(*outcome.error);
        results.push_back(scores.rank_one(outcome.outputs, top));
      }
    }
    return results;
  }

  std::optional<Recipe> recipe;
  Classification classification;
  Session session;
};

Model::Model(const std::filesystem::path& path, const Options& options)
    : state_(std::make_shared<State>(ModelFile(path), options)) {}

Model::Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Model Model::from_memory(std::span<const std::uint8_t> bytes, const Options& options) {
  return Model(std::make_shared<State>(ModelFile(bytes), options));
}

const std::vector<TensorInfo>& Model::inputs() const noexcept {
  return state_->session.header().inputs;
}

const std::vector<TensorInfo>& Model::outputs() const noexcept {
  return state_->session.header().outputs;
}

const std::optional<Recipe>& Model::recipe() const noexcept { return state_->recipe; }

const std::string& Model::provider() const noexcept { return state_->session.provider(); }

const Placement& Model::placement() const noexcept { return state_->session.placement(); }

Tensors Model::run(const Tensors& inputs) const { return state_->session.run(inputs); }

Predictions Model::classify(const ImageView& image, int top) const {
  return classify(std::span(&image, 1), top).front();
}

Predictions Model::classify(const std::filesystem::path& picture, int top) const {
  return classify(std::span(&picture, 1), top).front();
}

std::vector<Predictions> Model::classify(std::span<const ImageView> images, int top) const {
  return state_->classify(images.size(), top, [&](const PictureFeeder& feeder, std::size_t i) {
    return feeder.prepare(images[i]);
  });
}

std::vector<Predictions> Model::classify(std::span<const std::filesystem::path> pictures,
                                         int top) const {
  return state_->classify(pictures.size(), top, [&](const PictureFeeder& feeder, std::size_t i) {
    return feeder.prepare(pictures[i]);
  });
}

}  // namespace ferry
