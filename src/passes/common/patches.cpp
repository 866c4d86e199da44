#include "passes/common/patches.h"

#include <algorithm>
#include <random>

namespace ferry::passes {
namespace {

/// One from each of `most` equal stretches. A fixed stride could keep to one column of an image.
std::vector<std::size_t> spread_positions(std::size_t total, std::size_t most, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<std::size_t> positions(std::min(total, most));
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const std::size_t start = i * total / positions.size();
    positions[i] = start + random() % ((i + 1) * total / positions.size() - start);
  }
  return positions;
}

/// How a convolution's window slides along one axis.
struct Slide {
  std::int64_t size, kernel, stride, dilation, padding, outputs;
};

std::vector<Slide> slides_of(const Layer& layer, const Shape& input) {
  const ir::Node& node = *layer.node;
  const std::size_t count = input.size() - 2;
  const ir::Ints strides = node.get_ints("strides", ir::Ints(count, 1));
  const ir::Ints dilations = node.get_ints("dilations", ir::Ints(count, 1));
  const ir::Ints pads = node.get_ints("pads", ir::Ints(2 * count, 0));
  const std::string automatic = node.get_string("auto_pad", "NOTSET");
  std::vector<Slide> slides;
  for (std::size_t i = 0; i < count; ++i) {
    Slide slide = {input[i + 2], layer.weight->constant()->shape().at(i + 2), strides.at(i),
                   dilations.at(i), pads.at(i)};
    const std::int64_t reach = (slide.kernel - 1) * slide.dilation + 1;
    std::int64_t both = pads.at(i) + pads.at(i + count);
    if (automatic.starts_with("SAME")) {
      const std::int64_t last_start = (slide.size - 1) / slide.stride * slide.stride;
      both = std::max<std::int64_t>(0, last_start + reach - slide.size);
      slide.padding = automatic == "SAME_UPPER" ? both / 2 : both - both / 2;
    }
    slide.outputs = std::max<std::int64_t>(0, (slide.size + both - reach) / slide.stride + 1);
    slides.push_back(slide);
  }
  return slides;
}

/// Where each tap of the window lies in a plane, or -1 in the padding.
std::vector<std::int64_t> taps_at(const std::vector<Slide>& slides, std::int64_t position,
                                  std::int64_t positions) {
  std::vector<std::int64_t> taps = {0};
  for (const Slide& slide : slides) {
    positions /= slide.outputs;
    const std::int64_t start = position / positions % slide.outputs * slide.stride - slide.padding;
    std::vector<std::int64_t> finer;
    for (const std::int64_t outer : taps) {
      for (std::int64_t k = 0; k < slide.kernel; ++k) {
        const std::int64_t at = start + k * slide.dilation;
        finer.push_back(outer < 0 || at < 0 || at >= slide.size ? -1 : outer * slide.size + at);
      }
    }
    taps = std::move(finer);
  }
  return taps;
}

Matrix convolution_patches(const Layer& layer, const Tensor& input, std::size_t most,
                           unsigned seed) {
  const std::vector<Slide> slides = slides_of(layer, input.shape());
  std::int64_t plane = 1, positions = 1;
  for (const Slide& slide : slides) {
    plane *= slide.size;
    positions *= slide.outputs;
  }
  const std::int64_t channels = input.shape()[1];
  const std::vector<std::size_t> chosen =
      spread_positions(input.shape()[0] * positions, most, seed);
  Matrix patches(chosen.size(), layer.groups * layer.depth);
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const auto position = static_cast<std::int64_t>(chosen[i]);
    const std::vector<std::int64_t> taps = taps_at(slides, position % positions, positions);
    const float* from = input.values<float>().data() + position / positions * channels * plane;
    float* to = patches[i];
    for (std::int64_t channel = 0; channel < channels; ++channel, from += plane) {
      for (const std::int64_t tap : taps) *to++ = tap < 0 ? 0 : from[tap];
    }
  }
  return patches;
}

}  // namespace

Matrix sample_patches(const Layer& layer, const Tensor& input, std::size_t most, unsigned seed) {
  if (layer.kind == Layer::Kind::convolution) return convolution_patches(layer, input, most, seed);
  return sample_channels(input, input.shape().size() - 1, most, seed);
}

Matrix sample_channels(const Tensor& tensor, std::size_t axis, std::size_t most, unsigned seed) {
  const Shape& shape = tensor.shape();
  const std::size_t channels = shape[axis];
  std::size_t inner = 1;
  for (std::size_t i = axis + 1; i < shape.size(); ++i) inner *= shape[i];
  const std::vector<std::size_t> chosen = spread_positions(tensor.size() / channels, most, seed);
  const float* numbers = tensor.values<float>().data();
  Matrix rows(chosen.size(), channels);
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const float* from = numbers + chosen[i] / inner * channels * inner + chosen[i] % inner;
    for (std::size_t c = 0; c < channels; ++c) rows[i][c] = from[c * inner];
  }
  return rows;
}

}  // namespace ferry::passes
