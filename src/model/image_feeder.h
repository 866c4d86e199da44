#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "backends/backend.h"
#include "ferry/error.h"
#include "ferry/options.h"
#include "model_file/header.h"

namespace ferry {

/// What became of one image: the outputs of a batch of one, or an error.
struct Outcome {
  Tensors outputs;
  std::optional<Error> error;
};

/// One row of a batch, as a batch of one that shares its memory.
Tensor row_of(const Tensor& batch, std::size_t row);
bool has_rows(const Tensor& tensor, std::size_t rows);

/// The outputs for each of `count` samples, from a run that had `slots` rows.
std::vector<Tensors> split_outputs(const Tensors& outputs, std::size_t count, std::size_t slots);

/// Feeds images to a model by its recipe, whether its batch axis is dynamic, fixed or absent.
class ImageFeeder {
 public:
  /// Refuses a model that cannot take what the recipe makes.
  ImageFeeder(const ModelHeader& header, Recipe recipe);

  const Recipe& recipe() const { return recipe_; }

  /// The number of images that the model insists on at once, or 0 if it takes any number.
  std::size_t fixed_batch() const { return fixed_batch_; }

  /// Preprocesses an image, as a batch of one.
  Tensor prepare(const ImageView& image) const;
  Tensor prepare(const std::filesystem::path& file) const;

  /// The model's input for prepared images of one shape. A fixed batch is filled up.
  Tensors make_batch(std::span<const Tensor> images) const;

  /// Runs prepared images in as few batches as it can. An image that fails costs no other.
  std::vector<Outcome> run(const Backend& backend, std::span<const Tensor> images) const;

 private:
  Shape batch_shape(Shape prepared, std::size_t count) const;
  void check_fits(const Shape& prepared) const;
  std::vector<Tensors> run_batch(const Backend& backend, std::span<const Tensor> images) const;

  std::string model_name_;
  TensorInfo input_;
  Recipe recipe_;
  bool has_batch_axis_ = true;
  bool takes_one_image_ = false;  ///< Or copies of it, in a fixed batch.
  std::size_t fixed_batch_ = 0;
};

}  // namespace ferry
