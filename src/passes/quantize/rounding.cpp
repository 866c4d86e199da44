// With e a channel's rounding errors and H = transpose(R) * R the covariance of its inputs, the
// error in its output is |R e|^2. R is triangular, so term i of R e holds only e[i] and the errors
// after it. Rounding from the last weight to the first, each can cancel its own term to within half
// a step. This is GPTQ, in the form that needs no inverse.
#include "passes/quantize/rounding.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ferry::passes::quantization {
namespace {

constexpr std::size_t terms_at_once = 128;
/// A quarter of int32, which leaves room for the sum of products.
constexpr double largest_bias = 1 << 29;

/// `partner` is the other weight of its pair, or 0.
float rounded(float steps, int largest, float partner = 0) {
  const auto bound = static_cast<float>(largest);
  const float taken = std::rint(partner);
  return std::rint(std::clamp(steps, std::max(-bound, -largest_pair - std::min(taken, 0.0F)),
                              std::min(bound, largest_pair - std::max(taken, 0.0F))));
}

/// For each place in `order`, the place of the term that it is paired with.
std::vector<std::size_t> partners_in(const std::vector<std::size_t>& order, std::size_t taps) {
  std::vector<std::size_t> places(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) places[order[i]] = i;
  std::vector<std::size_t> partners;
  partners.reserve(order.size());
  for (const std::size_t term : order)
    partners.push_back(places[term / taps % 2 == 0 ? term + taps : term - taps]);
  return partners;
}

/// Calls `action(index, channel, is_second)` for each weight in the order of memory. The second of
/// a pair comes `partner_distance` after the first.
void for_each_weight(const Layer& layer, const auto& action) {
  const std::size_t inputs = layer.group_inputs();
  const std::size_t columns = layer.axis == 0 ? inputs : layer.channels;
  for (std::size_t row = 0, at = 0; at < layer.channels * layer.depth; ++row) {
    for (std::size_t column = 0; column < columns; ++column) {
      const auto [channel, input] =
          layer.axis == 0 ? std::pair(row, column) : std::pair(column, row);
      for (std::size_t tap = 0; tap < layer.taps; ++tap) action(at++, channel, input % 2 == 1);
    }
  }
}

std::size_t partner_distance(const Layer& layer) {
  return layer.taps * (layer.axis == 0 ? 1 : layer.channels);
}

/// GPTQ's act-order: by rising energy, so the strongest are rounded first and best compensated.
std::vector<std::size_t> order_of(const Matrix& products) {
  std::vector<std::size_t> order(products.rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return products[i][i]; });
  return order;
}

/// The covariance in that order. The fewer the patches, the more its diagonal is damped, which
/// favours round-to-nearest over overfitting them.
Matrix damped(const Matrix& products, const std::vector<std::size_t>& order, std::size_t patches) {
  const std::size_t size = order.size();
  std::vector<std::size_t> place(size);
  for (std::size_t i = 0; i < size; ++i) place[order[i]] = i;
  Matrix result(size, size);
  float mean = 0;
  for (std::size_t i = 0; i < size; ++i) {
    mean += products[i][i] / static_cast<float>(size);
    for (std::size_t j = i; j < size; ++j) {
      result[std::min(place[i], place[j])][std::max(place[i], place[j])] = products[i][j];
    }
  }
  const float doubt = 0.1F * static_cast<float>(size) / static_cast<float>(patches);
  for (std::size_t i = 0; i < size; ++i) result[i][i] += doubt * result[i][i] + 0.01F * mean;
  return result;
}

/// Rounds `steps`, which has a row for each term and a column for each channel. Returns the errors.
Matrix round_against(const Matrix& factor, Matrix& steps, int largest,
                     const std::vector<std::size_t>& partners, const Multiplier& multiplier) {
  const std::size_t size = steps.rows(), channels = steps.columns();
  Matrix errors(size, channels);  // Until a row is rounded, it holds its term of R e so far.
  for (std::size_t end = size; end > 0;) {
    const std::size_t first = end - std::min(end, terms_at_once);
    if (end < size) {
      multiplier.add_product(errors, first, 0, 1,
                             factor.block(first, end - first, end, size - end).transposed(),
                             errors.block(end, size - end, 0, channels));
    }
    for (std::size_t i = end; i-- > first;) {
      for (std::size_t j = i + 1; j < end; ++j) {
        add_scaled(errors[i], errors[j], factor[i][j], channels);
      }
      const float* partner = partners.empty() ? nullptr : steps[partners[i]];
      for (std::size_t c = 0; c < channels; ++c) {
        const float exact = steps[i][c];
        steps[i][c] =
            rounded(exact - errors[i][c] / factor[i][i], largest, partner ? partner[c] : 0);
        errors[i][c] = steps[i][c] - exact;
      }
    }
    end = first;
  }
  return errors;
}

}  // namespace

