// The steps that make a model's forms. Each says what it did, and how that was checked.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/byte_size.h"
#include "ferry/deploy.h"
#include "ferry/verify.h"
#include "graph/graph.h"
#include "verify/accuracy.h"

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

/// It holds no module if the model or the data do not allow one.
Made quantize_step(const graph::Module& simplified, const verification::Judge& judge,
                   const std::string& name, const DeployOptions& options);

Step::Outcome outcome_of(const Comparison& comparison);

}  // namespace ferry::deployment
