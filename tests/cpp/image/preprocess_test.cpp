// Each instruction set against scalar loops. tests/python compares with Pillow, OpenCV and torch.
#include "image/preprocess.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <future>
#include <random>

#include "ferry/error.h"
#include "image/pixel_kernels.h"
#include "image/resize/weights.h"
#include "os/cpu_info.h"
#include "os/file.h"

namespace ferry {
namespace {

using Resize = Recipe::Resize;
using Pixels = std::vector<std::uint8_t>;

class Preprocess : public ::testing::TestWithParam<Isa> {
 protected:
  int between(int least, int most) {
    return least + static_cast<int>(random_() % (most - least + 1));
  }

  /// With no spare capacity, so that AddressSanitizer sees any read past the last pixel.
  Pixels noise(std::size_t size) {
    Pixels pixels(size);
    std::ranges::generate(pixels, [&] { return static_cast<std::uint8_t>(random_()); });
    return pixels;
  }

  Tensor run(const ImageView& image, const Recipe& recipe) {
    Tensor tensor(recipe.element_type, preprocessed_shape(image.width, image.height, recipe));
    preprocess_into(image, recipe, geometry_of(image.width, image.height, recipe), GetParam(),
                    tensor.data());
    return tensor;
  }

  Pixels run_plain(const ImageView& image, Recipe recipe = {}) {
    recipe.scale = 1;
    recipe.layout = Recipe::Layout::nhwc;
    recipe.element_type = ElementType::uint8;
    const Tensor tensor = run(image, recipe);
    const auto values = tensor.values<std::uint8_t>();
    return {values.begin(), values.end()};
  }

