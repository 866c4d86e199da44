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

/// Sets all three channels to the luma of ITU-R 601, in Pillow's fixed point.
void make_grey(std::span<std::uint8_t> row, bool blue_first) {
  for (std::size_t i = 0; i < row.size(); i += 3) {
    const int red = row[i + (blue_first ? 2 : 0)];
    const int blue = row[i + (blue_first ? 0 : 2)];
    row[i] = row[i + 1] = row[i + 2] =
        (19595 * red + 38470 * row[i + 1] + 7471 * blue + 0x8000) >> 16;
  }
}

/// The image with three bytes a pixel, as resizing takes it: the caller's own if it will do, or
/// else a copy in `storage`.
ImageView with_three_channels(const ImageView& image, const Recipe& recipe,
                              const PixelKernels& kernels, std::vector<std::uint8_t>& storage) {
  const int channels = channels_in(image.format);
  const bool loses_color = is_grey(recipe) && channels > 1;
  if (channels == 3 && !loses_color) return image;

  const std::size_t stride = 3 * image.width;
  storage.resize(stride * image.height);
  for (int y = 0; y < image.height; ++y) {
    const std::uint8_t* from = image.pixels + y * image.stride;
    std::uint8_t* to = &storage[y * stride];
    if (channels == 4) {
      using enum DecodeOptions::Transparency;
      kernels.flatten(from, image.width, image.has_alpha ? recipe.decode.transparency : drop, to);
    } else if (channels == 3) {
      std::memcpy(to, from, stride);
    } else {
      for (int x = 0; x < image.width; ++x) to[3 * x] = to[3 * x + 1] = to[3 * x + 2] = from[x];
    }
    if (loses_color) make_grey({to, stride}, is_blue_first(image.format));
  }
  return {storage.data(), image.width, image.height,
          is_blue_first(image.format) ? PixelFormat::bgr : PixelFormat::rgb, stride};
}

/// The part of an image of three channels that is resized: a view of it if the window is inside,
/// or else a padded copy in `storage`.
ImageView window_of(const ImageView& image, const Geometry& geometry,
                    std::vector<std::uint8_t>& storage) {
  const Axis& x = geometry.x;
  const Axis& y = geometry.y;
  const int left = std::max(x.start, 0), right = std::min(x.start + x.source, image.width);
  const int top = std::max(y.start, 0), bottom = std::min(y.start + y.source, image.height);
  const auto row = [&](int index) { return image.pixels + index * image.stride + 3 * left; };
  if (right - left == x.source && bottom - top == y.source) {
    return {row(top), x.source, y.source, image.format, image.stride};
  }
  const std::size_t stride = 3 * x.source;
  storage.assign(stride * y.source, geometry.window_fill);
  for (int i = top; i < bottom && left < right; ++i) {
    std::copy_n(row(i), 3 * (right - left),
                &storage[(i - y.start) * stride + 3 * (left - x.start)]);
  }
  return {storage.data(), x.source, y.source, image.format, stride};
}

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
  std::vector<std::uint8_t> colored, padded;
  const ImageView source = window_of(
      with_three_channels(with_stride(image), recipe, kernels, colored), geometry, padded);
  TensorWriter writer(recipe, geometry, source.format, kernels, destination);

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

void preprocess_into(const ImageView& image, const Recipe& recipe, const Geometry& geometry,
                     Isa isa, void* destination) {
  if (image.deep_pixels == nullptr) {
    preprocess_bytes(image, recipe, geometry, isa, destination);
  } else if (const Image deep = from_deep_pixels(image, recipe.decode); deep.deep_pixels.empty()) {
    preprocess_bytes(deep, recipe, geometry, isa, destination);
  } else {
    preprocess_deep(deep, recipe, geometry, destination);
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
