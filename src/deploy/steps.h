// How deploy runs each step: with which options, and what its line in the report says.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/byte_size.h"
#include "ferry/deploy.h"
#include "ferry/verify.h"
#include "ir/graph.h"
#include "steps/context.h"

namespace ferry::deployment {

using Step = DeployReport::Step;

struct Made {
  Step step;
  std::optional<ir::Module> module;
  std::vector<std::string> warnings;
};

/// The result stays in the context.
Made simplify_step(ir::Module module, steps::Context& context, const DeployOptions& options);

// Each of the following holds no module if the model, the data or the target do not allow one.
Made optimize_step(const ir::Module& module, steps::Context& context, const DeployOptions& options);
Made prune_step(const ir::Module& module, steps::Context& context, const DeployOptions& options);
Made quantize_step(const ir::Module& module, steps::Context& context, const DeployOptions& options);
/// Also holds no module if simulated float16 is past the budget, which a CPU run would not show.
Made half_step(const ir::Module& module, steps::Context& context, const DeployOptions& options);

Step::Outcome outcome_of(const Comparison& comparison);

}  // namespace ferry::deployment
