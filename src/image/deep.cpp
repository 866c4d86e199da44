#include "image/deep.h"

// The compiler's own conversion needs libgcc 12, which a manylinux_2_28 system may lack.
#define HWY_HAVE_SCALAR_F16_OPERATORS 0
#include <hwy/base.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "image/recipe.h"
#include "image/resize/weights.h"
#include "image/view.h"

namespace ferry {
namespace {

using Color = std::array<float, 3>;

constexpr unsigned opaque = 0xffff;

unsigned white_of(const DecodeOptions& options) {
  return (1U << (options.depth != 0 ? options.depth : 16)) - 1;
}

unsigned to_byte(unsigned level, unsigned white) { return (level * 255 + white / 2) / white; }

unsigned blended(unsigned level, unsigned alpha, unsigned most_alpha, unsigned background) {
  return (level * alpha + background * (most_alpha - alpha) + most_alpha / 2) / most_alpha;
}

void check_depth(unsigned brightest, const DecodeOptions& options) {
  const auto bits = static_cast<int>(std::bit_width(brightest));
  if (brightest > white_of(options)) {
    refuse("has a value of {}, which takes {} bits, but the \"depth\" is {}; correct that",
           brightest, bits, options.depth);
  }
  // Cameras have up to 14 bits, and many leave them at the low end.
  if (options.depth == 0 && brightest != 0 && bits <= 14) {
    refuse(
        "has 16 bits a channel, but its brightest value is {} of 65535, so it is either dark or "
        "from a camera with fewer bits; give the recipe a \"depth\", such as {}, or 16",
        brightest, std::max(8, bits + bits % 2));
  }
}

void check_depth_range(int depth) {
  if (depth != 0 && (depth < 8 || depth > 16)) refuse("the depth is {}; expected 8 to 16", depth);
}

/// Adds a row of the window to `sums`, in grey levels from 0 to 255.
void add_row(const ImageView& image, int depth, const Geometry& geometry, int row, float weight,
             std::span<float> sums) {
  const int y = geometry.y.start + row;
  const int channels = channels_in(image.format);
  const int first = geometry.x.start * channels;
  const auto count = static_cast<int>(sums.size());
  const int left = y >= 0 && y < image.height ? std::clamp(-first, 0, count) : count;
  const int right = std::clamp(image.width * channels - first, left, count);
  const float fill = weight * static_cast<float>(geometry.window_fill);
  for (float& sum : sums.first(left)) sum += fill;
  for (float& sum : sums.subspan(right)) sum += fill;
  if (left == right) return;
  const std::uint16_t* levels = image.deep_pixels + y * (image.stride / 2);
  const float scale = weight * 255 / white_of({.depth = depth});
  std::uint16_t brightest = 0;
  for (int i = left; i < right; ++i) {
    sums[i] += scale * levels[first + i];
    brightest = std::max(brightest, levels[first + i]);
  }
  check_depth(brightest, {.depth = depth});
}

void store(double value, ElementType type, void* elements, std::size_t index) {
  const auto put = [&]<typename T>(T element) { static_cast<T*>(elements)[index] = element; };
  switch (type) {
    case ElementType::uint8: return put(static_cast<std::uint8_t>(std::lrint(value)));
    case ElementType::int8: return put(static_cast<std::int8_t>(std::lrint(value)));
    case ElementType::float16: return put(hwy::F16FromF32(static_cast<float>(value)));
    case ElementType::bfloat16: return put(hwy::BF16FromF32(static_cast<float>(value)));
    case ElementType::float64: return put(value);
    default: return put(static_cast<float>(value));
  }
}

void store_row(std::span<const Color> row, std::size_t y, const Recipe& recipe, std::size_t height,
               void* tensor) {
  const std::size_t channels = channel_count(recipe);
  for (std::size_t x = 0; x < row.size(); ++x) {
    const auto [red, green, blue] = row[x];
    for (std::size_t c = 0; c < channels; ++c) {
      const double level = is_grey(recipe) ? 0.299 * red + 0.587 * green + 0.114 * blue
                                           : row[x][recipe.color == Recipe::Color::bgr ? 2 - c : c];
      store((std::clamp(level, 0.0, 255.0) * recipe.scale - recipe.mean[c]) / recipe.std[c],
            recipe.element_type, tensor,
            recipe.layout == Recipe::Layout::nchw ? (c * height + y) * row.size() + x
                                                  : (y * row.size() + x) * channels + c);
    }
  }
}

}  // namespace

Image from_deep_pixels(const ImageView& view, const DecodeOptions& options) {
  using enum DecodeOptions::Transparency;
  check_depth_range(options.depth);
  const std::size_t stride = checked_view(view).stride / 2;
  const int channels = channels_in(view.format);
  const bool blends = channels == 4 && view.has_alpha && options.transparency != drop;
  const unsigned white_level = white_of(options);
  const bool on_white = options.transparency == white;
  const std::size_t count = std::size_t{3} * view.width * view.height;
  Image image{view.width, view.height, std::vector<std::uint8_t>(count)};
  if (options.depth != 0) image.deep_pixels.resize(count);
  unsigned brightest = 0;
  for (std::size_t y = 0, i = 0; i < count; ++y) {
    const std::uint16_t* pixel = view.deep_pixels + y * stride;
    for (int x = 0; x < view.width; ++x, pixel += channels) {
      for (int c = 0; c < 3; ++c, ++i) {
        const unsigned level = pixel[channels == 1 ? 0 : is_blue_first(view.format) ? 2 - c : c];
        brightest = std::max(brightest, level);
        const unsigned alpha = blends ? pixel[3] : opaque;
        image.pixels[i] =
            blended(to_byte(level, white_level), to_byte(alpha, opaque), 255, on_white * 255);
        if (options.depth != 0)
          image.deep_pixels[i] = blended(level, alpha, opaque, on_white * white_level);
      }
    }
  }
  check_depth(brightest, options);
  return image;
}

void preprocess_deep(const ImageView& image, int depth, const Recipe& recipe,
                     const Geometry& geometry, void* destination) {
  check_depth_range(depth);
  const int channels = channels_in(image.format);
  const Axis& x = geometry.x;
  const Axis& y = geometry.y;
  const Recipe::Resize resize = recipe.resize.value_or(Recipe::Resize{});
  const Taps<double> across = real_taps(x, y, resize);
  const Taps<double> down = real_taps(y, x, resize);
  const auto fill = static_cast<float>(geometry.fill);
  std::vector<float> sums;
  std::vector<Color> row;
  for (int i = -y.offset; i < y.size - y.offset; ++i) {
    row.assign(x.size, {fill, fill, fill});
    if (i >= 0 && i < y.count) {
      sums.assign(x.source * channels, 0);
      int source_row = down.first[i];
      for (const double weight : down.weights_of(i)) {
        add_row(image, depth, geometry, source_row++, static_cast<float>(weight), sums);
      }
      for (int j = 0; j < x.count; ++j) {
        Color& color = row[x.offset + j] = {};
        const float* source = &sums[across.first[j] * channels];
        for (const double weight : across.weights_of(j)) {
          for (int c = 0; c < channels; ++c) color[c] += static_cast<float>(weight) * *source++;
        }
        if (channels == 1) color.fill(color[0]);
      }
    }
    store_row(row, i + y.offset, recipe, y.size, destination);
  }
}

}  // namespace ferry