 private:
  std::mt19937 random_{1};
};

/// Filters both ways. `first_pass` rounds a row's sum, `product` rounds that times a vertical
/// weight, and `second_pass` rounds the sum of those.
template <typename Weight>
Pixels scalar_resize(const Image& image, const Taps<Weight>& across, const Taps<Weight>& down,
                     Weight (*first_pass)(Weight), Weight (*product)(Weight),
                     Weight (*second_pass)(Weight)) {
  Pixels result;
  for (int y = 0; y < down.size(); ++y) {
    for (int i = 0; i < 3 * across.size(); ++i) {
      Weight total = 0;
      for (int j = 0; j < down.count[y]; ++j) {
        const int row = std::clamp(down.first[y] + j, 0, image.height - 1);
        Weight sum = 0;
        for (int k = 0; k < across.count[i / 3]; ++k) {
          const int column = std::min(across.first[i / 3] + k, image.width - 1);
          sum +=
              across.weights_of(i / 3)[k] * image.pixels[3 * (row * image.width + column) + i % 3];
        }
        total += product(down.weights_of(y)[j] * first_pass(sum));
      }
      result.push_back(static_cast<std::uint8_t>(std::clamp<Weight>(second_pass(total), 0, 255)));
    }
  }
  return result;
}

Pixels scalar_resize(const Image& image, const Recipe& recipe) {
  const auto [x, y, fill, window_fill] = geometry_of(image.width, image.height, recipe);
  const Resize& resize = *recipe.resize;
  if (resize.arithmetic == Resize::Arithmetic::opencv) {
    return scalar_resize<int>(
        image, opencv_taps(x, false), opencv_taps(y, true), [](int v) { return v >> 4; },
        [](int v) { return v >> 16; }, [](int v) { return (v + 2) >> 2; });
  }
  if (resize.arithmetic == Resize::Arithmetic::torch_float) {
    const auto same = [](double v) { return v; };
    return scalar_resize<double>(image, real_taps(x, y, resize), real_taps(y, x, resize), same,
                                 same, [](double v) { return std::round(v); });
  }
  const auto to_byte = [](int v) { return std::clamp((v + (1 << 21)) >> 22, 0, 255); };
  return scalar_resize<int>(
      image, fixed_point_taps(x, resize), fixed_point_taps(y, resize), to_byte,
      [](int v) { return v; }, to_byte);
}

TEST_P(Preprocess, ResizesAsScalarLoopsDo) {
  for (int trial = 0; trial < 300; ++trial) {
    const int most = trial % 3 == 0 ? 6 : 70;
    Image image{between(1, most), between(1, most)};
    image.pixels = noise(3 * image.width * image.height);
    Resize resize{.rule = Resize::Rule::stretch,
                  .width = between(1, 70),
                  .height = between(1, 30),
                  .antialias = between(0, 1) == 1,
                  .arithmetic = Resize::Arithmetic{between(0, 3)}};
    const int last_filter = std::array{4, 1, 2, 2}[static_cast<int>(resize.arithmetic)];
    resize.filter = Resize::Filter{between(1, last_filter)};
    const Recipe recipe{.resize = resize,
                        .crop = {{between(1, resize.width), between(1, resize.height)}}};

    const Pixels found = run_plain(image, recipe);
    const Pixels wanted = scalar_resize(image, recipe);
    const int tolerance = resize.arithmetic == Resize::Arithmetic::torch_float ? 1 : 0;
    ASSERT_TRUE(std::ranges::equal(found, wanted,
                                   [&](int a, int b) { return std::abs(a - b) <= tolerance; }))
        << image.width << "x" << image.height << " by " << recipe.to_json();
  }
}

TEST_P(Preprocess, NormalizesEveryWidthLayoutAndOrderExactly) {
  Recipe recipe{.mean = {0.485, 0.456, 0.406}, .std = {0.229, 0.224, 0.225}};
  for (int trial = 0; trial < 4 * 70; ++trial) {
    const bool planar = trial % 2 == 0;
    const bool reversed = trial / 2 % 2 == 0;
    recipe.layout = planar ? Recipe::Layout::nchw : Recipe::Layout::nhwc;
    recipe.color = reversed ? Recipe::Color::bgr : Recipe::Color::rgb;
    const int width = 1 + trial / 4;
    const Image image{width, 2, noise(6 * width)};
    const Tensor tensor = run(image, recipe);
    for (int i = 0; i < 6 * width; ++i) {
      const int c = i % 3;
      const float pixel = image.pixels[i - c + (reversed ? 2 - c : c)];
      ASSERT_EQ(
          tensor.values<float>()[planar ? c * 2 * width + i / 3 : i],
          (pixel / 255 - static_cast<float>(recipe.mean[c])) / static_cast<float>(recipe.std[c]));
    }
  }
}

TEST_P(Preprocess, RoundsToEachElementTypeAsTheBestInstructionSetDoes) {
  using enum ElementType;
  const Image image{83, 5, noise(3 * 83 * 5)};
  for (const ElementType type : {float16, bfloat16, float64, int8}) {
    const Recipe recipe{
        .scale = 0.5, .mean = {60, 61, 62}, .std = {0.7, 1, 3}, .element_type = type};
    const Tensor best = preprocess(image, recipe);
    EXPECT_EQ(std::memcmp(run(image, recipe).data(), best.data(), best.byte_size()), 0)
        << to_string(type);
  }
}

TEST_P(Preprocess, FlattensEveryLevelAtEveryOpacity) {
  using enum DecodeOptions::Transparency;
  Pixels rgba;
  for (int i = 0; i < 256 * 256 + 7; ++i) {
    for (const int value : {i, i + 85, i + 170, i / 256 + 9}) rgba.push_back(value % 256);
  }
  for (const auto transparency : {white, black, drop}) {
    Pixels rgb = rgba;
    pixel_kernels(GetParam()).flatten(rgb.data(), rgba.size() / 4, transparency, rgb.data());
    for (std::size_t i = 0; i < rgba.size() / 4 * 3; ++i) {
      const double opacity = transparency == drop ? 1 : rgba[i / 3 * 4 + 3] / 255.0;
      const double background = transparency == white ? 255 : 0;
      ASSERT_EQ(rgb[i],
                std::lround(rgba[i / 3 * 4 + i % 3] * opacity + background * (1 - opacity)));
    }
  }
}

TEST_P(Preprocess, TakesEveryPixelFormatWithGapsBetweenRows) {
  constexpr int width = 67;
  constexpr int height = 9;
  struct Case {
    PixelFormat format;
    std::vector<int> channels;  // Of RGB, with 3 for alpha.
  };
  for (const auto& [format, channels] :
       {Case{PixelFormat::rgb, {0, 1, 2}}, Case{PixelFormat::bgr, {2, 1, 0}},
        Case{PixelFormat::rgba, {0, 1, 2, 3}}, Case{PixelFormat::bgra, {2, 1, 0, 3}},
        Case{PixelFormat::grey, {0}}}) {
    Image image{width, height, noise(3 * width * height)};
    const std::size_t stride = width * channels.size() + 5;
    Pixels buffer = noise(stride * height - 5);
    for (int i = 0; i < width * height; ++i) {
      std::uint8_t* rgb = &image.pixels[3 * i];
      if (format == PixelFormat::grey) rgb[1] = rgb[2] = rgb[0];
      std::uint8_t* to = &buffer[i / width * stride + i % width * channels.size()];
      for (const int channel : channels) *to++ = channel == 3 ? 255 : rgb[channel];
    }
    for (const auto color : {Recipe::Color::rgb, Recipe::Color::bgr, Recipe::Color::grey}) {
      const Recipe recipe{.color = color, .resize = {{.size = 7}}};
      EXPECT_EQ(run_plain({buffer.data(), width, height, format, stride}, recipe),
                run_plain(image, recipe));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Isa, Preprocess, ::testing::ValuesIn(supported_isas()),
                         [](const auto& test) { return std::string(to_string(test.param)); });

TEST(ImageView, IsRefusedWhenItCannotBeRight) {
  const Pixels pixels(12);
  EXPECT_THROW(preprocess({nullptr, 2, 2}, {}), Error);
  EXPECT_THROW(preprocess({pixels.data(), 0, 2}, {}), Error);
  EXPECT_THROW(preprocess({pixels.data(), -2, -2}, {}), Error);
  EXPECT_THROW(preprocess({pixels.data(), 2, 2, PixelFormat::rgb, 2}, {}), Error);
  EXPECT_THROW(preprocess({pixels.data(), 2, 2}, {.resize = Resize{}}), Error);
}

TEST(Decode, KeepsEachThreadsPixelsAndErrorsApart) {
  std::vector<std::future<void>> threads;
  for (const char* name : {"alpha.png", "cmyk.jpg", "exif-6.jpg", "grey-16-bit.png"}) {
    const Pixels file = read_file(std::filesystem::path(FERRY_TEST_DATA) / "pictures" / name);
    threads.push_back(std::async(std::launch::async, [file, alone = decode_image(file)] {
      for (int i = 0; i < 200; ++i) {
        EXPECT_THROW(decode_image(Bytes(file).first(file.size() * 3 / 4)), Error);
        EXPECT_EQ(decode_image(file).pixels, alone.pixels);
      }
    }));
  }
  for (auto& thread : threads) thread.get();
}

}  // namespace
}  // namespace ferry
