// The first step of deploy, for a source that is not yet ONNX.
#pragma once

#include <filesystem>
#include <string>

#include "deploy/steps.h"

namespace ferry::deployment {

/// Any other source must be exported first.
bool is_onnx_file(const std::string& source);

/// From the JSON of an export's report. It holds no module.
Made exported(const std::string& json);
/// Writes `file`, and may write other files beside it.
Made export_step(const std::string& source, const std::filesystem::path& file,
                 const DeployOptions& options);

}  // namespace ferry::deployment
