// SNR and cosine similarity, summed over many samples of one output.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ferry/accuracy.h"
#include "ferry/tensor.h"

namespace ferry::verification {

/// The channels of an output that are of a much smaller scale than the others, as a detector's
/// scores are beside its boxes. Measured together, they could be lost without a trace.
struct QuietChannels {
  std::size_t axis = 0;
  std::vector<bool> is_quiet;
};

std::optional<QuietChannels> find_quiet_channels(std::span<const Tensor> samples);

class SignalMeter {
 public:
  explicit SignalMeter(std::optional<QuietChannels> quiet) : quiet_(std::move(quiet)) {}

  /// Fails on another type or shape, and on a NaN or an infinity that is not expected.
  void add(const Tensor& expected, const Tensor& actual);

  /// With quiet channels, the SNR is the worse of theirs and the others'.
  Accuracy::Output result(const std::string& name) const;

 private:
  struct Powers {
    double signal = 0;
    double noise = 0;
  };

  std::optional<QuietChannels> quiet_;
  Powers loud_powers_, quiet_powers_;
  double cosines_ = 0;
  std::size_t vectors_ = 0, integers_ = 0, equal_integers_ = 0;
};

}  // namespace ferry::verification
