#include "accuracy/signal_meter.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/difference.h"
#include "base/elements.h"
#include "base/error.h"
#include "base/tensor.h"
#include "ir/tensors.h"

namespace ferry::verification {
namespace {

std::size_t stride_of(const Shape& shape, std::size_t axis) {
  return std::accumulate(shape.begin() + axis + 1, shape.end(), std::size_t{1}, std::multiplies());
}

/// Each channel's peak magnitude. Empty if the channel count varies, or samples are too few.
std::vector<double> peaks_along(std::span<const Tensor> samples, std::size_t axis) {
  constexpr std::size_t fewest_values = 8;
  const Shape& first = samples.front().shape();
  std::vector<double> peaks(first[axis]);
  std::size_t values = 0;
  for (const Tensor& sample : samples) {
    const Shape& shape = sample.shape();
    if (shape.size() != first.size() || shape[axis] != first[axis]) return {};
    const std::vector<double> numbers = to_doubles(sample);
    const std::size_t stride = stride_of(shape, axis);
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      double& peak = peaks[i / stride % peaks.size()];
      if (std::isfinite(numbers[i])) peak = std::max(peak, std::abs(numbers[i]));
    }
    values += numbers.size();
  }
  return values < fewest_values * peaks.size() ? std::vector<double>() : peaks;
}

}  // namespace

std::optional<QuietChannels> find_quiet_channels(std::span<const Tensor> samples) {
  constexpr std::int64_t most_channels = 2048;
  constexpr double least_ratio = 16;
  constexpr double least_peak = 0.05;  // Below it, a channel is idle and not of another scale.
  if (!ir::is_float(samples.front().type())) return std::nullopt;
  const Shape& shape = samples.front().shape();
  for (std::size_t axis = 1; axis < shape.size(); ++axis) {
    if (shape[axis] < 2 || shape[axis] > most_channels) continue;
    const std::vector<double> peaks = peaks_along(samples, axis);
    std::vector<double> sorted = peaks;
    std::ranges::sort(sorted, std::greater());
    const auto last_loud = std::ranges::adjacent_find(sorted, [](double loud, double quiet) {
      return quiet >= least_peak && loud >= least_ratio * quiet;
    });
    if (last_loud == sorted.end()) continue;
    QuietChannels quiet{.axis = axis};
    for (const double peak : peaks) quiet.is_quiet.push_back(peak < *last_loud);
    return quiet;
  }
  return std::nullopt;
}

void SignalMeter::add(const Tensor& expected, const Tensor& actual) {
  const Shape& shape = expected.shape();
  if (actual.shape() != shape || actual.type() != expected.type()) {
    fail("is {}, expected {}", describe(actual), describe(expected));
  }
  const std::vector<double> wanted = to_doubles(expected);
  const std::vector<double> got = to_doubles(actual);
  if (!ir::is_float(expected.type())) {
    integers_ += wanted.size();
    for (std::size_t i = 0; i < wanted.size(); ++i) equal_integers_ += wanted[i] == got[i];
    return;
  }
  const auto last_axis = std::find_if(shape.rbegin(), shape.rend(), [](auto n) { return n > 1; });
  const std::size_t length = last_axis == shape.rend() ? 1 : *last_axis;
  const bool has_quiet = quiet_ && quiet_->axis < shape.size();
  const std::size_t stride = has_quiet ? stride_of(shape, quiet_->axis) : 1;
  for (std::size_t start = 0; start < wanted.size(); start += length) {
    double signal = 0, echo = 0, overlap = 0;
    for (std::size_t i = start; i < start + length; ++i) {
      if (!std::isfinite(wanted[i]) || !std::isfinite(got[i])) {
        if (wanted[i] == got[i]) continue;
        fail("holds {} where the original has {:g}", got[i], wanted[i]);
      }
      const bool is_quiet = has_quiet && quiet_->is_quiet[i / stride % quiet_->is_quiet.size()];
      Powers& powers = is_quiet ? quiet_powers_ : loud_powers_;
      powers.signal += wanted[i] * wanted[i];
      powers.noise += (got[i] - wanted[i]) * (got[i] - wanted[i]);
      signal += wanted[i] * wanted[i];
      echo += got[i] * got[i];
      overlap += wanted[i] * got[i];
    }
    cosines_ += signal > 0 && echo > 0 ? overlap / std::sqrt(signal * echo) : signal == echo;
    ++vectors_;
  }
}

Accuracy::Output SignalMeter::result(const std::string& name) const {
  Accuracy::Output output{.name = name};
  for (const Powers& powers : {loud_powers_, quiet_powers_}) {
    if (powers.noise == 0) continue;
    output.snr_db =
        std::clamp(10 * std::log10(powers.signal / powers.noise), -most_decibels, output.snr_db);
  }
  if (vectors_ > 0) output.cosine = std::min(1.0, cosines_ / vectors_);
  if (integers_ > 0) output.agreement = static_cast<double>(equal_integers_) / integers_;
  return output;
}

}  // namespace ferry::verification
