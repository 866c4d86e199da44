#include "passes/quantize/histogram.h"

#include <bit>

namespace ferry::passes::quantization {
namespace {

constexpr std::uint32_t sign_bit = 0x80000000;

/// An integer that sorts as the float does, with NaN beyond the infinities.
std::uint32_t key_of(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return bits ^ (static_cast<std::uint32_t>(std::bit_cast<std::int32_t>(value) >> 31) | sign_bit);
}

double value_of(std::uint32_t key) {
  return std::bit_cast<float>((key & sign_bit) != 0 ? key ^ sign_bit : ~key);
}

}  // namespace

Range Histogram::add(std::span<const float> values) {
  std::uint32_t least = key_of(0), most = key_of(0);
  std::uint64_t* counts = counts_.data();
  for (const float value : values) {
    const std::uint32_t key = key_of(value);
    ++counts[key >> 16];
    least = std::min(least, key);
    most = std::max(most, key);
  }
  const Range added = {value_of(least), value_of(most)};
  range_ = {std::min(range_.low, added.low), std::max(range_.high, added.high)};
  return added;
}

std::vector<Histogram::Bin> Histogram::bins() const {
  std::vector<Bin> bins;
  for (std::uint32_t i = 0; i < counts_.size(); ++i) {
    if (counts_[i] == 0) continue;
    bins.push_back({std::max(value_of(i << 16), range_.low),
                    std::min(value_of(i << 16 | 0xFFFF), range_.high),
                    static_cast<double>(counts_[i])});
  }
  return bins;
}

}  // namespace ferry::passes::quantization
