#include "model/image_feeder.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/log.h"
#include "base/tensor.h"
#include "image/decode/decode.h"
#include "image/preprocess.h"
#include "model_file/input_check.h"

namespace ferry {

Tensor row_of(const Tensor& batch, std::size_t row) {
  Shape shape = batch.shape();
  shape[0] = 1;
  const auto* data = static_cast<const std::uint8_t*>(batch.data());
  return Tensor::view(batch.type(), shape, data + row * byte_size_of(batch.type(), shape),
                      std::make_shared<Tensor>(batch));
}

bool has_rows(const Tensor& tensor, std::size_t rows) {
  return !tensor.shape().empty() && static_cast<std::size_t>(tensor.shape()[0]) == rows &&
         tensor.size() / rows * bits_per_element(tensor.type()) % 8 == 0;
}

std::vector<Tensors> split_outputs(const Tensors& outputs, std::size_t count, std::size_t slots) {
  if (slots == 1) return {outputs};
  std::vector<Tensors> rows(count);
  for (const auto& [name, output] : outputs) {
    // A fixed batch that holds copies of one sample has no rows to tell apart.
    const bool splits = has_rows(output, slots);
    if (!splits && count > 1)
      fail("output \"{}\" is {}, which has no row for each of {} inputs", name, describe(output),
           slots);
    for (std::size_t i = 0; i < count; ++i) rows[i][name] = splits ? row_of(output, i) : output;
  }
  return rows;
}

ImageFeeder::ImageFeeder(const ModelHeader& header, Recipe recipe)
    : model_name_(header.name), recipe_(std::move(recipe)) {
  if (header.inputs.size() != 1) {
    refuse(
        "{}: takes {}, but an image fills just one input; give it arrays by name, as in a "
        ".npz file",
        model_name_, describe(header.inputs));
  }
  input_ = header.inputs.front();
  const Shape declared = input_.shape.value_or(Shape());
  has_batch_axis_ = declared.size() != 3;
  if (!has_batch_axis_) fixed_batch_ = 1;
  if (declared.size() == 4 && declared[0] > 0) fixed_batch_ = declared[0];
  // A plain list of detections has no batch index, and rows of seven have it in a column.
  const auto is_list = [](const TensorInfo& output) {
    return output.shape &&
           (output.shape->size() == 1 || (output.shape->size() == 2 && output.shape->back() == 7));
  };
  takes_one_image_ =
      recipe_.task == Recipe::Task::detect && std::ranges::any_of(header.outputs, is_list);
  if (fixed_batch_ == 0 && takes_one_image_) fixed_batch_ = 1;

  // If the image's own size makes no difference, a misfit can be told before any is read.
  const Shape wide = preprocessed_shape(640, 480, recipe_);
  if (wide == preprocessed_shape(300, 500, recipe_) || input_.type != recipe_.element_type) {
    check_fits(wide);
  }
}

Shape ImageFeeder::batch_shape(Shape prepared, std::size_t count) const {
  prepared[0] = static_cast<std::int64_t>(std::max(count, fixed_batch_));
  if (!has_batch_axis_) prepared.erase(prepared.begin());
  return prepared;
}

void ImageFeeder::check_fits(const Shape& prepared) const {
  const Shape shape = batch_shape(prepared, 1);
  if (input_.type != recipe_.element_type || !fits(input_, shape)) {
    refuse(
        "{}: input \"{}\" takes {}, but the recipe makes {} {}; give a recipe that suits the model",
        model_name_, input_.name, describe(input_), to_string(recipe_.element_type),
        describe(shape));
  }
}

Tensor ImageFeeder::prepare(const ImageView& image) const {
  Tensor prepared = input_tensor(image, recipe_);
  check_fits(prepared.shape());
  return prepared;
}

Tensor ImageFeeder::prepare(const std::filesystem::path& file) const {
  const Image image = decode_file(file, recipe_.decode);
  return about(file.string(), [&] { return prepare(image); });
}

Tensors ImageFeeder::make_batch(std::span<const Tensor> images) const {
  const Tensor& first = images.front();
  const Shape shape = batch_shape(first.shape(), images.size());
  const std::size_t slots = std::max(images.size(), fixed_batch_);
  if (slots == 1) {
    return {{input_.name,
             Tensor::view(first.type(), shape, first.data(), std::make_shared<Tensor>(first))}};
  }
  Tensor batch(first.type(), shape);
  for (std::size_t slot = 0; slot < slots; ++slot) {
    std::memcpy(static_cast<std::uint8_t*>(batch.data()) + slot * first.byte_size(),
                images[slot % images.size()].data(), first.byte_size());
  }
  return {{input_.name, batch}};
}

std::vector<Tensors> ImageFeeder::run_batch(const Backend& backend,
                                            std::span<const Tensor> images) const {
  const Tensors outputs = backend.run(make_batch(images));
  return about(model_name_, [&] {
    return split_outputs(outputs, images.size(), std::max(images.size(), fixed_batch_));
  });
}

std::vector<Outcome> ImageFeeder::run(const Backend& backend,
                                      std::span<const Tensor> images) const {
  std::vector<Outcome> outcomes;
  std::size_t largest_batch = fixed_batch_ > 0 ? fixed_batch_ : images.size();
  if (takes_one_image_ || (fixed_batch_ == 0 && backend.takes_one_shape())) largest_batch = 1;
  while (outcomes.size() < images.size()) {
    const auto rest = images.subspan(outcomes.size());
    std::size_t count = 1;
    while (count < std::min(largest_batch, rest.size()) && rest[count].shape() == rest[0].shape()) {
      ++count;
    }
    try {
      for (Tensors& row : run_batch(backend, rest.first(count)))
        outcomes.push_back({std::move(row)});
    } catch (const Error& error) {
      if (count == 1) {
        outcomes.push_back({.error = error});
      } else {
        // One image may be at fault, or the batch axis may not be as dynamic as the model says.
        log::detail(fmt::format("{}; running the images one at a time", error.what()));
        largest_batch = 1;
      }
    }
  }
  return outcomes;
}

}  // namespace ferry
