// A channel that reaches r, and is read by weights of norm w, is divided by sqrt(r^2 + (t / w)^2).
// With t = 0 every channel fills the grid, as in cross-layer equalization. A larger t leaves room
// above the channels that matter little, and in the end equalizes the weights instead. Like
// SmoothQuant's exponent, t is searched for, here against a model of the noise.
#include "passes/quantize/channel_scales.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "passes/common/patches.h"
#include "passes/quantize/waves.h"

namespace ferry::passes::quantization {
namespace {

using Numbers = std::vector<double>;
using Ranges = std::vector<Range>;

constexpr std::size_t kept_rows = 512;

double squared(double x) { return x * x; }
double rounding_noise(double step) { return step * step / 12; }

double root_mean_square(const Numbers& numbers) {
  return std::sqrt(std::inner_product(numbers.begin(), numbers.end(), numbers.begin(), 0.0) /
                   static_cast<double>(numbers.size()));
}

struct Choice {
  double room = 0;      ///< t, relative to the typical r w.
  double strength = 0;  ///< The power that the divisors are raised to.
};

class NoiseModel {
 public:
  NoiseModel(const ChannelStatistics& statistics, std::span<const Layer* const> readers,
             const Settings& settings)
      : statistics_(statistics),
        readers_(readers),
        settings_(settings),
        rows_(statistics.rows()),
        norms_(rows_.columns()),
        energies_(rows_.columns()) {
    if (!is_static()) normalize_rows();
    for (std::size_t row = 0; row < rows_.rows(); ++row) {
      for (std::size_t c = 0; c < channels(); ++c)
        energies_[c] += squared(rows_[row][c]) / static_cast<double>(rows_.rows());
    }
    for (const Layer* layer : readers) {
      for (std::size_t output = 0; output < layer->channels; output += stride_for(*layer)) {
        for_each_weight(*layer, output, [&](std::size_t c, double weight) {
          norms_[c] += squared(weight) * static_cast<double>(stride_for(*layer));
        });
      }
    }
    for (double& norm : norms_) norm = std::sqrt(norm);
    const double least = root_mean_square(norms_) / 1000;
    for (double& norm : norms_) norm = std::max(norm, least);
    if (!is_static()) typical_ = fourth_power_means();
  }

  Numbers divisors(Choice choice) const {
    if (!is_static()) return divisors(typical_, choice);
    Ranges all = statistics_.halves()[0];
    for (std::size_t c = 0; c < channels(); ++c) {
      const Range& other = statistics_.halves()[1][c];
      all[c] = {std::min(all[c].low, other.low), std::max(all[c].high, other.high)};
    }
    return divisors(reaches_of(all), choice);
  }

  double noise(Choice choice) const {
    const Numbers all = divisors(choice);
    if (!is_static()) return weight_noise(all) + dynamic_noise(all);
    const auto& [even, odd] = statistics_.halves();
    return weight_noise(all) +
           (static_noise(even, odd, choice) + static_noise(odd, even, choice)) / 2;
  }

 private:
  bool is_static() const { return !readers_[0]->is_dynamic; }
  std::size_t channels() const { return norms_.size(); }

  /// A few of a wide layer's outputs stand for them all.
  static std::size_t stride_for(const Layer& layer) {
    return layer.groups > 1 ? 1 : 1 + layer.channels / 256;
  }

  static void for_each_weight(const Layer& layer, std::size_t output, const auto& action) {
    const float* weights = layer.weight->constant()->values<float>().data();
    const std::size_t first = output / (layer.channels / layer.groups) * layer.group_inputs();
    for (std::size_t input = 0, term = 0; input < layer.group_inputs(); ++input) {
      for (std::size_t tap = 0; tap < layer.taps; ++tap)
        action(first + input, weights[layer.weight_index(output, term++)]);
    }
  }

  /// Each row has a grid of its own, so a loud one counts for no more than the rest.
  void normalize_rows() {
    for (std::size_t row = 0; row < rows_.rows(); ++row) {
      const std::span numbers(rows_[row], channels());
      const double size = root_mean_square({numbers.begin(), numbers.end()});
      for (float& number : numbers) number = size > 0 ? static_cast<float>(number / size) : 0;
    }
  }

  Numbers fourth_power_means() const {
    Numbers means(channels());
    for (std::size_t row = 0; row < rows_.rows(); ++row) {
      for (std::size_t c = 0; c < channels(); ++c) means[c] += squared(squared(rows_[row][c]));
    }
    for (double& mean : means) mean = std::pow(mean / static_cast<double>(rows_.rows()), 0.25);
    return means;
  }

  /// The width of grid that each channel needs, given the best zero point for them all.
  Numbers reaches_of(const Ranges& ranges) const {
    Numbers best;
    double least = INFINITY;
    for (const double below : {0.5, 0.65, 0.35, 0.25, 0.18, 0.12, 0.08, 0.05, 0.02}) {
      Numbers reaches(channels());
      double cost = 0;
      for (std::size_t c = 0; c < channels(); ++c) {
        reaches[c] = std::max(ranges[c].high / (1 - below), -ranges[c].low / below);
        cost += squared(reaches[c] * norms_[c]);
      }
      if (cost < least || best.empty()) std::tie(least, best) = std::pair(cost, std::move(reaches));
      if (settings_.is_symmetric()) break;
    }
    return best;
  }

