#include "passes/quantize/ranges.h"

#include <cmath>
#include <limits>
#include <numeric>

namespace ferry::passes::quantization {
namespace {

using Bins = std::vector<Histogram::Bin>;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Beyond this, a Sigmoid or HardSigmoid is flat.
std::optional<Range> sloping_part(const ir::Node& gate) {
  if (gate.is("Sigmoid")) return Range{-9, 9};
  const double alpha = gate.get_float("alpha", 0.2F), beta = gate.get_float("beta", 0.5F);
  if (!gate.is("HardSigmoid") || alpha <= 0 || beta < 0 || beta > 1) return std::nullopt;
  return Range{-beta / alpha, (1 - beta) / alpha};
}

/// Clamping `value` to this makes no difference to `user`.
Range part_that_matters(const ir::Value& value, const ir::Node& user) {
  if (const std::optional<Range> part = sloping_part(user)) return *part;
  if (user.is("HardSwish")) return {-3, infinity};
  if (user.is("Gelu")) return {-5, infinity};
  if (user.is("Mul")) {  // x * gate(x) is 0 where the gate is.
    const ir::Node* gate = user.input(user.input(0) == &value ? 1 : 0)->producer();
    const auto part = gate && gate->input(0) == &value ? sloping_part(*gate) : std::nullopt;
    if (part) return {part->low, infinity};
  }
  return {-infinity, infinity};
}

Range part_that_matters(const ir::Value& value) {
  Range all;
  for (const ir::Use& use : value.uses()) {
    const Range part = part_that_matters(value, *use.node);
    all = {std::min(all.low, part.low), std::max(all.high, part.high)};
  }
  return all;
}

double total_count(const Bins& bins) {
  return std::accumulate(bins.begin(), bins.end(), 0.0,
                         [](double sum, const Histogram::Bin& bin) { return sum + bin.count; });
}

Range percentile_range(const Bins& bins, double percentile) {
  const double dropped = total_count(bins) * (1 - percentile / 100);
  const auto first_kept = [&](auto bin) {
    double passed = bin->count;
    while (passed <= dropped) passed += (++bin)->count;
    return *bin;
  };
  return {std::min(0.0, first_kept(bins.begin()).low),
          std::max(0.0, first_kept(bins.rbegin()).high)};
}

double squared_error(const Bins& bins, const QuantParams& grid) {
  // Later sums average rounding errors out, but clipping always errs in one direction.
  constexpr double weight_of_clipping = 6;
  const Range range = grid.range();
  const double rounding = double{grid.scale} * grid.scale / 12;
  double error = 0;
  for (const Histogram::Bin& bin : bins) {
    const double x = bin.middle();
    const double clipped = std::max({range.low - x, x - range.high, 0.0});
    // A value near 0, such as most that follow a Relu, is off by no more than itself.
    error += bin.count * (weight_of_clipping * clipped * clipped + std::min(x * x, rounding));
  }
  return error;
}

Range least_error_range(const Bins& bins, Range whole, bool is_symmetric) {
  if (is_symmetric) whole = {-whole.magnitude(), whole.magnitude()};
  Range best = whole;
  double least = squared_error(bins, grid_over(best, is_symmetric));
  const auto consider = [&](Range range) {
    const double error = squared_error(bins, grid_over(range, is_symmetric));
    if (error >= least) return;
    least = error;
    best = range;
  };
  // Each end in turn, from the whole down to 2% of it.
  for (int sweep = 0; sweep < (is_symmetric ? 1 : 3); ++sweep) {
    for (int step = 0; step < 128; ++step) {
      const double share = std::pow(0.97, step);
      if (is_symmetric) {
        consider({whole.low * share, whole.high * share});
      } else {
        consider(sweep == 1 ? Range{whole.low * share, best.high}
                            : Range{best.low, whole.high * share});
      }
    }
  }
  return best;
}

/// How many magnitudes fall in each of `count` equal cells up to `top`. Zeros are left out: they
/// are exact on any grid.
std::vector<double> magnitudes_of(const Bins& bins, double top, std::size_t count) {
  std::vector<double> cells(count);
  const double per_unit = static_cast<double>(count) / top;
  for (const Histogram::Bin& bin : bins) {
    if (std::abs(bin.middle()) < std::numeric_limits<float>::min()) continue;
    const double from = std::min(std::abs(bin.low), std::abs(bin.high)) * per_unit;
    const double to = std::max(std::abs(bin.low), std::abs(bin.high)) * per_unit;
    const std::size_t first = std::min(static_cast<std::size_t>(from), count - 1);
    const std::size_t last = std::min(static_cast<std::size_t>(to), count - 1);
    for (std::size_t i = first; i <= last; ++i) {
      cells[i] += bin.count / static_cast<double>(last - first + 1);
    }
  }
  return cells;
}

/// KL divergence, from the cells with the `clipped` added to the last, to the same cells merged
/// into `levels` runs.
double divergence(std::span<const double> cells, double clipped, std::size_t levels) {
  const double kept = std::accumulate(cells.begin(), cells.end(), 0.0);
  double sum = 0;
  for (std::size_t level = 0; level < levels; ++level) {
    const std::size_t first = level * cells.size() / levels;
    const auto run = cells.subspan(first, (level + 1) * cells.size() / levels - first);
    const auto filled = std::ranges::count_if(run, [](double count) { return count > 0; });
    const double merged = std::accumulate(run.begin(), run.end(), 0.0) /
                          static_cast<double>(std::max<std::ptrdiff_t>(filled, 1));
    for (const double& count : run) {
      const double p = (count + (&count == &cells.back() ? clipped : 0)) / (kept + clipped);
      if (p > 0) sum += p * std::log(p * kept / std::max(merged, 1e-3));
    }
  }
  return sum;
}

Range entropy_range(const Bins& bins, Range whole, bool is_symmetric) {
  constexpr std::size_t count = 2048;
  const std::size_t levels = is_symmetric || (whole.low < 0 && whole.high > 0) ? 128 : 255;
  const std::vector<double> cells = magnitudes_of(bins, whole.magnitude(), count);
  const double total = std::accumulate(cells.begin(), cells.end(), 0.0);
  std::size_t best = count;
  double least = infinity;
  for (std::size_t end = count; end >= levels && total > 0; end -= 8) {
    const std::span<const double> tail = std::span(cells).subspan(end);
    const double clipped = std::accumulate(tail.begin(), tail.end(), 0.0);
    // Spikes in the histogram would otherwise lead it to clip most of a tensor.
    if (clipped > total / 1000) break;
    const double loss = divergence(std::span(cells).first(end), clipped, levels);
    if (loss >= least) continue;
    least = loss;
    best = end;
  }
  const double top = whole.magnitude() * static_cast<double>(best) / count;
  return {std::max(whole.low, -top), std::min(whole.high, top)};
}

}  // namespace

QuantParams grid_over(Range range, bool is_symmetric) {
  constexpr double finest = 1e-12;  // For a tensor that was always 0.
  if (is_symmetric) return {static_cast<float>(std::max(range.magnitude() / 127, finest)), 128};
  const double scale = std::max((range.high - range.low) / 255, finest);
  return {static_cast<float>(scale), static_cast<int>(std::lround(-range.low / scale))};
}

QuantParams choose_quant_params(const ir::Value& value, const Histogram& histogram,
                                const Settings& settings) {
  const Range matters = part_that_matters(value);
  const auto clamp = [&](double x) { return std::clamp(x, matters.low, matters.high); };
  Bins bins = histogram.bins();
  for (Histogram::Bin& bin : bins) bin = {clamp(bin.low), clamp(bin.high), bin.count};
  const Range whole = {clamp(histogram.range().low), clamp(histogram.range().high)};

  const bool is_symmetric = settings.is_symmetric();
  Range range = whole;
  if (whole.magnitude() > 0) {
    using enum RangeRule;
    if (settings.ranges == least_error) range = least_error_range(bins, whole, is_symmetric);
    if (settings.ranges == percentile) range = percentile_range(bins, settings.percentile);
    if (settings.ranges == entropy) range = entropy_range(bins, whole, is_symmetric);
  }
  return grid_over(range.magnitude() > 0 ? range : whole, is_symmetric);
}

}  // namespace ferry::passes::quantization
