#include "bench/workload.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "image/decode/decode.h"
#include "image/preprocess.h"
#include "model/pipeline/input_files.h"
#include "model_file/input_check.h"
#include "tasks/model_recipe.h"

namespace ferry {
namespace {

constexpr std::size_t most_images = 32;

}  // namespace

Workload::Workload(const ModelHeader& header, const BenchSettings& settings)
    : header_(header), shapes_(parse_shapes(settings.shapes, header)) {
  const std::optional<Recipe> recipe = image_recipe(header, settings.options);
  const bool takes_an_image = recipe && header.inputs.size() == 1;
  lacks_batch_axis_ = takes_an_image && header.inputs[0].axis_names.size() == 3;
  if (!settings.data.empty()) {
    if (!shapes_.empty()) refuse("--data sets the inputs' shapes; leave out --shape");
    take_data(settings);
  } else if (takes_an_image && shapes_.empty()) {
    take_image_shape(preprocessed_shape(640, 480, *recipe));
  }
}

void Workload::take_data(const BenchSettings& settings) {
  if (settings.read_sample) {
    if (const auto arrays = settings.read_sample(header_)) return take_arrays(*arrays);
  }
  for (const InputFile& file : list_inputs(settings.data)) {
    if (file.kind == InputFile::Kind::unusable) throw Error(file.problem);
    if (file.kind == InputFile::Kind::arrays && images_.empty()) {
      const Tensors arrays = read_arrays(file.path, header_);
      about(file.path + ": " + header_.name, [&] { check_inputs(header_, arrays); });
      return take_arrays(arrays);
    }
    if (file.kind != InputFile::Kind::image || images_.size() == most_images) continue;
    if (!feeder_) feeder_.emplace(header_, require_recipe(header_, settings.options));
    try {
      const Tensor prepared = feeder_->prepare(std::filesystem::path(file.path));
      if (images_.empty()) take_image_shape(prepared.shape());
      images_.push_back(file.path);
    } catch (const Error& error) {
      log::warning(error.what());
    }
  }
  if (images_.empty()) refuse("--data holds no image that can be read");
}

void Workload::take_arrays(Tensors arrays) {
  for (const auto& [name, tensor] : arrays) shapes_[name] = tensor.shape();
  arrays_ = std::move(arrays);
}

/// Only the model's dynamic axes take their sizes from the image.
void Workload::take_image_shape(Shape prepared) {
  const TensorInfo& input = header_.inputs.front();
  prepared[0] = -1;
  if (lacks_batch_axis_) prepared.erase(prepared.begin());
  Shape shape = input.shape.value_or(prepared);
  for (std::size_t axis = 0; axis < std::min(shape.size(), prepared.size()); ++axis) {
    if (shape[axis] < 0) shape[axis] = prepared[axis];
  }
  shapes_[input.name] = shape;
}

int Workload::batch_of(int wanted) const {
  const InputShapes shapes = choose_shapes(header_, shapes_, wanted);
  if (shapes.empty() || lacks_batch_axis_) return 1;
  const Shape& first = shapes.at(header_.inputs.front().name);
  // A lone axis is a batch only if it has the batch's size.
  const bool has_batch = first.size() > 1 || (first.size() == 1 && first[0] == wanted);
  return has_batch ? static_cast<int>(first[0]) : 1;
}

void Workload::check_batch(int batch) const {
  if (batch_of(batch) != batch) {
    refuse("{}: cannot run a batch of {}: the model, --shape or --data fixes it at {}",
           header_.name, batch, batch_of(batch));
  }
}

Tensors Workload::inputs(int batch, Integers integers) const {
  if (arrays_) return *arrays_;
  if (feeder_) return image_batch(batch);
  return generate_inputs(header_, choose_shapes(header_, shapes_, batch), integers);
}

Tensors Workload::image_batch(int batch) const {
  std::vector<Tensor> prepared;
  for (const std::filesystem::path path : images_) {
    if (std::ssize(prepared) == batch) break;
    Tensor image = feeder_->prepare(path);
    if (prepared.empty() || image.shape() == prepared[0].shape()) {
      prepared.push_back(std::move(image));
    }
  }
  for (std::size_t i = 0; std::ssize(prepared) < batch; ++i)
    prepared.push_back(Tensor(prepared[i]));
  return feeder_->make_batch(prepared);
}

std::optional<ImageTimes> Workload::time_images() const {
  if (images_.empty()) return std::nullopt;
  std::vector<double> decoding;
  std::vector<double> preprocessing;
  for (const std::string& path : images_) {
    Image image;
    decoding.push_back(
        milliseconds_of([&] { image = decode_file(path, feeder_->recipe().decode); }));
    preprocessing.push_back(milliseconds_of([&] { feeder_->prepare(image); }));
  }
  return ImageTimes{latency_of(decoding), latency_of(preprocessing)};
}

}  // namespace ferry