WeightLimit limit_for(const Layer& layer, const Settings& settings) {
  constexpr WeightLimit seven_bits = {63};
  if (settings.reduces_range) return seven_bits;
  // Depthwise kernels widen each product.
  if (!settings.may_saturate || layer.is_weight_only || layer.is_depthwise()) return {};
  // Runtimes differ in how they pair an odd number of channels.
  return layer.group_inputs() % 2 == 0 ? WeightLimit{.bounds_pairs = true} : seven_bits;
}

RoundedWeights round_to_nearest(const Layer& layer, WeightLimit limit,
                                std::optional<float> input_scale) {
  const Tensor& tensor = *layer.weight->constant();
  const std::span<const float> exact = tensor.values<float>();
  RoundedWeights weights = {Tensor(ElementType::int8, tensor.shape()),
                            std::vector<float>(layer.channels)};
  if (layer.bias) {
    weights.bias.assign(layer.bias->values<float>().begin(), layer.bias->values<float>().end());
  }
  const std::size_t distance = partner_distance(layer);
  for_each_weight(layer, [&](std::size_t at, std::size_t channel, bool is_second) {
    float& scale = weights.scales[channel];
    scale = std::max(scale, std::abs(exact[at]) / static_cast<float>(limit.largest));
    if (limit.bounds_pairs && is_second)
      scale = std::max(scale, std::abs(exact[at] + exact[at - distance]) / largest_pair);
  });
  for (std::size_t c = 0; c < layer.channels; ++c) {
    constexpr double finest = 1e-20;  // Its product with the input's scale must not vanish.
    double scale = std::max<double>(weights.scales[c], finest);
    if (input_scale && layer.bias) {
      scale = std::max(scale, std::abs(weights.bias[c]) / (*input_scale * largest_bias));
    }
    weights.scales[c] = static_cast<float>(scale);
  }
  const std::span<std::int8_t> values = weights.values.values<std::int8_t>();
  for_each_weight(layer, [&](std::size_t at, std::size_t channel, bool is_second) {
    const float partner = limit.bounds_pairs && is_second ? values[at - distance] : 0;
    values[at] = static_cast<std::int8_t>(
        rounded(exact[at] / weights.scales[channel], limit.largest, partner));
  });
  return weights;
}

void compensate(RoundedWeights& weights, const Layer& layer, WeightLimit limit,
                const Covariance& covariance, const Multiplier& multiplier) {
  const std::size_t patches = covariance.patch_count();
  if (patches == 0) return;
  const std::span<const float> exact = layer.weight->constant()->values<float>();
  const std::span<std::int8_t> values = weights.values.values<std::int8_t>();
  const std::size_t channels = layer.channels / layer.groups;
  for (const Covariance::Block& block : covariance.blocks()) {
    const std::vector<std::size_t> order = order_of(block.products);
    Matrix factor = damped(block.products, order, patches);
    if (!multiplier.factor(factor)) continue;  // Its inputs were all zero.

    const auto for_each_in_block = [&](auto action) {
      for (std::size_t c = 0; c < channels; ++c) {
        const std::size_t channel = block.group * channels + c;
        for (std::size_t i = 0; i < order.size(); ++i) {
          action(i, c, channel, layer.weight_index(channel, block.first + order[i]));
        }
      }
    };
    Matrix steps(order.size(), channels);
    for_each_in_block([&](std::size_t i, std::size_t c, std::size_t channel, std::size_t at) {
      steps[i][c] = exact[at] / weights.scales[channel];
    });
    const std::vector<std::size_t> partners =
        limit.bounds_pairs ? partners_in(order, layer.taps) : std::vector<std::size_t>();
    const Matrix errors = round_against(factor, steps, limit.largest, partners, multiplier);
    const float* sums = covariance.sums().data() + block.group * layer.depth + block.first;
    // Bias correction: absorbs the mean remaining error, shrunk if there are few patches.
    const float share = 1 / static_cast<float>(patches + 16);
    std::vector<float> shifts(channels);
    for_each_in_block([&](std::size_t i, std::size_t c, std::size_t channel, std::size_t at) {
      values[at] = static_cast<std::int8_t>(steps[i][c]);
      shifts[c] += errors[i][c] * weights.scales[channel] * sums[order[i]] * share;
    });
    if (layer.bias) add_scaled(&weights.bias[block.group * channels], shifts.data(), -1, channels);
  }
}

}  // namespace ferry::passes::quantization
