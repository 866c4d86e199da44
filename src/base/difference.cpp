#include "base/difference.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/elements.h"

namespace ferry {

OutputError measure_error(const Tensors& reference, const Tensors& outputs) {
  constexpr OutputError worst{-most_decibels, std::numeric_limits<double>::infinity()};
  OutputError error;
  for (const auto& [name, expected] : reference) {
    const Tensor& actual = outputs.at(name);
    if (actual.shape() != expected.shape() || actual.type() != expected.type()) return worst;
    const std::vector<double> wanted = to_doubles(expected);
    const std::vector<double> got = to_doubles(actual);
    double signal = 0;
    double noise = 0;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (!std::isfinite(wanted[i]) || !std::isfinite(got[i])) {
        if (wanted[i] == got[i] || (std::isnan(wanted[i]) && std::isnan(got[i]))) continue;
        return worst;
      }
      const double difference = std::abs(got[i] - wanted[i]);
      signal += wanted[i] * wanted[i];
      noise += difference * difference;
      error.largest = std::max(error.largest, difference);
    }
    if (noise > 0)
      error.snr_db = std::clamp(10 * std::log10(signal / noise), worst.snr_db, error.snr_db);
  }
  return error;
}

double snr_of_probabilities(const OutputError& error) {
  constexpr double least_signal = 0.01;
  return std::clamp(20 * std::log10(least_signal / error.largest), error.snr_db, most_decibels);
}

}  // namespace ferry
