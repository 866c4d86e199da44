// Which candidate is kept, and why.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "ferry/deploy.h"

namespace ferry::deployment {

/// For int8 and bf16: half to calibrate on, and half to measure the loss on.
constexpr std::size_t fewest_samples = 16;

struct Choice {
  std::size_t candidate = 0;
  std::string reason;
};

/// The simplified model is the first candidate. `why_no_other` is the reason given if no lossy
/// candidate is eligible, or none is int8. Fails, with the figures, if none may be kept.
Choice choose(std::span<const DeployReport::Candidate> candidates, const DeployOptions& options,
              const std::string& why_no_other);

/// Whether it differs from the first only by float32's rounding.
bool is_exact(const DeployReport::Candidate& candidate, const DeployReport::Candidate& first);

}  // namespace ferry::deployment
