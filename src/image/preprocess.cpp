// An image goes to its tensor a row at a time, with no resized or cropped copy in between.
#include "image/preprocess.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "base/tensor.h"
#include "image/deep.h"
#include "image/pixel_kernels.h"
#include "image/recipe.h"
#include "image/resize/resize.h"
#include "image/view.h"

namespace ferry {
namespace {

void clear_canvas(const Recipe& recipe, const Geometry& geometry, void* tensor) {
  const Axis& x = geometry.x;
  const Axis& y = geometry.y;
  const int planes = recipe.layout == Recipe::Layout::nchw ? channel_count(recipe) : 1;
  const std::size_t pixel =
      bits_per_element(recipe.element_type) / 8 * channel_count(recipe) / planes;
  auto* row = static_cast<std::uint8_t*>(tensor);
  for (int i = 0; i < planes * y.size; ++i, row += pixel * x.size) {
    const bool has_image = i % y.size >= y.offset && i % y.size < y.offset + y.count;
    std::fill(row, row + pixel * (has_image ? x.offset : x.size), 0);
    std::fill(row + pixel * (x.offset + x.count), row + pixel * x.size, 0);
  }
}

/// Normalizes rows of pixels, from top to bottom, into the recipe's channel order and layout.
class TensorWriter {
 public:
  TensorWriter(const Recipe& recipe, const Geometry& geometry, PixelFormat format,
               const PixelKernels& kernels, void* destination)
      : kernels_(kernels),
        type_(recipe.element_type),
        element_size_(bits_per_element(type_) / 8),
        width_(geometry.x.size),
        height_(geometry.y.size),
        channels_(channel_count(recipe)),
        is_planar_(recipe.layout == Recipe::Layout::nchw || channels_ == 1),
        reverses_(is_blue_first(format) != (recipe.color == Recipe::Color::bgr)),
        divisor_(static_cast<float>(1 / recipe.scale)),
        arranged_(3 * width_),
        destination_(static_cast<std::uint8_t*>(destination)) {
    for (std::size_t i = 0; i < channels_ * width_; ++i) {
      const std::size_t channel = is_planar_ ? i / width_ : i % 3;
      mean_.push_back(static_cast<float>(recipe.mean[channel]));
      std_.push_back(static_cast<float>(recipe.std[channel]));
    }
  }

  void write(const std::uint8_t* pixels) {
    std::uint8_t* arranged = arranged_.data();
    if (is_planar_) {
      std::uint8_t* last = arranged + 2 * width_;
      kernels_.split(pixels, width_, reverses_ ? last : arranged, arranged + width_,
                     reverses_ ? arranged : last);
      for (std::size_t c = 0; c < channels_; ++c) {
        normalize(arranged, c * width_, width_, (c * height_ + row_) * width_);
      }
    } else {
      if (reverses_) kernels_.reverse(pixels, width_, arranged);
      normalize(reverses_ ? arranged : pixels, 0, 3 * width_, row_ * 3 * width_);
    }
    ++row_;
  }

 private:
  void normalize(const std::uint8_t* row, std::size_t first, std::size_t count,
                 std::size_t element) {
    kernels_.normalize(row + first, count, {divisor_, &mean_[first], &std_[first]}, type_,
                       destination_ + element * element_size_);
  }

  const PixelKernels& kernels_;
  ElementType type_;
  std::size_t element_size_;
  std::size_t width_;
  std::size_t height_;
  std::size_t channels_;
  bool is_planar_;
  bool reverses_;
  float divisor_;
  std::vector<float> mean_;  ///< For each byte of an arranged row.
  std::vector<float> std_;
  std::vector<std::uint8_t> arranged_;
  std::uint8_t* destination_;
  std::size_t row_ = 0;
};

void preprocess_bytes(const ImageView& image, const Recipe& recipe, const Geometry& geometry,
                      Isa isa, void* destination) {
  const PixelKernels& kernels = pixel_kernels(isa);
  SourceRows source(image, recipe, geometry, isa);
  TensorWriter writer(recipe, geometry, image.format, kernels, destination);

  const Axis& x = geometry.x;
  const Axis& y = geometry.y;
  const std::vector<std::uint8_t> border(3 * x.size, geometry.fill);
  std::vector<std::uint8_t> framed = border;
  for (int row = 0; row < y.offset; ++row) writer.write(border.data());
  resize_rows(source, x, y, recipe.resize.value_or(Recipe::Resize{}), isa,
              [&](const std::uint8_t* pixels) {
                if (x.count == x.size) return writer.write(pixels);
                std::memcpy(&framed[3 * x.offset], pixels, 3 * x.count);
                writer.write(framed.data());
              });
  for (int row = y.offset + y.count; row < y.size; ++row) writer.write(border.data());
}

}  // namespace

Shape preprocessed_shape(int width, int height, const Recipe& recipe) {
  const Geometry geometry = geometry_of(width, height, recipe);
  if (recipe.layout == Recipe::Layout::nhwc) {
    return {1, geometry.y.size, geometry.x.size, channel_count(recipe)};
  }
  return {1, channel_count(recipe), geometry.y.size, geometry.x.size};
}

void preprocess_into(const ImageView& given, const Recipe& recipe, const Geometry& geometry,
                     Isa isa, void* destination) {
  const ImageView image = checked_view(given);
  DecodeOptions options = recipe.decode;
  if (image.depth != 0) options.depth = image.depth;
  if (image.deep_pixels == nullptr) {
    preprocess_bytes(image, recipe, geometry, isa, destination);
  } else if (image.format == PixelFormat::grey && options.depth != 0) {
    preprocess_deep(image, options.depth, recipe, geometry, destination);
  } else if (const Image deep = from_deep_pixels(image, options); deep.deep_pixels.empty()) {
    preprocess_bytes(checked_view(deep), recipe, geometry, isa, destination);
  } else {
    preprocess_deep(checked_view(deep), options.depth, recipe, geometry, destination);
  }
  if (geometry.fill == Recipe::Letterbox::mean_fill) clear_canvas(recipe, geometry, destination);
}

void preprocess_into(const ImageView& image, const Recipe& recipe, void* destination) {
  preprocess_into(image, recipe, geometry_of(image.width, image.height, recipe), image_isa(),
                  destination);
}

Tensor input_tensor(const ImageView& image, const Recipe& recipe) {
  Tensor tensor(recipe.element_type, preprocessed_shape(image.width, image.height, recipe));
  preprocess_into(image, recipe, tensor.data());
  return tensor;
}

}  // namespace ferry
