// The steps that make a simplified model faster. A command runs one on files, and deploy chains
// them.
#pragma once

#include "base/declined.h"
#include "ferry/optimize.h"
#include "ferry/prune.h"
#include "ferry/quantize.h"
#include "steps/context.h"

namespace ferry::steps {

/// A result that is too slow or past the budget is still made, and its report has the objections.
template <typename Report>
struct Result {
  ir::Module module;
  Report report;
};

template <typename Options, typename Report>
struct Step {
  const char* name;
  /// Declines a model that gives it nothing to do.
  OrDeclined<Result<Report>> (*run)(const ir::Module& model, Context& context,
                                    const Options& options);

  // Early checks: these throw what `run` would, before any long work.
  void (*check_options)(const Options& options) = nullptr;
  void (*check_model)(const ir::Module& original) = nullptr;
};

extern const Step<OptimizeOptions, OptimizeReport> optimize_step;
extern const Step<QuantizeOptions, QuantizeReport> quantize_step;
extern const Step<PruneOptions, PruneReport> prune_step;

/// The part of `optimize` that converts to float16.
struct HalfOptions {
  std::vector<std::string> keep_float;
  std::size_t most_samples = SIZE_MAX;  ///< To look for an overflow on, and to judge on.
  bool force = false;
  int threads = 0;
};
extern const Step<HalfOptions, OptimizeReport::Half> half_step;

}  // namespace ferry::steps