  Numbers divisors(Numbers reaches, Choice choice) const {
    Numbers effects(channels());
    std::ranges::transform(reaches, norms_, effects.begin(), std::multiplies());
    const double room = choice.room * root_mean_square(effects);
    if (!std::isnormal(room)) return Numbers(channels(), 1);
    double mean = 0;
    for (std::size_t c = 0; c < channels(); ++c) {
      reaches[c] = choice.strength * std::log(std::hypot(reaches[c], room / norms_[c]));
      mean += reaches[c] / static_cast<double>(channels());
    }
    for (double& each : reaches) each = std::exp(each - mean);
    return reaches;
  }

  /// With a grid that is fitted to one half of the samples, and so clips some of the other.
  double static_noise(const Ranges& fitted, const Ranges& unseen, Choice choice) const {
    const Numbers by = divisors(reaches_of(fitted), choice);
    Range grid;
    for (std::size_t c = 0; c < channels(); ++c)
      grid = {std::min(grid.low, fitted[c].low / by[c]),
              std::max(grid.high, fitted[c].high / by[c])};
    if (settings_.is_symmetric()) grid = {-grid.magnitude(), grid.magnitude()};
    // A peak is about this many positions wide.
    const double share_clipped = 3.0 / static_cast<double>(statistics_.positions());
    double noise = 0;
    for (std::size_t c = 0; c < channels(); ++c) {
      const double clipped =
          std::max({unseen[c].high - grid.high * by[c], grid.low * by[c] - unseen[c].low, 0.0});
      const double rounding = rounding_noise((grid.high - grid.low) / 255 * by[c]);
      noise += squared(norms_[c]) *
               (std::min(rounding, energies_[c]) + share_clipped * squared(clipped));
    }
    return noise;
  }

  double dynamic_noise(const Numbers& by) const {
    double rounding = 0;
    Numbers scaled(channels());
    for (std::size_t row = 0; row < rows_.rows(); ++row) {
      for (std::size_t c = 0; c < channels(); ++c) scaled[c] = rows_[row][c] / by[c];
      const auto [low, high] = std::ranges::minmax(scaled);
      rounding += rounding_noise((high - low) / 255) / static_cast<double>(rows_.rows());
    }
    double gain = 0;
    for (std::size_t c = 0; c < channels(); ++c) gain += squared(norms_[c] * by[c]);
    return rounding * gain;
  }

  double weight_noise(const Numbers& by) const {
    constexpr double steps = 100;  // Of the largest weight, where pairs are bounded.
    const double left_by_rounding = settings_.compensates ? 0.3 : 1;
    double noise = 0;
    for (const Layer* layer : readers_) {
      for (std::size_t output = 0; output < layer->channels; output += stride_for(*layer)) {
        double largest = 0;
        double energy = 0;
        for_each_weight(*layer, output, [&](std::size_t c, double weight) {
          largest = std::max(largest, std::abs(weight) * by[c]);
          energy += energies_[c] / squared(by[c]);
        });
        noise += rounding_noise(largest / steps) * energy * static_cast<double>(stride_for(*layer));
      }
    }
    return left_by_rounding * noise;
  }

  const ChannelStatistics& statistics_;
  std::span<const Layer* const> readers_;
  const Settings& settings_;
  Matrix rows_;
  Numbers norms_;  ///< Of the weights that read each channel.
  Numbers energies_;
  Numbers typical_;  ///< Each channel's magnitude, for dynamic grids.
};

}  // namespace

ChannelStatistics::ChannelStatistics(const Layer& reader)
    : has_channels_last_(reader.kind == Layer::Kind::product),
      rows_(0, reader.groups * reader.group_inputs()),
      halves_{Ranges(rows_.columns()), Ranges(rows_.columns())} {}

void ChannelStatistics::add(const Tensor& tensor, std::size_t index, std::size_t count) {
  if (tensor.size() == 0) return;
  const std::size_t channels = rows_.columns();
  const std::size_t axis = has_channels_last_ ? tensor.shape().size() - 1 : 1;
  rows_.append(sample_channels(tensor, axis, share_of(kept_rows, index, count),
                               static_cast<unsigned>(index)));
  positions_ += tensor.size() / channels;

  const std::span<const float> values = tensor.values<float>();
  const std::size_t plane = has_channels_last_ ? 1 : values.size() / tensor.shape()[0] / channels;
  for (std::size_t first = 0, c = 0; first < values.size();
       first += plane, c = (c + 1) % channels) {
    float low = 0, high = 0, not_finite = 0;
    for (const float value : values.subspan(first, plane)) {
      low = std::min(low, value);
      high = std::max(high, value);
      not_finite += value * 0;
    }
    is_finite_ = is_finite_ && not_finite == 0;
    Range& range = halves_[index % 2][c];
    range = {std::min<double>(range.low, low), std::max<double>(range.high, high)};
  }
  if (count == 1) halves_[1] = halves_[0];
}

ChannelScales choose_channel_scales(const ChannelStatistics& statistics,
                                    std::span<const Layer* const> readers,
                                    const Settings& settings) {
  if (!statistics.is_finite() || statistics.rows().rows() == 0) return {};
  const NoiseModel model(statistics, readers, settings);
  const double unchanged = model.noise({});
  double least = unchanged;
  Choice best;
  for (const double strength : {1.0, 0.6}) {
    for (const double room : {0.25, 0.5, 1.0, 2.0}) {
      const double noise = model.noise({room, strength});
      if (noise < least) std::tie(least, best) = std::pair(noise, Choice{room, strength});
    }
  }
  if (!(least < unchanged)) return {};
  const Numbers divisors = model.divisors(best);
  return {{divisors.begin(), divisors.end()}, 10 * std::log10(unchanged / least)};
}

}  // namespace ferry::passes::quantization
