#include "model/picture_feeder.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/log.h"
#include "base/tensor.h"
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

PictureFeeder::PictureFeeder(const ModelHeader& header, Recipe recipe)
    : model_name_(header.name), recipe_(std::move(recipe)) {
  if (header.inputs.size() != 1) {
    refuse(
        "{}: takes {}, but a picture fills just one input; give it arrays by name, as in a "
        ".npz file",
        model_name_, describe(header.inputs));
  }
  input_ = header.inputs.front();
  const Shape declared = input_.shape.value_or(Shape());
  has_batch_axis_ = declared.size() != 3;
  if (!has_batch_axis_) fixed_batch_ = 1;
  if (declared.size() == 4 && declared[0] > 0) fixed_batch_ = declared[0];
  // A plain list does not say which picture each row is of, and rows of seven say it in a column.
  const auto is_list = [](const TensorInfo& output) {
    return output.shape &&
           (output.shape->size() == 1 || (output.shape->size() == 2 && output.shape->back() == 7));
  };
  takes_one_picture_ =
      recipe_.task == Recipe::Task::detect && std::ranges::any_of(header.outputs, is_list);
  if (fixed_batch_ == 0 && takes_one_picture_) fixed_batch_ = 1;

  // If the picture's own size makes no difference, a misfit can be told before any is read.
  const Shape wide = preprocessed_shape(640, 480, recipe_);
  if (wide == preprocessed_shape(300, 500, recipe_) || input_.type != recipe_.element_type) {
    check_fits(wide);
  }
}

Shape PictureFeeder::batch_shape(Shape picture, std::size_t count) const {
  picture[0] = static_cast<std::int64_t>(std::max(count, fixed_batch_));
  if (!has_batch_axis_) picture.erase(picture.begin());
  return picture;
}

void PictureFeeder::check_fits(const Shape& picture) const {
  const Shape shape = batch_shape(picture, 1);
  if (input_.type != recipe_.element_type || !fits(input_, shape)) {
    refuse(
        "{}: input \"{}\" takes {}, but the recipe makes {} {}; give a recipe that suits the model",
        model_name_, input_.name, describe(input_), to_string(recipe_.element_type),
        describe(shape));
  }
}

Tensor PictureFeeder::prepare(const ImageView& image) const {
  Tensor picture = preprocess(image, recipe_);
  check_fits(picture.shape());
  return picture;
}

Tensor PictureFeeder::prepare(const std::filesystem::path& file) const {
  const Image image = read_image(file, recipe_.decode);
  return about(file.string(), [&] { return prepare(image); });
}

Tensors PictureFeeder::make_batch(std::span<const Tensor> pictures) const {
  const Tensor& first = pictures.front();
  const Shape shape = batch_shape(first.shape(), pictures.size());
  const std::size_t slots = std::max(pictures.size(), fixed_batch_);
  if (slots == 1) {
    return {{input_.name,
             Tensor::view(first.type(), shape, first.data(), std::make_shared<Tensor>(first))}};
  }
  Tensor batch(first.type(), shape);
  for (std::size_t slot = 0; slot < slots; ++slot) {
    std::memcpy(static_cast<std::uint8_t*>(batch.data()) + slot * first.byte_size(),
                pictures[slot % pictures.size()].data(), first.byte_size());
  }
  return {{input_.name, batch}};
}

std::vector<Tensors> PictureFeeder::run_batch(const Session& session,
                                              std::span<const Tensor> pictures) const {
  const Tensors outputs = session.run(make_batch(pictures));
  const std::size_t slots = std::max(pictures.size(), fixed_batch_);
  if (slots == 1) return {outputs};
  std::vector<Tensors> rows(pictures.size());
  for (const auto& [name, output] : outputs) {
    // A fixed batch that holds copies of one picture has no rows to tell apart.
    const bool splits = has_rows(output, slots);
    if (!splits && pictures.size() > 1) {
      fail("{}: output \"{}\" is {}, which has no row for each of {} pictures", model_name_, name,
           describe(output), slots);
    }
    for (std::size_t i = 0; i < rows.size(); ++i)
      rows[i][name] = splits ? row_of(output, i) : output;
  }
  return rows;
}

std::vector<Outcome> PictureFeeder::run(const Session& session,
                                        std::span<const Tensor> pictures) const {
  std::vector<Outcome> outcomes;
  std::size_t largest_batch = fixed_batch_ > 0 ? fixed_batch_ : pictures.size();
  if (takes_one_picture_ || (fixed_batch_ == 0 && session.takes_one_shape())) largest_batch = 1;
  while (outcomes.size() < pictures.size()) {
    const auto rest = pictures.subspan(outcomes.size());
    std::size_t count = 1;
    while (count < std::min(largest_batch, rest.size()) && rest[count].shape() == rest[0].shape()) {
      ++count;
    }
    try {
      for (Tensors& row : run_batch(session, rest.first(count)))
        outcomes.push_back({std::move(row)});
    } catch (const Error& error) {
      if (count == 1) {
        outcomes.push_back({.error = error});
      } else {
        // One picture may be at fault, or the batch axis may not be as free as the model says.
        log::detail(fmt::format("{}; running the pictures one at a time", error.what()));
        largest_batch = 1;
      }
    }
  }
  return outcomes;
}

}  // namespace ferry
