// Which candidate is kept, and why.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "ferry/deploy.h"

namespace ferry::deployment {

struct Choice {
  std::size_t candidate = 0;
  std::string reason;
};

/// Candidates come with the most exact form first. `why_no_int8` is used if there is no other form.
/// Fails, with the figures, if none may be kept.
Choice choose(std::span<const DeployReport::Candidate> candidates, const DeployOptions& options,
              const std::string& why_no_int8);

bool allows(const DeployOptions& options, const std::string& precision);

}  // namespace ferry::deployment
