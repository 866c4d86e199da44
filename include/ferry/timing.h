#pragma once

#include <string>

#include "ferry/fields.h"

namespace ferry {

/// The median time of one run on this machine, of a model before a step and after it.
struct Timing {
  std::string provider;  ///< Never "auto".
  int threads = 0;
  double before_ms = 0;
  double after_ms = 0;

  [[nodiscard]] double speedup() const { return before_ms / after_ms; }

  auto fields() const {
    return std::tie("provider", provider, "threads", threads, "before_ms", before_ms, "after_ms",
                    after_ms);
  }
};

}  // namespace ferry
