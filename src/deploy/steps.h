// The steps that make a model's forms. Each says what it did, and how that was checked.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "accuracy/accuracy.h"
#include "base/byte_size.h"
#include "ferry/deploy.h"
#include "ferry/verify.h"
#include "graph/graph.h"

namespace ferry::deployment {

using Step = DeployReport::Step;

struct Made {
  Step step;
  std::optional<graph::Module> module;
  std::vector<std::string> warnings;
};

/// Anything else is for export.
bool is_onnx_file(const std::string& source);

/// From the JSON of an export's report. It holds no module.
Made exported(const std::string& json);
/// Writes `file`, and may write other files beside it.
Made export_step(const std::string& source, const std::filesystem::path& file,
                 const DeployOptions& options);

/// It also gives the model the recipe, the class names, the shapes and the opset of the options.
Made simplify_step(graph::Module module, const std::string& name, const DeployOptions& options);

// Each of the following holds no module if the model, the data or the target do not allow one.

Made optimize_step(const graph::Module& simplified, const std::string& name,
                   const DeployOptions& options);
/// Nor does it if the result is past the budget on a GPU, which a run on a CPU would not show.
Made half_step(const graph::Module& module, const verification::Judge& judge,
               const std::string& name, const DeployOptions& options);
Made prune_step(const graph::Module& simplified, const verification::Judge& judge,
                const std::string& name, const DeployOptions& options);
Made quantize_step(const graph::Module& simplified, const verification::Judge& judge,
                   const std::string& name, const DeployOptions& options);

Step::Outcome outcome_of(const Comparison& comparison);

}  // namespace ferry::deployment
